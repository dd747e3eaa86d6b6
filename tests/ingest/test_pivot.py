import pytest

from tests.ingest.support import START, builder, codes, matrix, read, records, summary

PIVOT = {"name": "name", "value": "value", "interval_seconds": 10}
SETTINGS = {"features": list("abcd"), "entity": "host", "time": "t", "pivot": PIVOT}


def samples(script, host="h"):
    """In "ab0 c1", a and b come in interval 0 and c in interval 1. Each value is its interval."""
    return [
        {"host": host, "t": START + 10 * int(step) + 3, "name": name, "value": int(step)}
        for word in script.split()
        for step in [word.lstrip("abcdz")]
        for name in word.removesuffix(step)
    ]


def test_a_row_comes_as_soon_as_it_is_complete():
    result = builder(**SETTINGS).from_records(records(samples("dzcba0 a1")))
    assert matrix(result) == [[0] * 4]
    assert (result.rows.times[:].tolist(), result.rows.offsets.tolist()) == ([START * 10**6], [4])
    assert (result.accepted, result.skipped, result.notices) == (5, {"no_features": 1}, [])


@pytest.mark.parametrize(
    "script",
    [
        pytest.param("ab0 abcd1 cd0 abcd2", id="overtaken"),
        pytest.param("abcd0 ab1 a0 a1 cd1 abcd2", id="repeated"),
        pytest.param("abcd0 ab1 a99999999 cd1 abcd2", id="far future"),
        pytest.param("abcd0 ab1 a-99999999 cd1 abcd2", id="far past"),
    ],
)
def test_odd_times_harm_no_other_row(script):
    result = builder(**SETTINGS).from_records(records(samples(script)))
    assert matrix(result) == [[0] * 4, [1] * 4, [2] * 4]


def test_a_row_that_lacks_a_value_keeps_its_place():
    result = builder(**SETTINGS).from_records(records(samples("abc0 abcd1 abcd2")))
    assert matrix(result) == [[0, 0, 0, None], [1] * 4, [2] * 4]
    assert summary(result)["sources"] == [(7, 0), (7, 1), (10, 0)]


def test_a_fragment_is_dropped_but_an_entity_may_have_fewer_features():
    result = read(samples("d0 abcd1") + samples("ab0 ab1", "small"), **SETTINGS)
    assert sorted(result.rows.entities) == ["h", "small", "small"]
    assert result.fragments == 1


@pytest.mark.parametrize("features", [list("abcd"), ["*"]])
@pytest.mark.parametrize("key", [None, "name"])
def test_one_partition_s_share_of_an_entity_gives_no_rows(features, key):
    share = samples(" ".join(f"abc{step}" for step in range(20)))
    keys = [key and sample[key].encode() for sample in share]
    result = read(share, keys, **SETTINGS | {"features": features}, partitions=2)
    assert (len(result.rows), result.fragments) == (0, 20)
    assert any("Key the topic by entity" in notice for notice in result.notices)
    keyed = read(share, [b"h"] * len(share), **SETTINGS | {"features": features}, partitions=2)
    assert len(keyed.rows) == 20


def test_a_value_that_cannot_be_placed_or_read_is_rejected():
    (good,) = samples("a0")
    values = [good | {"t": "never"}, good | {"value": "hot"}, good | {"name": None}]
    assert codes(read(values, **SETTINGS)) == {0: "no_time", 1: "not_a_number", 2: "no_features"}


def test_a_row_takes_the_highest_label_of_its_records():
    values = [
        each | {"bad": bad} for each, bad in zip(samples("abcd0"), [None, 0, 1, 0], strict=True)
    ]
    assert read(values, **SETTINGS, label="bad").rows.labels.tolist() == [1]


def test_one_off_ids_do_not_cost_a_regular_its_partial_row():
    flood = [sample for n in range(3000) for sample in samples("ab1", f"once-{n}")]
    made = builder(**SETTINGS, limits={"tracked_entities": 50})
    result = made.from_records(records(samples("abcd0 ab1") + flood + samples("cd1")))
    assert (result.rows.entities[-1], matrix(result)[-1]) == ("h", [1] * 4)
    assert len(made.dump()) < 5000
