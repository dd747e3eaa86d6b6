"""The order in which output, state and offsets are written, with or without transactions."""

import uuid
from collections.abc import Collection, Iterable

from worker.config import Settings
from worker.state.format import Entry
from worker.stream.clients.interface import (
    Client,
    Committed,
    Member,
    Membership,
    Outgoing,
    Producer,
)
from worker.stream.partition import Partition
from worker.stream.start import OUR_METADATA
from worker.stream.topics import Topics

_BATCH_BYTES = 512 * 1024
_TRANSACTION_BYTES = 16 * 2**20


class Committer:
    def __init__(self, client: Client, member: Member, settings: Settings, topics: Topics) -> None:
        self._client = client
        self._member = member
        self._settings = settings
        self._topics = topics
        # Unique, so that workers never fence each other: the group's generation does the fencing.
        self._transactional_id = (
            f"{settings.kafka.group_id}-{uuid.uuid4()}"
            if settings.kafka.delivery == "exactly_once"
            else None
        )
        self._producer: Producer | None = None
        self._chunk_bytes = 0

    def prepare(self) -> Producer:
        if self._producer is None:
            limits = self._topics.message_bytes.values()
            batch_bytes = min(_BATCH_BYTES, min(limits) * 3 // 4)
            self._producer = self._client.producer(self._transactional_id, batch_bytes, max(limits))
        return self._producer

    def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            producer.close()

    def commit_offsets(self, partitions: Iterable[Partition]) -> None:
        """Enough where there is nothing to write. A failure costs nothing."""
        self._member.commit(_offsets(partitions))

    def commit(
        self, partitions: list[Partition], saving: Collection[Partition], membership: Membership
    ) -> None:
        """After a failure, memory may be ahead of Kafka: close this and restore the partitions.

        In a transaction, a crash at any step leaves nothing that a reader or a restore sees.
        Each step's comment says what a crash after it leaves without one.
        """
        producer = self.prepare()
        self._begin(producer)
        # 1. Chunks, and deletions of those replaced earlier. No progress refers to either.
        for partition in partitions:
            self._send_state(producer, partition, partition.store.garbage)
            if partition in saving:
                self._send_chunks(producer, partition)
        # 2. Alerts, incidents and dead letters. The next owner repeats them, with the same ids.
        for partition in partitions:
            producer.send(partition.outbox.messages)
        if not self._transactional_id:
            producer.flush()
        # 3. Progress, then the record of open incidents, which the next owner can rebuild.
        for partition in partitions:
            store = partition.store
            announcements = map(store.announcement, partition.outbox.incidents)
            entries = [store.progress(partition.published), *announcements]
            self._send_state(producer, partition, entries)
        producer.flush()
        # 4. Offsets. The broker refuses them from a worker that has lost its place in the group.
        if self._transactional_id:
            producer.add_offsets(self._settings.input.topic, _offsets(partitions), membership)
            producer.commit()
        else:
            self.commit_offsets(partitions)

    def _begin(self, producer: Producer) -> None:
        self._chunk_bytes = 0
        if self._transactional_id:
            producer.begin()

    def _send_chunks(self, producer: Producer, partition: Partition) -> None:
        for entry in partition.store.checkpoint(partition.position):
            self._chunk_bytes += self._send_state(producer, partition, [entry])
            # State of any size fits in memory and in the transaction timeout this way.
            if self._chunk_bytes >= _TRANSACTION_BYTES:
                producer.flush()
                if self._transactional_id:
                    producer.commit()
                self._begin(producer)

    def _send_state(self, producer: Producer, partition: Partition, entries: list[Entry]) -> int:
        topic = self._settings.state_topic
        producer.send([Outgoing(topic, key, value, partition.number) for key, value in entries])
        size = sum(len(key) + len(value or b"") for key, value in entries)
        partition.outbox.tally.state_bytes += size
        return size


def _offsets(partitions: Iterable[Partition]) -> dict[int, Committed]:
    return {each.number: Committed(each.published, OUR_METADATA) for each in partitions}
