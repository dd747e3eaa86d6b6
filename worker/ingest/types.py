"""What goes into the row builder and what comes out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Headers = list[tuple[str, bytes | None]]


def _no_headers(_index: int) -> Headers:
    return []


@dataclass(frozen=True)
class Records:
    """Records of one partition, in order."""

    offsets: Integers
    keys: Sequence[bytes | None]
    values: Sequence[bytes | None]
    timestamps: Integers  # Milliseconds since 1970; -1 where there is none.
    headers: Callable[[int], Headers] = _no_headers  # By position, on demand: few need them.

    def __len__(self) -> int:
        return len(self.values)

    def between(self, start: int, stop: int) -> "Records":
        """The records at positions start to stop - 1."""
        return Records(
            self.offsets[start:stop],
            self.keys[start:stop],
            self.values[start:stop],
            self.timestamps[start:stop],
            lambda index: self.headers(start + index),
        )


NO_TIME = np.iinfo(np.int64).min


@dataclass(frozen=True)
class Rows:
    """Rows for the detector. (offset, part) is unique within a partition."""

    values: NDArray[np.float64]  # (rows, features), C order; NaN where missing; never infinite.
    entities: Sequence[str]
    times: Integers  # Microseconds since 1970, within years 1 to 9999, or NO_TIME.
    offsets: Integers  # The record that completed the row.
    parts: Integers  # 0 for a record's first row, 1 for its second, and so on.
    labels: NDArray[np.float64] | None = None  # Only when the builder was given a label path.

    def __len__(self) -> int:
        return len(self.offsets)


@dataclass(frozen=True)
class Rejection:
    """A record that cannot be read."""

    offset: int
    code: str  # One of a few fixed words, fit for a metric label.
    reason: str  # For a person. Bounded in length.
    key: bytes | None
    value: bytes | None
    headers: Headers


@dataclass(frozen=True)
class Ingested:
    """Each record is counted once, when its fate is known: accepted, skipped or rejected."""

    rows: Rows
    accepted: int
    skipped: dict[str, int]  # By outcome, such as "tombstone" or "filtered".
    rejections: list[Rejection]
    notices: list[str]  # Likely mistakes, for the log. Each is given once.
