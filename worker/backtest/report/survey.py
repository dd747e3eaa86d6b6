"""A first look at a stream's rows, to choose what to draw."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from worker.backtest.report.spool import Spool
from worker.backtest.types import Result
from worker.ingest.types import NO_TIME

MICROSECONDS_A_DAY = 86_400e6
_TIMES_SAMPLED = 10_000


@dataclass(frozen=True)
class Entity:
    result: Result
    number: int
    rows: int
    first_row: int
    last_row: int
    peak_evidence: float
    incidents: int

    @property
    def name(self) -> str:
        return self.result.entities[self.number]


@dataclass(frozen=True)
class Survey:
    result: Result
    entities: dict[str, Entity]
    period: tuple[float, float] | None  # In microseconds.


def survey(result: Result, spool: Spool) -> Survey:
    size = len(result.entities)
    rows, last, peak = np.zeros(size, np.int64), np.zeros(size, np.int64), np.zeros(size)
    first = np.full(size, np.iinfo(np.int64).max)
    stride, times = 1 + result.rows // _TIMES_SAMPLED, []
    for chunk in spool.read(result):
        rows += np.bincount(chunk["entity"], minlength=size)
        np.minimum.at(first, chunk["entity"], chunk["row"])
        np.maximum.at(last, chunk["entity"], chunk["row"])
        np.maximum.at(peak, chunk["entity"], np.nan_to_num(chunk["evidence"]))
        times += chunk["time"][chunk["time"] != NO_TIME][::stride].tolist()
    incidents = dict.fromkeys(result.entities, 0)
    for episode in result.episodes:
        incidents[episode.message.entity] += 1
    columns = (rows.tolist(), first.tolist(), last.tolist(), peak.tolist(), incidents.values())
    entities = [Entity(result, *facts) for facts in zip(range(size), *columns, strict=True)]
    return Survey(result, {entity.name: entity for entity in entities}, _period(times))


def _period(times: list[int]) -> tuple[float, float] | None:
    """Scaled up from the middle 98% of times, so that a few absurd ones do not stretch it."""
    if not times:
        return None
    start, end = np.percentile(times, [1, 99]).tolist()
    return start - (end - start) / 98, end + (end - start) / 98


def days_covered(surveys: Iterable[Survey]) -> float | None:
    """Streams that ran at the same time count once. None if any has no times."""
    periods = [found.period for found in surveys]
    if None in periods:
        return None
    total, reached = 0.0, -np.inf
    for start, end in sorted(period for period in periods if period):
        total += max(0, end - max(start, reached))
        reached = max(reached, end)
    return total / MICROSECONDS_A_DAY or None
