"""Reading, in and outside the group."""

from collections.abc import Iterable, Mapping
from operator import attrgetter
from typing import Any

from kafka import ConsumerRebalanceListener, KafkaConsumer, OffsetAndMetadata, TopicPartition
from kafka.structs import MemberState

from worker.stream.clients.interface import TIMEOUT_SECONDS, Batches, Change, Committed, Membership
from worker.stream.clients.kafka_python.errors import bounded, translated
from worker.stream.clients.kafka_python.fetching import skip_copies
from worker.stream.clients.messages import MessageFields

_JOIN_MS = 60_000
_FIELDS = MessageFields(*map(attrgetter, ("offset", "key", "value", "timestamp", "headers")))


class _Source:
    def __init__(self, topic: str, config: dict[str, Any]) -> None:
        self._topic = topic
        self._reading = f"read topic {topic}"
        with translated(self._reading):
            self._consumer = KafkaConsumer(**config)
        skip_copies(self._consumer)

    def poll(self, timeout: float, limit: int) -> Batches:
        with translated(self._reading):
            polled = self._consumer.poll(timeout * 1000, limit)
        return [(key.partition, _FIELDS.records(got)) for key, got in polled.items()]

    def position(self, partition: int) -> int | None:
        with translated(self._reading):
            position: int | None = self._consumer.position(self._key(partition), timeout_ms=0)
        return position

    def close(self) -> None:
        bounded("close the consumer", lambda: self._consumer.close(False, 2000), 3)

    def _key(self, partition: int) -> Any:
        return TopicPartition(self._topic, partition)


class KafkaPythonReader(_Source):
    def start(self, partition: int, offset: int) -> None:
        self._consumer.assign([*self._consumer.assignment(), self._key(partition)])
        self._consumer.seek(self._key(partition), offset)

    def stop(self, partition: int) -> None:
        self._consumer.assign(list(self._consumer.assignment() - {self._key(partition)}))


class KafkaPythonMember(_Source):
    def __init__(self, topic: str, config: dict[str, Any]) -> None:
        super().__init__(topic, config)
        self._changes: list[Change] = []
        self._consumer.subscribe([topic], listener=_Listener(self._consumer, self._changes))
        # A join that finishes between two polls is thrown away and begun again, so with short
        # polls a group may never settle. There is no public way to let a poll wait for it.
        coordinator = self._consumer._coordinator
        join = coordinator.ensure_active_group
        coordinator.ensure_active_group = lambda timeout_ms=None: join(timeout_ms=_JOIN_MS)

    def changes(self) -> list[Change]:
        changes = self._changes.copy()
        self._changes.clear()
        return changes

    def pause(self, partition: int) -> None:
        with translated(self._reading):
            self._consumer.pause(self._key(partition))

    def resume_at(self, partition: int, offset: int) -> None:
        self._consumer.seek(self._key(partition), offset)
        self._consumer.resume(self._key(partition))

    def membership(self) -> Membership | None:
        # An evicted member has generation -1 and no id, and brokers accept such commits unchecked.
        proof = self._consumer.group_metadata()
        if proof.state != MemberState.STABLE or proof.generation_id < 0 or not proof.member_id:
            return None
        return Membership(proof.member_id, proof)

    def committed(self, partition: int) -> Committed | None:
        with translated("fetch the group's offsets"):
            found = self._consumer.committed(self._key(partition), True, TIMEOUT_SECONDS * 1000)
        return None if found is None else Committed(found.offset, found.metadata or "")

    def commit(self, offsets: Mapping[int, Committed]) -> None:
        with translated("commit the group's offsets"):
            self._consumer.commit(as_offsets(self._topic, offsets), TIMEOUT_SECONDS * 1000)


class _Listener(ConsumerRebalanceListener):  # type: ignore[misc]
    """Runs on the client's I/O thread, during a poll, so it only takes notes."""

    def __init__(self, consumer: Any, changes: list[Change]) -> None:
        self._consumer = consumer
        self._changes = changes

    def on_partitions_assigned(self, assigned: Iterable[Any]) -> None:
        for key in assigned:
            self._consumer.pause(key)
            self._consumer.seek(key, 0)  # Without a position, a poll raises even while paused.
            self._changes.append(Change("assigned", key.partition))

    def on_partitions_revoked(self, revoked: Iterable[Any]) -> None:
        self._changes += [Change("revoked", key.partition) for key in revoked]

    on_partitions_lost = on_partitions_revoked


def as_offsets(topic: str, offsets: Mapping[int, Committed]) -> dict[Any, Any]:
    return {TopicPartition(topic, p): OffsetAndMetadata(*at, -1) for p, at in offsets.items()}
