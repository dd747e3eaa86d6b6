"""Reading, in and outside the group."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from itertools import filterfalse, groupby
from typing import Any, cast

from confluent_kafka import Consumer, KafkaError, Message, TopicPartition

from worker.errors import Unavailable
from worker.stream.clients.confluent.errors import translate, translated
from worker.stream.clients.interface import TIMEOUT_SECONDS, Batches, Change, Committed, Membership
from worker.stream.clients.messages import MessageFields

log = logging.getLogger(__name__)

_GATHER_SECONDS = 0.02
_FIELDS = MessageFields(
    Message.offset, Message.key, Message.value, lambda m: m.timestamp()[1], Message.headers
)


class _Source:
    def __init__(self, topic: str, config: dict[str, Any]) -> None:
        self._topic = topic
        self._reading = f"read topic {topic}"
        self._consumer = Consumer(config)

    def poll(self, timeout: float, limit: int) -> Batches:
        with translated(self._reading):
            messages = self._consume(timeout, limit)
        if any(map(Message.error, messages)):
            for message in filter(Message.error, messages):
                self._on_error(cast(KafkaError, message.error()))
            messages = list(filterfalse(Message.error, messages))
        grouped: dict[Any, list[Message]] = defaultdict(list)
        for partition, run in groupby(messages, Message.partition):
            grouped[partition].extend(run)
        return [(partition, _FIELDS.records(group)) for partition, group in grouped.items()]

    def _consume(self, timeout: float, limit: int) -> list[Message]:
        """librdkafka would sit on a lone record for the whole timeout, to reach the limit."""
        if timeout <= _GATHER_SECONDS or limit == 1:
            return self._consumer.consume(limit, timeout)
        if not (first := self._consumer.consume(1, timeout)):
            return []
        rest = self._consumer.consume(limit - 1, _GATHER_SECONDS)
        # A rebalance between the two calls can make it fetch the first record again.
        return rest if any(_leads_to(later, first[0]) for later in rest) else first + rest

    def position(self, partition: int) -> int | None:
        with translated(self._reading):
            [found] = self._consumer.position([TopicPartition(self._topic, partition)])
        return found.offset if found.offset >= 0 else None

    def close(self) -> None:
        with translated("close the consumer"):
            self._consumer.close()

    def _on_error(self, error: KafkaError) -> None:
        raise translate(error, self._reading)


class ConfluentReader(_Source):
    def start(self, partition: int, offset: int) -> None:
        with translated(self._reading):
            self._consumer.incremental_assign([TopicPartition(self._topic, partition, offset)])

    def stop(self, partition: int) -> None:
        with translated(self._reading):
            self._consumer.incremental_unassign([TopicPartition(self._topic, partition)])


class ConfluentMember(_Source):
    def __init__(self, topic: str, config: dict[str, Any]) -> None:
        super().__init__(topic, config)
        self._changes: list[Change] = []
        self._consumer.subscribe([topic], on_assign=self._on_assign, on_revoke=self._on_revoke)

    def changes(self) -> list[Change]:
        changes, self._changes = self._changes, []
        return changes

    def pause(self, partition: int) -> None:
        with translated(self._reading):
            self._consumer.pause([TopicPartition(self._topic, partition)])

    def resume_at(self, partition: int, offset: int) -> None:
        with translated(self._reading):
            self._consumer.seek(TopicPartition(self._topic, partition, offset))
            self._consumer.resume([TopicPartition(self._topic, partition)])

    def membership(self) -> Membership | None:
        # In this order: an id that is still there afterwards was in the proof as well.
        proof = self._consumer.consumer_group_metadata()
        member_id = self._consumer.memberid()
        return Membership(member_id, proof) if member_id else None

    def committed(self, partition: int) -> Committed | None:
        with translated("fetch the group's offsets"):
            wanted = [TopicPartition(self._topic, partition)]
            [found] = self._consumer.committed(wanted, TIMEOUT_SECONDS)
        if found.error:
            raise translate(found.error, "fetch the group's offsets")
        return Committed(found.offset, found.metadata or "") if found.offset >= 0 else None

    def commit(self, offsets: Mapping[int, Committed]) -> None:
        with translated("commit the group's offsets"):
            wanted = as_topic_partitions(self._topic, offsets)
            results = self._consumer.commit(offsets=wanted, asynchronous=False)
        for result in results:
            if result.error:
                raise translate(result.error, "commit the group's offsets")

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        # A plain number, never fetched. librdkafka looks any other kind of offset up in the
        # background, and a look-up that ends after a seek overrides it, which skips records.
        for assigned in partitions:
            assigned.offset = 0
        consumer.incremental_assign(partitions)
        consumer.pause(partitions)
        self._changes += [Change("assigned", assigned.partition) for assigned in partitions]

    def _on_revoke(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        self._changes += [Change("revoked", revoked.partition) for revoked in partitions]

    def _on_error(self, error: KafkaError) -> None:
        problem = translate(error, self._reading)
        stopped = error.fatal() or error.code() in (
            KafkaError._FATAL,
            KafkaError._AUTO_OFFSET_RESET,
        )
        if stopped or not isinstance(problem, Unavailable):
            raise problem
        log.warning("%s", problem)  # librdkafka retries these by itself.


def as_topic_partitions(topic: str, offsets: Mapping[int, Committed]) -> list[TopicPartition]:
    return [TopicPartition(topic, partition, *at) for partition, at in offsets.items()]


def _leads_to(message: Message, target: Message) -> bool:
    """Whether reading on from this record gives the target."""
    if message.error() or target.error() or message.partition() != target.partition():
        return False
    return cast(int, message.offset()) <= cast(int, target.offset())
