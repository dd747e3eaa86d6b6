import numpy as np
import pytest

from tests.ingest.support import START, builder, matrix, read, records

SETTINGS = {"features": ["n", "x"], "counters": ["n"], "entity": "id", "time": "t"}


def readings(pairs, entity="a"):
    return [{"id": entity, "t": START + time, "n": count, "x": 1} for time, count in pairs]


@pytest.mark.parametrize(
    ("pairs", "rates"),
    [
        pytest.param([(0, 100), (10, 150), (30, 350)], [None, 5, 10], id="per second"),
        pytest.param([(0, 100), (10, 150), (20, 7), (30, 57)], [None, 5, None, 5], id="reset"),
        pytest.param([(0, 100), (10, None), (20, 200)], [None, None, 5], id="missing"),
        pytest.param([(0, 0), (10, 50), (10, 50), (20, 70)], [None, 5, None, 2], id="repeated"),
        pytest.param([(0, 0), (20, 100), (10, 90), (30, 120)], [None, 5, None, 2], id="late"),
        pytest.param([(0, 0), (10, 50), (-1e9, 60), (30, 90)], [None, 5, None, 2], id="ancient"),
        pytest.param(
            [(0, 0), (10, 50), (1e9, 60), (30, 90), (40, 95)], [None, 5, None, 2, 0.5], id="future"
        ),
        pytest.param(
            [(100, 0), (110, 50), (0, 60), (10, 70), (20, 80), (30, 90)],
            [None, 5, None, None, None, 1],
            id="clock set back",
        ),
    ],
)
def test_rates(pairs, rates):
    assert matrix(read(readings(pairs), **SETTINGS)) == [[rate, 1] for rate in rates]


def test_without_any_time_a_rate_is_per_row():
    made = builder(features=["n"], counters=["n"])
    assert matrix(made.from_columns({"n": [1, 4, 9]}, np.arange(3))) == [[None], [3], [5]]


def test_one_off_ids_neither_grow_the_state_nor_push_regulars_out():
    made = builder(**SETTINGS, limits={"tracked_entities": 100})
    flood = [readings([(n, n)], f"once-{n}")[0] for n in range(20_000)]
    result = made.from_records(
        records([*readings([(0, 0), (10, 50)]), *flood, *readings([(20, 70)])])
    )
    assert matrix(result)[-1] == [2, 1]
    assert len(made.dump()) < 10_000
    assert "limits.tracked_entities" in result.notices[0]
