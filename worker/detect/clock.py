"""A partition's sense of elapsed time, taken from its records."""

from typing import Any, Protocol

import numpy as np

TICK = 1024  # Rows between readings.
SAMPLE = 64  # The rows just before a reading, whose times it uses.
NO_TIME = np.iinfo(np.int64).min


class Times(Protocol):
    """Microseconds since 1970 for each row, as in an array. Few of them are read."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice, /) -> Any: ...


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

    def advance(self, start: int, stop: int, times: Times | None) -> bool:
        """Count rows of a batch, up to the next tick at most. Returns whether that is reached."""
        rows = stop - start
        left = self.rows_to_tick - rows
        self.rows += rows
        if left < SAMPLE:
            taken = min(rows, SAMPLE - left)
            place = slice(SAMPLE - left - taken, SAMPLE - left)
            self.sample[place] = NO_TIME if times is None else times[stop - taken : stop]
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
