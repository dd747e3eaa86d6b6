"""Numbers, paths, entities, times and limits in single records."""

import json

import numpy as np
import pytest

from tests.ingest.support import START, builder, codes, matrix, read, records, summary
from worker.errors import UserError
from worker.ingest import NO_TIME
from worker.ingest.batches import combined

GOOD = {"a": 1, "b": 2}
AB = ["a", "b"]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        *[(text, 71.25) for text in ("71.25", '"71.25"', '" 7.125e1 "')],
        ('{"scale": 2, "value": "G9U="}', 71.25),
        *[(text, 1) for text in ("true", '"True"', "1")],
        ("false", 0),
        *[(text, None) for text in ("null", "NaN", "Infinity", "-Infinity", "1e999", "9" * 400)],
        *[(text, None) for text in ('"NaN"', '"+Inf"', '"-Inf"', '""', '"n/a"', '"null"')],
    ],
)
def test_spellings_of_a_number(written, expected):
    result = read([GOOD, f'{{"b": 2, "a": {written}}}'.encode(), GOOD], features=AB)
    assert matrix(result) == [[1, 2], [expected, 2], [1, 2]]


@pytest.mark.parametrize(
    ("value", "code"),
    [
        *[(value, "invalid_json") for value in (b"", b'{"a": 1', b"\xff", b'{"a":1}\n{"a":2}')],
        (b'{"a": 1, "b": 2, "c": "\xff"}', "invalid_json"),
        *[(value, "not_an_object") for value in (7, "text", [1, 2])],
        *[({"a": value, "b": 2}, "not_a_number") for value in ("hot", "1,5", [1], {"x": 1})],
        *[(value, "no_features") for value in ({}, {"c": 1}, {"a": None})],
        (GOOD | {"c": "x" * 300_000}, "too_large"),
        (b'{"a":1,"b":2,"c":' + b"[" * 32 + b"]" * 32 + b"}", "too_deep"),
        ([{}] * 20_001, "too_large"),
        (b"[" * 200_000, "too_deep"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_unreadable_record_is_rejected_unchanged_and_shifts_nothing(value, code):
    batch = records([GOOD, value, {"a": 3, "b": 4}], [b"k"] * 3, headers=[("h", b"v")])
    result = builder(features=AB, limits={"message_bytes": 250_000}).from_records(batch)
    assert (matrix(result), result.rows.offsets.tolist()) == ([[1, 2], [3, 4]], [0, 2])
    (rejection,) = result.rejections
    assert (rejection.offset, rejection.code, result.accepted) == (1, code, 2)
    assert (rejection.key, rejection.value) == (b"k", batch.values[1])
    assert rejection.headers == [("h", b"v")]


def test_nesting_up_to_the_limit_is_read():
    assert read([b'{"a":1,"c":' + b"[" * 31 + b"]" * 31 + b"}"], features=AB).accepted == 1


def test_a_decimal_without_its_scale_is_refused_with_the_remedy():
    (rejection,) = read([{"a": "G9U=", "b": 2}], features=AB).rejections
    assert "decimal.format=NUMERIC" in rejection.reason
    (notice,) = read([{"a": "G9U="}], features=["*"]).notices
    assert "decimal.format=NUMERIC" in notice


def test_tombstones_and_other_records_are_skipped_and_counted():
    values = [None, b"null", GOOD | {"kind": "x"}, GOOD | {"kind": 0}, GOOD | {"kind": "0"}, []]
    result = read(values, features=AB, where={"kind": 0})
    assert result.skipped == {"tombstone": 2, "filtered": 1, "empty": 1}
    assert result.rows.offsets.tolist() == [3, 4]


def test_paths_go_through_objects_arrays_and_keys_with_dots():
    values = [{"x": {"y": {"z": 1}}, "v": [0, 2]}, {"x.y": {"z": 1}, "v.1": 2}]
    values += [{"v": {"1": 2}, "x": {"y.z": 1}}]
    assert matrix(read(values, features=["x.y.z", "v.1"])) == [[2, 1]] * 3


@pytest.mark.parametrize("prefix", [b"\xef\xbb\xbf", b" \n", b"\0\0\0\0\x2c", b"\1" + b"g" * 16])
def test_json_behind_a_mark_or_a_registry_frame(prefix):
    assert matrix(read([prefix + json.dumps(GOOD).encode(), GOOD], features=AB)) == [[1, 2]] * 2


def test_each_item_of_a_batch_is_a_row_and_a_bad_one_costs_no_other():
    result = read([[GOOD, GOOD], {"metrics": [{"a": "hot"}, {"a": 3}]}], features=AB)
    assert summary(result)["sources"] == [(0, 0), (0, 1), (1, 0)]
    assert (result.accepted, codes(result)) == (1, {1: "not_a_number"})
    assert "other items were used" in result.rejections[0].reason


def change(op, row):
    return {"before": GOOD, "after": row, "source": {"table": "t", "ts_ms": 5e11}, "op": op}


def test_debezium_skips_deletes_and_snapshots():
    events = [change("r", GOOD), change("c", GOOD), change("u", GOOD), change("d", None), None]
    result = read(events, [b'{"id": 1}'] * 5, features=AB, entity="@key")
    assert result.skipped == {"snapshot": 1, "delete": 1, "tombstone": 1}
    assert result.rows.offsets.tolist() == [1, 2]
    assert any("primary key" in notice for notice in result.notices)
    assert read(events, features=AB, snapshots=True).accepted == 3


@pytest.mark.parametrize("features", [AB, ["*"], ["after.*"], ["payload.after.a", "b"]])
def test_paths_may_name_the_envelope(features):
    message = {"schema": None, "payload": change("c", GOOD)}
    result = read([message], features=features, time="source.ts_ms", where={"source.table": "t"})
    assert sorted(matrix(result)[0]) == [1, 2]
    assert result.rows.times[:].tolist() == [5e14]


def test_line_protocol_with_several_lines_comments_and_quoted_breaks():
    values = [b"# note\nm a=1,b=2i 5\r\n\nm b=4u,a=t 6\n", b'm a=5,s="x\ny"', b"m a=", b"m a=6\nm"]
    result = read(values, format="influx", features=["fields.a", "fields.b"])
    assert matrix(result) == [[1, 2], [1, 4], [5, None], [6, None]]
    assert codes(result) == {2: "invalid_influx", 3: "invalid_influx"}


@pytest.mark.parametrize("line", [b"%s a=1", b"m,t=%s a=1", b"m %s=1,a=1", b'm a=1,s="%s"'])
def test_line_protocol_must_be_utf_8(line):
    values = [line % b"\xe9", line % "é".encode(), line % b"\xed\xa0\x80"]
    result = read(values, format="influx", features=["fields.a"])
    assert (matrix(result), codes(result)) == ([[1]], {0: "invalid_influx", 2: "invalid_influx"})


def test_line_protocol_limits_tags_but_not_fields():
    def pairs(count):
        return "".join(f",k{number}=1" for number in range(count))

    lines = [f"m{pairs(1000)} a=1{pairs(5000)}", f"m\\ x{pairs(1001)} a=2", f"m{pairs(99_000)} a=3"]
    result = read(list(map(str.encode, lines)), format="influx", features=["fields.a"])
    assert (matrix(result), codes(result)) == ([[1]], {1: "too_large", 2: "too_large"})


def test_entities_by_path():
    ids = ["7", 7, 7.0, None, "", {"x": 1}, "x" * 257]
    result = read([GOOD | {"id": each} for each in ids], features=AB, entity="id")
    assert list(result.rows.entities) == ["7"] * 3
    assert codes(result) == {3: "no_entity", 4: "no_entity", 5: "no_entity", 6: "id_too_long"}


def test_entities_by_key():
    keys = [b"p7", b'"p7"', b'{"schema":null,"payload":"p7"}', b'{"id":"p7"}', b"\0\0\0\x09", None]
    result = read([GOOD] * 6, keys, features=AB, entity="@key")
    assert list(result.rows.entities) == ["p7"] * 4 + ["00000009"]
    assert codes(result) == {5: "no_entity"}


@pytest.mark.parametrize(
    "written",
    [
        *(START + 0.25, START * 1000 + 250, START * 10**6 + 250_000, START * 10**9 + 250_000_000),
        *(f"{START}.25", "2026-01-01T00:00:00.25Z", "2026-01-01T02:00:00.250000000+02:00"),
        *("2026-01-01 00:00:00.25", "2025-12-31T23:00:00.25-0100", "2026-01-01 00:00:00.25 UTC"),
    ],
)
@pytest.mark.parametrize("neighbour", [[], ["never"], [None], [5]])
def test_spellings_of_a_time(written, neighbour):
    result = read([GOOD | {"t": t} for t in [written, *neighbour]], features=AB, time="t")
    assert result.rows.times[0] == START * 10**6 + 250_000


@pytest.mark.parametrize("written", ["never", 1e300, -1e300, True, [1], "0000-01-01T00:00:00Z"])
def test_a_row_with_an_absurd_time_takes_its_record_s(written):
    result = read([GOOD | {"t": written}], features=AB, time="t")
    assert result.rows.times[:].tolist() == [START * 10**6]
    assert "input.time" in result.notices[0]


def test_a_misspelt_name_is_reported_at_once_and_once():
    made = builder(features=["temp_c", "presure"], time="tiem", counters=["temp"])
    batch = records([{"temp_c": 1, "pressure": 2, "rpm": 3, "time": START}])
    notices = "\n".join(made.from_records(batch).notices)
    assert "'presure'; the closest field is 'pressure'" in notices
    assert "'tiem'; the closest field is 'time'" in notices
    assert "input.counters: 'temp' is not among the features" in notices
    assert made.from_records(batch).notices == []


def test_a_where_that_matches_nothing_is_reported():
    (notice,) = read([GOOD | {"kind": "Pump"}] * 300, features=AB, where={"kind": "pump"}).notices
    assert "{'kind': 'Pump'}" in notice


def test_too_many_features_are_refused():
    with pytest.raises(UserError, match=r"limits\.features"):
        builder(features=["a", "b", "c"], limits={"features": 2})
    with pytest.raises(UserError, match=r"limits\.features"):
        builder(limits={"features": 2}).from_columns({n: [1] for n in "abc"}, np.arange(1))
    result = read([GOOD | {"c": 3}, GOOD], features=["*"], limits={"features": 2})
    assert (codes(result), matrix(result)) == ({0: "too_many_features"}, [[1, 2]])


@pytest.mark.parametrize("features", [[], ["a", "flow [l/s]"]])
def test_columns_mean_what_records_mean(features):
    size = 3000
    columns = {
        "when": np.array([START * 10**9 + 1000, NO_TIME] * (size // 2)).view("M8[ns]"),
        "id": np.array([7.0, 8.0] * (size // 2)),
        "a": np.array([1.5, np.inf] * (size // 2)),
        "flow [l/s]": np.array(["2", 3.0, "n/a", 4.0, "oops", 5.0] * (size // 6), object),
        "bad": [1, None] * (size // 2),
        "note": ["text"] * size,
    }
    made = builder(features=features, entity="id", time="when", label="bad")
    result = combined([made.from_columns(columns, np.arange(size)), made.finish()])
    assert made.features == ("a", "flow [l/s]")
    assert matrix(result) == [[1.5, 2], [None, 3], [1.5, None], [None, 4], [None, 5]] * (size // 6)
    assert codes(result) == dict.fromkeys(range(4, size, 6), "not_a_number")
    for first in (0, 2495):
        two = slice(first, first + 2)
        assert list(result.rows.entities[two]) == ["7", "8"]
        assert result.rows.times[two].tolist() == [START * 10**6 + 1, NO_TIME]
        np.testing.assert_array_equal(result.rows.labels[two], [1, np.nan])


@pytest.mark.parametrize("width", [5, 300])
def test_key_order_never_matters(width):
    names, random = [f"f{n:03}" for n in range(width)], np.random.default_rng(0)
    values = [{names[n]: n for n in random.permutation(width).tolist()} for _ in range(40)]
    assert matrix(read(values, features=names)) == [list(range(width))] * 40
