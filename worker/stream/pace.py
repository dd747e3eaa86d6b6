"""How much to poll for, and when to commit: quickly when caught up, in bulk when behind."""

import time
from collections.abc import Collection

from worker.stream.partition import Partition

_POLL_RECORDS = 12_288  # Thousands for each partition, as every batch has a fixed cost.
# Each record may bring on a refit, which takes seconds for a wide model. Those get smaller polls,
# so that the loop keeps turning and the worker keeps its place in the group.
_POLL_MATRIX_CELLS = 16_000_000
_REFIT_OVERHEAD_FEATURES = 20
_FIRST_POLL_RECORDS = 256  # Until the number of features is known.
_BUSY_POLL_SECONDS = 0.02
_IDLE_POLL_SECONDS = 0.5
_JOINING_POLL_SECONDS = 0.25  # An assignment does not end a poll, as a record does.

_URGENT_COMMIT_SECONDS = 0.03  # With the poll that is under way, 50 ms.
_ROUTINE_COMMIT_SECONDS = 1.0
_FULL_POLL_RECORDS = 2560  # The client may not have fetched more, however far behind it is.
_BEHIND_SECONDS = 0.1  # A poll came back full this recently.
_MOST_WAITING_MESSAGES = 20_000
_MOST_WAITING_BYTES = 32 * 2**20


class Pace:
    def __init__(self) -> None:
        self._limit = _FIRST_POLL_RECORDS
        self._idle = True
        self._last_full_poll = self._last_commit = 0.0

    def next_poll(self, partitions: Collection[Partition]) -> tuple[float, int]:
        """A timeout, and the most records to take."""
        width = max((len(p.pipeline.builder.features or ()) for p in partitions), default=0)
        if width:
            refits = _POLL_MATRIX_CELLS // (width + _REFIT_OVERHEAD_FEATURES) ** 2
            self._limit = max(1, min(_POLL_RECORDS, refits))
        if not self._idle or any(each.outbox.messages for each in partitions):
            return _BUSY_POLL_SECONDS, self._limit
        return _IDLE_POLL_SECONDS if partitions else _JOINING_POLL_SECONDS, self._limit

    def polled(self, count: int) -> None:
        self._idle = count == 0
        if count >= min(self._limit, _FULL_POLL_RECORDS):
            self._last_full_poll = time.monotonic()

    def commit_due(self, partitions: Collection[Partition]) -> bool:
        now = time.monotonic()
        waiting = sum(len(each.outbox.messages) for each in partitions)
        urgent = waiting and now - self._last_full_poll > _BEHIND_SECONDS
        interval = _URGENT_COMMIT_SECONDS if urgent else _ROUTINE_COMMIT_SECONDS
        return (
            now - self._last_commit >= interval
            or waiting >= _MOST_WAITING_MESSAGES
            or sum(each.outbox.dead_letter_bytes for each in partitions) >= _MOST_WAITING_BYTES
        )

    def committed(self) -> None:
        self._last_commit = time.monotonic()
