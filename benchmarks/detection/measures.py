"""From verdicts and labels to the figures in the tables. There is no point adjustment."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from benchmarks.detection.recordings import Recording, is_healthy_tep
from worker.backtest.measures import GRACE_ROWS, Counts, average_precision, count
from worker.backtest.types import NONE
from worker.detect.verdicts import Floats
from worker.ingest.types import Integers

Figures = dict[str, float]
TEP_FALSE_ALARMS = 10  # Of the 960 healthy rows: 1%.


@dataclass(frozen=True)
class Outcome:
    """What a detector made of the judged rows of a recording."""

    recording: Recording
    labels: NDArray[np.bool_]
    evidence: Floats
    episodes: Integers  # The incident open at each row, or NONE.
    blamed: dict[int, list[str]]  # Each incident's features as last published, largest first.

    @classmethod
    def of(
        cls,
        recording: Recording,
        evidence: Floats,
        episodes: Integers,
        blamed: dict[int, list[str]],
    ) -> "Outcome":
        judged = slice(recording.first_judged - recording.start, None)
        return cls(recording, recording.judged_labels(), evidence[judged], episodes[judged], blamed)


def measure(outcomes: Sequence[Outcome], tuning: bool | None = None) -> Figures:
    """Figures for one group of recordings: its tuning files, its held-out files, or all."""
    chosen = [o for o in outcomes if tuning in (None, o.recording.tuning)]
    if outcomes[0].recording.group.startswith("tep"):
        limit = tep_limit(outcomes)
        faults = [o for o in chosen if o.labels.any()]
        return {"detected": fmean(np.mean(o.evidence[o.labels] > limit) for o in faults)}
    total = sum((count(o.labels, o.episodes, np.zeros_like(o.episodes)) for o in chosen), Counts())
    hits, false_rows = total.labelled_rows_inside, total.healthy_rows_inside
    named = [hit for outcome in chosen for hit in _causes_named(outcome)]
    return {
        "f1": 2 * hits / (hits + false_rows + total.labelled_rows),
        "precision": fmean(average_precision(o.labels, o.evidence) for o in chosen),
        "found": total.events_found / total.events,
        "false": 10_000 * total.false_incidents / total.healthy_rows,
        "time": false_rows / total.healthy_rows,
        "cause": fmean(named) if named else np.nan,
    }


def tep_limit(outcomes: Sequence[Outcome]) -> float:
    [healthy] = [o for o in outcomes if is_healthy_tep(o.recording.path)]
    return float(np.sort(healthy.evidence)[-TEP_FALSE_ALARMS])


def _causes_named(outcome: Outcome) -> list[bool]:
    """For each found event with a known cause: does its first incident name one in its top 3?"""
    edges = np.flatnonzero(np.diff(outcome.labels, prepend=False, append=False))
    named, offset = [], outcome.recording.first_judged
    for start, stop in edges.reshape(-1, 2).tolist():
        touching = [e for e in outcome.episodes[start : stop + GRACE_ROWS].tolist() if e != NONE]
        at_fault = {
            feature
            for cause in outcome.recording.causes
            if cause.first_row < stop + offset and cause.last_row >= start + offset
            for feature in cause.features
        }
        if touching and at_fault and outcome.blamed:
            named.append(not at_fault.isdisjoint(outcome.blamed[touching[0]][:3]))
    return named
