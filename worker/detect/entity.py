"""One entity's arrays, which layout.py describes."""

import numpy as np

from worker.detect import layout as at
from worker.detect.layout import Integers, Record
from worker.detect.model import Model, address
from worker.detect.verdicts import Blame, Floats
from worker.detect.window import Window

NO_COLUMNS = np.zeros(0, np.int64)


class Entity:
    """Owns the arrays whose addresses are in its cell; `attach` must follow any replacement."""

    __slots__ = ("columns", "last_seen", "model", "pending", "track", "window")

    def __init__(self, features: int) -> None:
        self.last_seen = np.zeros(features, np.int64)
        self.pending = np.empty((0, features + at.SCORES))
        self.columns: Integers = NO_COLUMNS
        self.model: Floats | None = None
        self.track: Floats | None = None
        self.window: Window | None = None  # Only once it is mature.

    def attach(self, cell: Record) -> None:
        cell["last_seen"] = address(self.last_seen)
        cell["pending"], cell["capacity"] = address(self.pending), len(self.pending)
        if self.model is not None and self.track is not None:
            cell["model"], cell["track"] = address(self.model), address(self.track)
            cell["columns"] = address(self.columns)

    def set_model(self, cell: Record, model: Model, columns: Integers) -> bool:
        """Returns whether it follows on from a model of the same features."""
        old, shape = self.model, (at.HISTORY + model.lags, len(columns))
        self.model = model.packed
        model.install(cell)
        same = columns is self.columns or np.array_equal(columns, self.columns)
        if same and old is not None and self.track is not None and self.track.shape == shape:
            _restate(self.track[at.HISTORY :], old, model.packed)
            return True
        self.columns, self.track = columns, np.zeros(shape)
        self.attach(cell)
        return False

    def forget_model(self, cell: Record) -> None:
        self.model, self.track, self.columns = None, None, NO_COLUMNS
        cell["width"] = cell["components"] = cell["open"] = cell["run_up"] = 0

    def make_room(self, cell: Record) -> None:
        """For one more pending row at least. Memory follows the rows that have really come."""
        stored, due = int(cell["stored"]), int(cell["due"])
        if stored < due:
            self.resize(cell, due if cell["width"] else min(4 * stored + 1, due))
        else:
            self.resize(cell, stored + stored // 2 + 1)

    def resize(self, cell: Record, capacity: int) -> None:
        stored, old = int(cell["stored"]), self.pending
        self.pending = np.empty((capacity, old.shape[1]))
        self.pending[:stored] = old[:stored]
        self.attach(cell)

    def drop_oldest(self, cell: Record, count: int) -> None:
        kept = self.pending[count : cell["stored"]]
        self.pending[: len(kept)] = kept
        cell["stored"] = len(kept)

    def blame(self) -> Blame:
        """For the open incident, or the run-up to one."""
        assert self.track is not None
        values, expected = np.full((2, 1, len(self.last_seen)), np.nan)
        shares = np.zeros_like(values)
        values[0, self.columns] = self.track[at.PEAK_VALUE]
        expected[0, self.columns] = self.track[at.PEAK_EXPECTED]
        weights = self.track[at.BLAME] + 1e-300
        shares[0, self.columns] = weights / weights.sum()
        return Blame(values, expected, shares)


def _restate(rows: Floats, old: Floats, new: Floats) -> None:
    """Turn rows standardised by one model into rows standardised by another."""
    moved = rows * old[at.DEVIATION] + (old[at.MEAN] - new[at.MEAN])
    bound = new[at.CAP] * new[at.DEVIATION]
    np.divide(np.minimum(np.maximum(moved, -bound), bound), new[at.DEVIATION], out=rows)
