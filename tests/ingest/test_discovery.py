"""Which fields patterns make features of, and what a dump keeps."""

from pathlib import Path
from typing import get_args

import pytest

from tests.ingest.support import START, builder, matrix, read, records
from worker.errors import UnusableState
from worker.ingest.fates import Fate
from worker.ingest.types import Code


def test_patterns_choose_numeric_fields_and_held_records_are_not_lost():
    made = builder(features=["*"], exclude=["*.max"], entity="id", time="t")
    values = [
        {"id": 1, "t": START, "b": {"now": n, "max": 9}, "a": "2", "s": "x"} for n in range(30)
    ]
    values[3]["stray"] = 1
    first = made.from_records(records([*values[:5], b"{oops"]))
    assert (made.features, made.held, len(first.rejections), first.accepted) == (None, 5, 1, 0)
    assert "held back" in first.notices[0]
    rest = made.from_records(records(values[5:], first=6))
    assert (made.features, made.held, rest.accepted) == (("a", "b.now"), 0, 30)
    assert matrix(rest) == [[2, n] for n in range(30)]
    assert set(made.left_out) == {"s", "stray"}


def test_a_new_field_changes_nothing_even_after_a_restart():
    before, after = builder(features=["*"]), builder(features=["*"])
    before.from_records(records([{"a": 1, "b": 2}] * 30))
    assert after.load(before.dump()) == []
    result = after.from_records(records([{"new": 0, "b": 2, "a": 1}] * 30, first=30))
    assert (after.features, matrix(result)) == (("a", "b"), [[1, 2]] * 30)
    assert "'new' holds numbers but is not used" in result.notices[0]


@pytest.mark.parametrize("pivot", [None, {"interval_seconds": 10}])
def test_a_fleet_that_sends_one_kind_of_record_after_another(pivot):
    values = [
        {"host": host, "t": START + 10 * step, kind: 1}
        for step in range(5)
        for kind in ("cpu", "mem", "net")
        for host in range(1500)
    ]
    made = builder(features=["*"], entity="host", time="t", pivot=pivot)
    result = made.from_records(records(values))
    assert (made.features, result.accepted) == (("cpu", "mem", "net"), len(values))


def test_holding_back_is_bounded():
    values = [{"id": n, "a": 1, "b": 2} for n in range(100)]
    made = builder(features=["*"], entity="id", limits={"discovery_bytes": 5000})
    result = made.from_records(records(values))
    assert result.accepted == 100
    assert "limits.discovery_bytes" in result.notices[0]


def test_a_pattern_that_matches_nothing_holds_nothing():
    result = read([{"fields": {"a": 1}}], features=["feilds.*"])
    assert [rejection.code for rejection in result.rejections] == ["no_features"]
    assert "'feilds.*'; the closest field is 'fields.a'" in result.notices[0]


def test_the_fingerprint_follows_the_meaning_of_rows():
    def fingerprint(**changes):
        return builder(**{"features": ["a", "b"], "entity": "id"} | changes).fingerprint

    assert fingerprint() == fingerprint(features=["b", "a"], start="warm", format="influx")
    changes = [{"features": ["a", "c"]}, {"entity": None}, {"counters": ["a"]}, {"where": {"k": 1}}]
    changes += [{"pivot": {"interval_seconds": 1}}, {"exclude": ["b"]}, {}]
    assert len({fingerprint(**change) for change in changes}) == len(changes)


def test_changed_settings_are_named_and_held_records_survive_them():
    before, after = builder(features=["*"]), builder(features=["a", "b"])
    before.from_records(records([{"a": 1, "b": 2, "c": 3}]))
    (note,) = after.load(before.dump())
    assert "input.features changed" in note
    assert matrix(after.from_records(records([{"a": 4, "b": 5}], first=1))) == [[1, 2], [4, 5]]


def test_damaged_or_newer_state_is_refused():
    dump = builder(features=["a"]).dump()
    for damaged in (b"", dump[:5], dump[:-1], dump[:-1] + bytes([dump[-1] ^ 1])):
        with pytest.raises(UnusableState, match="damaged"):
            builder(features=["a"]).load(damaged)
    with pytest.raises(UnusableState, match="format 2"):
        builder(features=["a"]).load(b"\2" + dump[1:])


def test_the_docs_name_every_outcome():
    page = (Path(__file__).parents[2] / "docs" / "inputs.md").read_text()
    names = [*get_args(Code), *(fate.name.lower() for fate in Fate if fate != Fate.UNDECIDED)]
    assert [name for name in names if f"`{name}`" not in page] == []
