"""The arrays that the compiled loop reads and writes for one run of rows."""

import numpy as np

from worker.detect import layout as at
from worker.detect import tuning
from worker.detect.layout import Integers, Table
from worker.detect.loop import score_rows
from worker.detect.verdicts import Floats, RowStatus


class Batch:
    def __init__(self, values: Floats, slots: Integers, rules: Table, detail: bool = False) -> None:
        rows, features = values.shape
        self.values, self.slots, self.rules = values, slots, rules
        self.flags = np.zeros((2, rows), np.int8)
        self.flags[at.STATUS] = RowStatus.WARMING.value
        self.scores = np.full((3, rows), np.nan)
        self.alerts = np.empty((rows, 2, features))  # Memory is taken only as alerts fill it.
        self.detail = np.full((rows if detail else 0, 2, features), np.nan)
        most_missing = min(features, tuning.MAX_MISSING)
        self._scratch = (
            _aligned_rows(at.WORK, features),
            np.empty((most_missing + 1, most_missing)),
            np.empty(features, np.int64),
        )

    def run(self, cells: Table, start: int, stop: int) -> tuple[int, int]:
        return score_rows(
            start,
            stop,
            self.values,
            self.slots,
            cells,
            self.rules,
            *self._scratch,
            self.flags,
            self.scores,
            self.alerts,
            self.detail,
        )


def _aligned_rows(rows: int, width: int) -> Floats:
    """Rows of at least this width that start on cache lines, which vector code is quickest on."""
    line = at.CACHE_LINE // 8
    width += -width % line
    space = np.empty(rows * width + line)
    start = -space.ctypes.data // 8 % line
    return space[start : start + rows * width].reshape(rows, width)
