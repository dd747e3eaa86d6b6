"""Gives each row its number, and keeps a line for each record that gave no row."""

from dataclasses import replace

import numpy as np

from worker.backtest.types import NONE, Lines, Stream
from worker.ingest.types import Integers, Rows


class Numbering:
    """A file's lines count from 0. A partition's keep their offsets, as the worker's ids do."""

    def __init__(self, stream: Stream) -> None:
        self._counts_lines = stream.partitions is None
        self._joins_records = stream.settings.input.pivot is not None
        self._waiting: list[Integers] = []
        self._next = 0

    def expect(self, offsets: Integers) -> None:
        if not self._joins_records:
            self._waiting.append(offsets)

    def settle(self, rows: Rows) -> tuple[Rows, Lines]:
        """Lines for these rows, and for all expected records that are not among them."""
        expected = np.concatenate([rows.offsets[:0], *self._waiting])
        self._waiting = []
        gaps = expected[np.isin(expected, rows.offsets, invert=True)]
        places = np.searchsorted(rows.offsets, gaps)
        positions = np.insert(np.arange(len(rows)), places, NONE)
        if not self._counts_lines:
            return rows, Lines(np.insert(rows.offsets, places, gaps), positions)
        numbers = np.arange(self._next, self._next + len(positions))
        self._next += len(positions)
        rows = replace(rows, offsets=numbers[positions != NONE], parts=np.zeros_like(rows.parts))
        return rows, Lines(numbers, positions)
