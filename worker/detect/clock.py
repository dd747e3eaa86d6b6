"""A partition's sense of elapsed time, taken from its records."""

import numpy as np

from worker.detect.layout import Integers

TICK = 1024  # Rows between readings.
SAMPLE = 64  # The rows just before a reading, whose times it uses.
NO_TIME = np.iinfo(np.int64).min


class Clock:
    """Follows the middle half of the times, so that a minority of wild ones cannot move it.

    One reading moves it by `longest_step` at most: after an outage, entities have time to return.
    """

    def __init__(self, longest_step: float) -> None:
        self.longest_step = longest_step
        self.rows = 0
        self.seconds = 0.0
        self.anchor = np.nan  # The record time at the last reading.
        self.sample = np.full(SAMPLE, NO_TIME)

    @property
    def rows_to_tick(self) -> int:
        return TICK - self.rows % TICK

    def advance(self, rows: int, times: Integers | None) -> bool:
        """Count rows, up to the next tick at most. Returns whether that is reached."""
        left = self.rows_to_tick - rows
        self.rows += rows
        if left < SAMPLE:
            taken = min(rows, SAMPLE - left)
            place = slice(SAMPLE - left - taken, SAMPLE - left)
            self.sample[place] = NO_TIME if times is None else times[rows - taken :]
        if left == 0:
            self._read()
        return left == 0

    def _read(self) -> None:
        known = sorted(self.sample[self.sample != NO_TIME].tolist())
        if len(known) < SAMPLE // 4:
            return
        early, late = known[len(known) // 4] / 1e6, known[-1 - len(known) // 4] / 1e6
        before = early if np.isnan(self.anchor) else self.anchor
        self.anchor = min(max(before, early), late)
        self.seconds += min(max(self.anchor - before, -self.longest_step), self.longest_step)
