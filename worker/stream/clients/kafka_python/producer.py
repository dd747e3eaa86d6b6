"""Writing, with or without transactions."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from kafka import KafkaProducer
from kafka.errors import KafkaError, MessageSizeTooLargeError

from worker.errors import FatalError, Unavailable
from worker.stream.clients.interface import (
    WRITE_SECONDS,
    Committed,
    Membership,
    Outgoing,
    TooLarge,
)
from worker.stream.clients.kafka_python.consumers import as_offsets
from worker.stream.clients.kafka_python.errors import bounded, translate, translated


class KafkaPythonProducer:
    def __init__(self, config: dict[str, Any]) -> None:
        self._unchecked: list[tuple[str, Any]] = []
        self._in_transaction = False
        with translated("start a transactional producer (see kafka.delivery)"):
            self._producer = KafkaProducer(**config)
            if config["transactional_id"]:
                try:
                    self._producer.init_transactions()
                except KafkaError:
                    self.close()
                    raise

    def send(self, messages: Iterable[Outgoing]) -> None:
        for topic, key, value, partition, headers in messages:
            try:
                sent = self._producer.send(topic, value, key, headers, partition)
            except (KafkaError, ValueError) as error:  # ValueError: a partition it has yet to see.
                self._check_deliveries()
                raise _write_error(error, topic) from None
            self._unchecked.append((topic, sent))

    def flush(self) -> None:
        with translated("write"):
            self._producer.flush(WRITE_SECONDS)
        self._check_deliveries()
        if not all(sent.is_done for _, sent in self._unchecked):
            raise Unavailable("the broker did not acknowledge all messages in time")
        self._unchecked.clear()

    def begin(self) -> None:
        with translated("begin a transaction"):
            self._producer.begin_transaction()
        self._in_transaction = True

    def add_offsets(
        self, topic: str, offsets: Mapping[int, Committed], membership: Membership
    ) -> None:
        send = self._producer.send_offsets_to_transaction
        wanted = as_offsets(topic, offsets)
        bounded("commit the group's offsets", lambda: send(wanted, membership.proof))

    def commit(self) -> None:
        bounded("commit a transaction", self._producer.commit_transaction)
        self._in_transaction = False

    def close(self) -> None:
        if self._in_transaction:
            with suppress(Unavailable, FatalError):
                bounded("abort a transaction", self._producer.abort_transaction, 1)
        with suppress(KafkaError):
            self._producer.close(0)

    def _check_deliveries(self) -> None:
        # Neither flush nor commit_transaction reports a record that was not delivered.
        for topic, sent in self._unchecked:
            if sent.failed():
                raise _write_error(sent.exception, topic)


def _write_error(error: Exception, topic: str) -> Exception:
    if isinstance(error, MessageSizeTooLargeError):
        return TooLarge(topic)
    return translate(error, f"write to topic {topic}")
