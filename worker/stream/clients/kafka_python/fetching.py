"""Spares kafka-python's consumer from copying each record that it has decoded.

Its fetcher copies every record into a ConsumerRecord, which costs nearly as much as decoding it.
Here it gets to copy only the first of each batch. It still checks the batch, and leaves out
aborted ones; the other records come straight from its decoder, with the same attributes.
"""

from collections.abc import Iterator
from typing import Any

from kafka.consumer.fetcher import Fetcher
from kafka.record.default_records import DefaultRecordBatch


def skip_copies(consumer: Any) -> None:
    consumer._fetcher.PartitionRecords = _PartitionRecords


class _PartitionRecords(Fetcher.PartitionRecords):  # type: ignore[misc]
    next_fetch_offset: int

    def take(self, n: int | None = None) -> list[Any]:
        records: list[Any] = super().take(n)
        if records:
            self.next_fetch_offset = max(self.next_fetch_offset, records[-1].offset + 1)
        return records

    def _unpack_records(self, partition: Any, fetched: Any, *deserializers: Any) -> Iterator[Any]:
        batches = _Batches(fetched)
        for record in super()._unpack_records(partition, batches, *deserializers):
            yield record
            if isinstance(batches.current, DefaultRecordBatch):
                yield from batches.current  # It is its own iterator, so the fetcher finds it spent.


class _Batches:
    def __init__(self, fetched: Any) -> None:
        self._fetched = fetched
        self.current: Any = None

    def next_batch(self) -> Any:
        self.current = self._fetched.next_batch()
        return self.current
