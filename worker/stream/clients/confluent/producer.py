"""Writing, with or without transactions."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from worker.errors import FatalError, Unavailable
from worker.stream.clients.confluent.consumers import as_topic_partitions
from worker.stream.clients.confluent.errors import translate, translated
from worker.stream.clients.deadline import within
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
        starting = "start a transactional producer (see kafka.delivery)"
        with translated(starting):
            self._producer = Producer(config | reports)
        if "transactional.id" in config:
            _bounded(starting, self._producer.init_transactions, WRITE_SECONDS)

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
        wanted = as_topic_partitions(topic, offsets)
        send = partial(self._producer.send_offsets_to_transaction, wanted, membership.proof)
        _bounded("commit the group's offsets", send, TIMEOUT_SECONDS)

    def commit(self) -> None:
        _bounded("commit a transaction", self._producer.commit_transaction, TIMEOUT_SECONDS)
        self._in_transaction = False

    def close(self) -> None:
        with suppress(KafkaException, Unavailable, FatalError):
            self._producer.purge(blocking=False)
            if self._in_transaction:
                _bounded("abort a transaction", self._producer.abort_transaction, 1)
        del self._producer


def _bounded(doing: str, call: Callable[[float], None], seconds: float) -> None:
    """If the broker stops in mid-call, librdkafka can wait far past the timeout it was given."""
    with translated(doing):
        within(seconds + 1, doing, lambda: call(seconds))


def _write_error(error: KafkaError, topic: str) -> Exception:
    if error.code() == KafkaError.MSG_SIZE_TOO_LARGE:
        return TooLarge(topic)
    return translate(error, f"write to topic {topic}")
