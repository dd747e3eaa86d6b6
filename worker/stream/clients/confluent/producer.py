"""Writing, with or without transactions."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from worker.errors import Unavailable
from worker.stream.clients.confluent.consumers import as_topic_partitions
from worker.stream.clients.confluent.errors import translate, translated
from worker.stream.clients.interface import (
    TIMEOUT_SECONDS,
    WRITE_SECONDS,
    Committed,
    Membership,
    Outgoing,
    TooLarge,
)


class ConfluentProducer:
    def __init__(self, config: dict[str, Any]) -> None:
        failures: list[Exception] = []

        def on_failure(error: KafkaError, message: Message) -> None:
            if not failures:
                failures.append(_write_error(error, str(message.topic())))

        self._failures = failures
        self._in_transaction = False
        reports = {"delivery.report.only.error": True, "on_delivery": on_failure}
        with translated("start a transactional producer (see kafka.delivery)"):
            self._producer = Producer(config | reports)
            if "transactional.id" in config:
                self._producer.init_transactions(WRITE_SECONDS)

    def send(self, messages: Iterable[Outgoing]) -> None:
        produce: Any = self._producer.produce
        for topic, key, value, partition, headers in messages:
            try:
                if headers:
                    produce(topic, value, key, headers=headers)
                else:
                    produce(topic, value, key, -1 if partition is None else partition)
            except KafkaException as exception:
                self.flush()  # An earlier failure may be the cause, and names it better.
                raise _write_error(exception.args[0], topic) from None

    def flush(self) -> None:
        with translated("write"):
            undelivered = self._producer.flush(WRITE_SECONDS)
        if self._failures:
            raise self._failures[0]
        if undelivered:
            raise Unavailable(f"the broker did not acknowledge {undelivered} messages in time")

    def begin(self) -> None:
        with translated("begin a transaction"):
            self._producer.begin_transaction()
        self._in_transaction = True

    def add_offsets(
        self, topic: str, offsets: Mapping[int, Committed], membership: Membership
    ) -> None:
        with translated("commit the group's offsets"):
            self._producer.send_offsets_to_transaction(
                as_topic_partitions(topic, offsets), membership.proof, TIMEOUT_SECONDS
            )

    def commit(self) -> None:
        with translated("commit a transaction"):
            self._producer.commit_transaction(TIMEOUT_SECONDS)
        self._in_transaction = False

    def close(self) -> None:
        with suppress(KafkaException):
            self._producer.purge(blocking=False)
            if self._in_transaction:
                self._producer.abort_transaction(1)
        del self._producer


def _write_error(error: KafkaError, topic: str) -> Exception:
    if error.code() == KafkaError.MSG_SIZE_TOO_LARGE:
        return TooLarge(topic)
    return translate(error, f"write to topic {topic}")
