"""What holds for any records at all."""

import json
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.ingest.support import START, builder, encode, matrix, records, summary
from worker.ingest import shape
from worker.ingest.batches import combined

seeded = settings(
    derandomize=True, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
COMMON = {"entity": "id", "time": "t", "limits": {"tracked_entities": 4, "nesting": 4}}
NAMED = {"name": "name", "value": ["a", "n"], "labels": ["kind"], "interval_seconds": 2}
CONFIGURATIONS = {
    "listed": {"features": ["a", "n.x", "n.y"]},
    "patterns": {"features": ["a", "n.*"], "where": {"kind": [None, "p"]}},
    "counters": {"features": ["a", "n.x"], "counters": ["*"], "entity": "@key"},
    "joined": {"features": ["a", "n.*"], "pivot": {"interval_seconds": 2}, "counters": ["a"]},
    "named": {"features": ["p", "q", "p.x", "q.q"], "pivot": NAMED, "partitions": 2},
    "named patterns": {"features": ["*"], "pivot": NAMED, "counters": ["p*"], "time": None},
}

KEYS = ["a", "n", "x", "y", "n.x", "id", "t", "name", "kind", "0", "scale", "value", 'é"']
KEYS += ["schema", "payload", "op", "after", "source", "metrics", "fields", "field"]
scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.sampled_from(["", "1", "c", "G9U=", "p", "null", "TRUE", "-inf", "N/A", "1e400", " 2"]),
    st.floats().map(str),
)
anything = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=6,
)


@st.composite
def streams(draw):
    """Mostly sound records, with a few fields or whole values replaced by anything."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    values, keys = [], []
    for step in range(draw(st.sampled_from([5, 60, 150]))):
        entity = int(random.geometric(0.5))
        message = {"id": entity, "t": START + step // 3 + int(random.integers(-1, 2))}
        message |= {"name": "pq"[random.integers(2)], "kind": [None, None, "q"][random.integers(3)]}
        readings = {"a": step + random.random(), "n": {"x": step, "y": str(step)}}
        values.append(message | {k: v for k, v in readings.items() if random.random() < 0.7})
        keys.append(str(entity).encode() if random.random() < 0.95 else None)
    places = st.integers(0, len(values) - 1)
    for place, key, value in draw(st.lists(st.tuples(places, st.sampled_from(KEYS), anything))):
        values[place][key] = value
    for place in draw(st.lists(places, max_size=4)):
        old = values[place]
        wrapped = [[old, old], {"schema": {}, "payload": old}, {"op": "c", "after": old}]
        values[place] = draw(st.sampled_from(wrapped) | anything)
    for place, raw in draw(st.lists(st.tuples(places, st.none() | st.binary()), max_size=3)):
        values[place] = raw
    return records(values, keys)


def run(configuration, batch, cuts=(), restarts=()):
    made, results = builder(**COMMON | configuration), []
    for start, stop in pairwise([0, *sorted(min(cut, len(batch)) for cut in cuts), len(batch)]):
        results.append(made.from_records(batch.between(start, stop)))
        if stop in restarts:
            dump, made = made.dump(), builder(**COMMON | configuration)
            assert made.load(dump) == []
    return combined([*results, made.finish()])


@pytest.mark.parametrize("name", CONFIGURATIONS)
@seeded
@given(batch=streams(), cuts=st.lists(st.integers(0, 60)), restarts=st.sets(st.integers(0, 150)))
def test_batching_and_restarts_change_nothing(name, batch, cuts, restarts):
    whole = run(CONFIGURATIONS[name], batch)
    expected = summary(whole)
    assert summary(run(CONFIGURATIONS[name], batch, [*cuts, *restarts], restarts)) == expected
    assert whole.accepted + sum(whole.skipped.values()) + len(whole.rejections) == len(batch)
    assert expected["sources"] == sorted(set(expected["sources"]))
    assert not np.isinf(whole.rows.values).any()


@pytest.mark.parametrize("name", CONFIGURATIONS)
@seeded
@given(batch=streams())
def test_the_fast_way_agrees_with_the_general_way(name, batch):
    fast = run(CONFIGURATIONS[name], batch, range(0, len(batch), 7))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shape.Shape, "learn", lambda *_: None)
        assert summary(run(CONFIGURATIONS[name], batch)) == summary(fast)


@pytest.mark.parametrize(
    ("written", "meant"),
    [("2.5", 2.5), ("-7", -7), (" 2", 2), ("TRUE", 1), (False, 0), (10**30, 1e30)]
    + [(nothing, None) for nothing in (None, "", "null", "NaN", "-inf", "1e400", "N/A")],
)
def test_a_value_means_the_same_before_and_after_its_shape_is_familiar(written, meant):
    made = builder(features=["a", "b"])
    for first in range(0, 1000, 100):
        plain = [{"a": 1, "b": 2}] * 99
        result = made.from_records(records([*plain, {"a": written, "b": 2}], first=first))
        assert matrix(result) == [[1, 2]] * 99 + [[meant, 2]]


@st.composite
def damaged(draw, value):
    start = draw(st.integers(0, len(value)))
    patch = draw(st.binary(max_size=4) | st.sampled_from([b"\n", b'"', b"\\", b"{", b",", b" "]))
    return value[:start] + patch + value[start + draw(st.integers(0, 5)) :]


def as_json(n):
    return json.dumps({"fields": {"a": n, "b": -n}}).encode()


def as_connect(n):
    return b'{"schema":{"fields":[{"field":"a"}]},"payload":%s}' % as_json(n)


def as_influx(n):
    return f'm,t=x a={n},s="y",b={-n}i {START}'.encode()


@pytest.mark.parametrize("write", [as_json, as_connect, as_influx])
@settings(seeded, max_examples=150)
@given(data=st.data())
def test_no_bytes_crash_the_reader_or_shift_their_neighbours(write, data):
    junk = data.draw(st.lists(st.binary() | damaged(write(1)) | anything.map(encode), max_size=6))
    values = [value for n, each in enumerate(junk) for value in (each, write(2 * n + 1))]
    form = "influx" if write is as_influx else "json"
    result = builder(format=form, features=["fields.a", "fields.b"]).from_records(records(values))
    rows = zip(result.rows.offsets.tolist(), matrix(result), strict=True)
    assert [row for row in rows if row[0] % 2] == [(n, [n, -n]) for n in range(1, len(values), 2)]
    assert result.accepted + sum(result.skipped.values()) + len(result.rejections) == len(values)


@pytest.mark.parametrize(
    "pieces",
    [
        [b'{"a": 7,', b'"b": 8}', b'{"a": 7, "b": 8}\n{"a": 7, "b": 8}'],
        [b'{"a": 7, "b":', b"}", b'{"a": 7, "b": 8} null null {"a": 7, "b": 8}'],
        [b'{"a": 7, "b": 8} null null {"a": 7, "b": 8}', b"", b" ", b""],
        [b"", b'{"a": 7, "b": 8} {"a": 7, "b": 8}'],
        [b"null"],
    ],
)
def test_broken_records_that_add_up_to_whole_ones_are_each_rejected(pieces):
    made, good = builder(features=["a", "b"]), b'{"a": 1, "b": 2}'
    for first in (0, 100):  # Until it trusts the shape.
        made.from_records(records([good] * 100, first=first))
    result = made.from_records(records([good, *pieces, good], first=200))
    assert result.rows.offsets.tolist() == [200, 201 + len(pieces)]
    assert matrix(result) == [[1, 2], [1, 2]]
