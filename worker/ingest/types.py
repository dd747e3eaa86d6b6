"""What goes into the row builder and what comes out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Column = NDArray[Any] | Sequence[Any]
Document = dict[str, Any]
Headers = list[tuple[str, bytes | None]]


class OnDemand:
    """In place of an array that is dear to fill and mostly unread. Indexing gives real arrays."""

    def __init__(self, length: int, fetch: Callable[[Any], Any]) -> None:
        self._length, self._fetch = length, fetch

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        return self._fetch(index)

    def __array__(self, *_: Any, **__: Any) -> Integers:
        return np.asarray(self[:])


def _no_headers(_index: int) -> Headers:
    return []


@dataclass(frozen=True)
class Records:
    """Records of one partition, in order."""

    offsets: Integers
    keys: Sequence[bytes | None]
    values: Sequence[bytes | None]
    timestamps: Integers | OnDemand  # Milliseconds since 1970; -1 where there is none.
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


@dataclass(frozen=True)
class Table:
    """Decoded fields by path, with a line for each document. A record may hold several."""

    owners: Integers  # For each line, the position of its record in the batch. Ascending.
    columns: Mapping[str, Column]

    def __len__(self) -> int:
        return len(self.owners)

    def column(self, path: str) -> Column:
        return self.columns[path] if path in self.columns else [None] * len(self)


NO_TIME = np.iinfo(np.int64).min


@dataclass(frozen=True)
class Rows:
    """Rows for the detector. (offset, part) is unique within a partition."""

    values: NDArray[np.float64]  # (rows, features), C order; NaN where missing; never infinite.
    entities: Sequence[str]
    times: Integers | OnDemand  # Microseconds since 1970, within years 1 to 9999, or NO_TIME.
    offsets: Integers  # The record that completed the row.
    parts: Integers  # 0 for a record's first row, 1 for its second, and so on.
    labels: NDArray[np.float64] | None = None  # Only when the builder was given a label path.

    def __len__(self) -> int:
        return len(self.offsets)


Code = Literal[
    "too_large",
    "too_deep",
    "too_many_features",
    "invalid_json",
    "invalid_influx",
    "invalid_avro",
    "unknown_schema",
    "not_an_object",
    "no_entity",
    "id_too_long",
    "no_time",
    "no_features",
    "not_a_number",
]


@dataclass(frozen=True)
class Rejection:
    """A record that cannot be read."""

    offset: int
    code: Code
    reason: str  # For a person. Bounded in length.
    key: bytes | None
    value: bytes | None
    headers: Headers


@dataclass(frozen=True)
class Senders:
    """The entities that a batch spoke of, whether or not it gave rows for them."""

    entities: Sequence[str]
    positions: Integers  # Of each one's record in the batch.
    many_partitions: bool  # Whether the topic is known to have more than one.


@dataclass(frozen=True)
class Ingested:
    """Each record is counted once, when its fate is known: accepted, skipped or rejected."""

    rows: Rows
    accepted: int
    skipped: dict[str, int]  # By outcome, such as "tombstone" or "filtered".
    rejections: list[Rejection]
    notices: list[str]  # Likely mistakes, for the log. Each is given once.
    fragments: int = 0  # Pivot rows dropped because too much of them was missing.
    senders: Senders | None = None  # None when the partition itself is the entity.
