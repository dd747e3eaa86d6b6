"""From a client's message objects to Records, reading no more of them than is asked for."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from worker.ingest.types import OnDemand, Records

Getter = Callable[[Any], Any]


@dataclass(frozen=True)
class MessageFields:
    """How to get each field from one client's messages."""

    offset: Getter
    key: Getter
    value: Getter
    timestamp: Getter
    headers: Getter

    def records(self, messages: list[Any]) -> Records:
        """The messages are of one partition, in order."""
        count, first, last = len(messages), self.offset(messages[0]), self.offset(messages[-1])
        return Records(
            np.arange(first, last + 1)
            if last - first + 1 == count
            else np.fromiter(map(self.offset, messages), np.int64, count),
            _Keys(messages, self.key),
            list(map(self.value, messages)),
            OnDemand(count, partial(self._timestamps, messages)),
            lambda index: self.headers(messages[index]) or [],
        )

    def _timestamps(self, messages: list[Any], index: Any) -> Any:
        places = np.arange(len(messages))[index]
        stamps = map(self.timestamp, map(messages.__getitem__, places.ravel().tolist()))
        return np.fromiter(stamps, np.int64, places.size).reshape(places.shape)


class _Keys(Sequence[bytes | None]):
    """Unless the entity is the key, few are looked at."""

    def __init__(self, messages: list[Any], key: Getter) -> None:
        self._messages, self._key = messages, key

    def __len__(self) -> int:
        return len(self._messages)

    def __iter__(self) -> Iterator[bytes | None]:
        return map(self._key, self._messages)

    def __getitem__(self, index: Any) -> Any:
        found = self._messages[index]
        return _Keys(found, self._key) if isinstance(index, slice) else self._key(found)
