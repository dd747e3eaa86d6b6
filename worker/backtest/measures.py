"""How well incidents match labels. Nothing is adjusted in the detector's favour."""

from collections import defaultdict
from dataclasses import astuple, dataclass
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from worker.backtest.types import NONE, Judged, Lines, Result
from worker.errors import UserError
from worker.ingest.types import Integers

GRACE_ROWS = 5  # An incident may open this long after a labelled run and still count.

Flags = NDArray[np.bool_]
_ROW = np.dtype([("entity", "i4"), ("episode", "i4"), ("label", "?"), ("evidence", "f8")])


@dataclass(frozen=True)
class Counts:
    """These add up over streams."""

    events: int = 0
    events_found: int = 0
    false_incidents: int = 0
    labelled_rows: int = 0
    labelled_rows_inside: int = 0  # Inside an incident.
    healthy_rows: int = 0
    healthy_rows_inside: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*map(sum, zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True)
class Measures:
    counts: Counts
    average_precision: float | None  # The mean over the streams that have a labelled row.


class Scorecard:
    """Keeps 17 bytes for each row, as average precision must rank them all."""

    def __init__(self, column: str) -> None:
        self._column = column
        self._rows: dict[int, list[NDArray[np.void]]] = defaultdict(list)

    def observe(self, result: Result, lines: Lines, batch: Judged | None) -> None:
        if batch is None or (labels := batch.scored.rows.labels) is None:
            return
        given = ~np.isnan(labels)
        for row in np.flatnonzero(given & (labels != 0) & (labels != 1))[:1]:
            raise UserError(
                f"--labels {self._column} must hold 0 or 1, "
                f"but row {batch.scored.rows.offsets[row]} holds {labels[row]:g}"
            )
        columns = [batch.entities, batch.episodes, labels == 1, batch.evidence]
        self._rows[result.stream.partition].append(np.rec.fromarrays(columns, dtype=_ROW)[given])

    def measures(self) -> Measures:
        counts, precisions = Counts(), []
        for batches in self._rows.values():
            rows = np.concatenate(batches)
            rows = rows[np.argsort(rows["entity"], kind="stable")]
            counts += count(rows["label"], rows["episode"], rows["entity"])
            if rows["label"].any():
                precisions.append(average_precision(rows["label"], rows["evidence"]))
        return Measures(counts, fmean(precisions) if precisions else None)


def average_precision(labels: Flags, scores: NDArray[np.float64]) -> float:
    """The mean, over labelled rows, of the precision among the rows that score at least as high."""
    everything, labelled = np.sort(scores), np.sort(scores[labels])
    hits = len(labelled) - np.searchsorted(labelled, labelled)
    return float(np.mean(hits / (len(everything) - np.searchsorted(everything, labelled))))


def count(labels: Flags, episodes: Integers, entities: Integers) -> Counts:
    """The rows of each entity must lie together, in order."""
    inside = episodes != NONE
    continues = np.append(False, entities[1:] == entities[:-1])[: len(labels)]
    starts = np.flatnonzero(labels & ~(continues & np.roll(labels, 1)))
    stops = np.flatnonzero(labels & ~np.roll(continues & labels, -1)) + 1
    reaches = np.minimum(stops + GRACE_ROWS, np.searchsorted(entities, entities[starts], "right"))
    inside_before = np.append(0, np.cumsum(inside))
    edges = np.bincount(starts, minlength=len(labels) + 1)
    edges -= np.bincount(reaches, minlength=len(labels) + 1)
    within_reach = np.cumsum(edges)[:-1] > 0
    return Counts(
        events=len(starts),
        events_found=int((inside_before[reaches] > inside_before[starts]).sum()),
        false_incidents=len(np.setdiff1d(episodes[inside], episodes[within_reach])),
        labelled_rows=int(labels.sum()),
        labelled_rows_inside=int((labels & inside).sum()),
        healthy_rows=int((~labels).sum()),
        healthy_rows_inside=int((~labels & inside).sum()),
    )


def describe(measures: Measures) -> dict[str, str]:
    """Each measure in words, by its name. Those that are undefined are left out."""
    counts, described = measures.counts, {}
    if measures.average_precision is not None:
        hits, flagged = counts.labelled_rows_inside, counts.healthy_rows_inside
        precision = f"precision {hits / (hits + flagged):.3f}, " if hits + flagged else ""
        described["Average precision"] = f"{measures.average_precision:.4f}"
        described["Events found"] = f"{counts.events_found:,} of {counts.events:,}"
        described["F1"] = (
            f"{2 * hits / (hits + flagged + counts.labelled_rows):.3f} "
            f"({precision}recall {hits / counts.labelled_rows:.3f})"
        )
    else:
        described["Events found"] = "none is labelled"
    if counts.healthy_rows:
        rate = 10_000 * counts.false_incidents / counts.healthy_rows
        share = counts.healthy_rows_inside / counts.healthy_rows
        described["False incidents"] = (
            f"{counts.false_incidents:,} ({rate:.1f} per 10,000 healthy rows)"
        )
        described["False time"] = f"{share:.1%} of healthy rows"
    return described
