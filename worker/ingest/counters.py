"""Counters to rates a second. A rate that cannot be known is missing, never guessed."""

from typing import Any

import numba
import numpy as np

from worker.ingest.types import NO_TIME, Floats, Integers

# What is remembered of each counter: its last two readings, and how many since were out of order.
_TIME, _VALUE, _OLDER_TIME, _OLDER_VALUE, _STRAYS = range(5)
_STRAYS_BEFORE_RESTART = 3
_HOUR = 3600e6


class Counters:
    def __init__(self, is_counter: list[bool], per_row_without_time: bool) -> None:
        self._numbering = np.where(is_counter, np.cumsum(is_counter) - 1, -1)
        self._per_row = per_row_without_time
        self._memory = np.full((0, sum(is_counter), 5), np.nan)

    def to_rates(self, slots: Integers, times: Integers, columns: Integers, values: Floats) -> None:
        """In place. A line of `values` holds consecutive features, the first in `columns`."""
        if len(slots) and slots.max() >= len(self._memory):
            room = (0, 2 * int(slots.max()) + 1 - len(self._memory)), (0, 0), (0, 0)
            self._memory = np.pad(self._memory, room, constant_values=np.nan)
        moments = np.where(times == NO_TIME, np.nan, times)
        columns = np.ascontiguousarray(columns)  # Another layout would be compiled anew.
        _to_rates(self._memory, self._numbering, slots, moments, columns, values, self._per_row)

    def keep(self, slots: Integers) -> None:
        self._memory = self._memory[slots]

    def save(self, entities: int) -> bytes:
        return self._memory[:entities].astype("<f8").tobytes()

    def restore(self, saved: bytes) -> None:
        memory = np.frombuffer(saved, "<f8").reshape(-1, *self._memory.shape[1:])
        self._memory = memory.astype(np.float64)


def _compiled(function: Any) -> Any:
    try:
        return numba.njit(cache=True)(function)
    except RuntimeError:  # Nowhere to write the cache.
        return numba.njit(function)


@_compiled
def _to_rates(
    memory: Floats,
    numbering: Integers,
    slots: Integers,
    times: Floats,
    columns: Integers,
    values: Floats,
    per_row: bool,
) -> None:
    for line in range(len(slots)):
        for place in range(values.shape[1]):
            counter, value = numbering[columns[line] + place], values[line, place]
            if counter >= 0 and not np.isnan(value):
                known, time = memory[slots[line], counter], times[line]
                if np.isnan(time) and per_row:
                    time = 0.0 if np.isnan(known[_TIME]) else known[_TIME] + 1e6
                values[line, place] = _rate(known, time, value)


@_compiled
def _rate(known: Floats, time: float, value: float) -> float:
    if np.isnan(time) or time == known[_TIME]:
        return np.nan
    if not time < known[_TIME]:
        usual = known[_TIME] - known[_OLDER_TIME]
        known[_OLDER_TIME], known[_OLDER_VALUE] = known[_TIME], known[_VALUE]
    elif time > known[_OLDER_TIME] and value >= known[_VALUE]:
        usual = np.nan  # The count went on, so it is the last reading whose time was wrong.
    elif known[_STRAYS] + 1 < _STRAYS_BEFORE_RESTART:
        known[_STRAYS] += 1
        return np.nan
    else:  # The clock was set back.
        usual = known[_OLDER_TIME] = known[_OLDER_VALUE] = np.nan
    known[_TIME], known[_VALUE], known[_STRAYS] = time, value, 0.0
    elapsed = time - known[_OLDER_TIME]
    rate = float((value - known[_OLDER_VALUE]) / (elapsed / 1e6))
    is_leap = elapsed > _HOUR and elapsed > 100 * usual
    # A fall is a reset, at an unknown moment since the last reading.
    return rate if 0 <= rate < np.inf and not is_leap else np.nan
