"""What became of each record of a batch."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from worker.ingest.types import Code, Ingested, Integers, Records, Rejection, Rows, Senders

_LONGEST_REASON = 400


class Unreadable(Exception):
    """A record, or a part of one, that belongs in the dead-letter topic."""

    def __init__(self, code: Code, reason: str) -> None:
        super().__init__(reason)
        self.code: Code = code


class Fate(IntEnum):
    """A record of several documents takes the highest fate among them."""

    EMPTY = 0
    TOMBSTONE = 1
    DELETE = 2
    SNAPSHOT = 3
    FILTERED = 4
    NO_FEATURES = 5
    LATE = 6
    ACCEPTED = 7
    UNDECIDED = 8


class Fates:
    def __init__(self, records: Records) -> None:
        self.records = records
        self._fates = np.zeros(len(records), np.int8)
        self._problems: dict[int, tuple[Code, str]] = {}

    def mark(self, positions: Integers | Sequence[int] | slice | int, fate: Fate) -> None:
        self._fates[positions] = np.maximum(self._fates[positions], fate.value)

    def reject(self, position: int, code: Code, reason: str) -> None:
        self._problems.setdefault(position, (code, reason[:_LONGEST_REASON]))

    def reject_featureless(self, reason: str) -> None:
        for position in np.flatnonzero(self._fates == Fate.NO_FEATURES.value).tolist():
            self.reject(position, "no_features", reason)

    def outcome(self, rows: Rows, fragments: int = 0, senders: Senders | None = None) -> Ingested:
        rejected = sorted(p for p in self._problems if self._fates[p] != Fate.UNDECIDED.value)
        others = np.delete(self._fates, rejected) if rejected else self._fates
        counts = np.bincount(others, minlength=len(Fate)).tolist()
        skipped = {Fate(f).name.lower(): n for f, n in enumerate(counts[: Fate.ACCEPTED]) if n}
        rejections = list(map(self._rejection, rejected))
        return Ingested(rows, counts[Fate.ACCEPTED], skipped, rejections, [], fragments, senders)

    def _rejection(self, position: int) -> Rejection:
        code, reason = self._problems[position]
        if self._fates[position] == Fate.ACCEPTED.value:
            reason += " (the record's other items were used)"
        records = self.records
        key, value = records.keys[position], records.values[position]
        offset = int(records.offsets[position])
        return Rejection(offset, code, reason, key, value, records.headers(position))
