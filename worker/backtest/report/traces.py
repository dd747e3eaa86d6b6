"""Series of any length in a fixed number of points. Each keeps its lowest and highest value."""

from collections.abc import Sequence

import numpy as np

from worker.backtest.report.spool import Chunk
from worker.backtest.types import NONE
from worker.detect.verdicts import Floats
from worker.ingest.types import NO_TIME

Envelope = tuple[Floats, Floats]  # Lowest and highest at each point; NaN where there is no value.

WORST_ROWS = 10
_SCORES = ("evidence", "error", "threshold", "in_incident", "labelled")
_BY_FEATURE = ("observed", "reconstructed", "predicted")


class Trace:
    """The rows from `first` to `last` of one entity, or of all."""

    def __init__(
        self, entity: int | None, first: int, last: int, points: int, features: Sequence[int] = ()
    ) -> None:
        self.first, self.last, self.features = first, last, list(features)
        self.worst: list[np.void] = []  # The alerts farthest above their threshold.
        self._entity, self._points = entity, points
        self._rows = np.full(points, NONE)  # The first at each point, and its time.
        self._times = np.full(points, NO_TIME)
        shapes: dict[str, tuple[int, ...]] = dict.fromkeys(_SCORES, (points,))
        shapes |= dict.fromkeys(_BY_FEATURE if features else (), (points, len(features)))
        self._low = {name: np.full(shape, np.nan) for name, shape in shapes.items()}
        self._high = {name: np.full(shape, np.nan) for name, shape in shapes.items()}

    def add(self, chunk: Chunk) -> None:
        chunk = chunk[slice(*np.searchsorted(chunk["row"], [self.first, self.last + 1]))]
        if self._entity is not None and not (mine := chunk["entity"] == self._entity).all():
            chunk = chunk[mine]
        if not len(chunk):
            return
        places = (chunk["row"] - self.first) * self._points // (self.last + 1 - self.first)
        points, starts = np.unique(places, return_index=True)
        new = self._rows[points] == NONE
        self._rows[points[new]] = chunk["row"][starts[new]]
        self._times[points[new]] = chunk["time"][starts[new]]
        for name, low in self._low.items():
            values = chunk[name][:, self.features] if name in _BY_FEATURE else chunk[name]
            high = self._high[name]
            low[points] = np.fmin(low[points], np.fmin.reduceat(values, starts))
            high[points] = np.fmax(high[points], np.fmax.reduceat(values, starts))
        self._keep_worst(chunk)

    @property
    def rows(self) -> list[int]:
        """The first row at each point. Points without rows are left out, here and below."""
        return list(self._rows[self._rows != NONE].tolist())

    @property
    def times(self) -> list[int]:
        return list(self._times[self._rows != NONE].tolist())

    def envelope(self, name: str, feature: int | None = None) -> Envelope:
        low, high = self._low[name][self._rows != NONE], self._high[name][self._rows != NONE]
        if feature is None:
            return low, high
        return low[:, self.features.index(feature)], high[:, self.features.index(feature)]

    def _keep_worst(self, chunk: Chunk) -> None:
        alerts = np.flatnonzero(chunk["blamed"] != NONE)
        order = np.argsort(-excess(chunk["error"][alerts], chunk["threshold"][alerts]))
        self.worst += list(chunk[alerts[order[:WORST_ROWS]]])
        self.worst.sort(key=lambda row: -float(excess(row["error"], row["threshold"])))
        del self.worst[WORST_ROWS:]


def excess(error: Floats, threshold: Floats) -> Floats:
    with np.errstate(divide="ignore", over="ignore"):
        return error / threshold
