"""Configuration and administration."""

from collections.abc import Iterable, Mapping
from concurrent.futures import Future
from typing import Any

from confluent_kafka import IsolationLevel, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, OffsetSpec, ResourceType
from confluent_kafka.cimpl import NewPartitions, NewTopic

from worker.config import KafkaSettings
from worker.errors import UserError
from worker.stream.clients.confluent.consumers import ConfluentMember, ConfluentReader
from worker.stream.clients.confluent.errors import translated
from worker.stream.clients.confluent.producer import ConfluentProducer
from worker.stream.clients.interface import TIMEOUT_SECONDS, WRITE_SECONDS, Layout
from worker.stream.clients.options import (
    redact,
    refuse_reserved,
    transaction_timeout_ms,
    unreachable,
)

_UNTOLD = (
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError._UNSUPPORTED_FEATURE,
)


class ConfluentClient:
    def __init__(self, settings: KafkaSettings) -> None:
        refuse_reserved(settings)
        self._settings = settings
        self._last_error = "no answer"
        try:
            self._admin = AdminClient(self._config({"error_cb": self._remember}))
        except (KafkaException, ValueError, TypeError) as error:
            cause = error.args[0].str() if isinstance(error, KafkaException) else str(error)
            raise UserError(f"bad kafka.options or kafka.tls: {redact(cause, settings)}") from None
        try:
            self._admin.list_topics(timeout=TIMEOUT_SECONDS)
        except KafkaException:
            self._admin.poll(0)
            raise unreachable(settings, self._last_error) from None

    def topics(self) -> dict[str, Layout]:
        with translated("list topics"):
            found = self._admin.list_topics(timeout=TIMEOUT_SECONDS).topics
        return {
            name: Layout(len(topic.partitions), len(topic.partitions[0].replicas))
            for name, topic in found.items()
            if 0 in topic.partitions
        }

    def create_topic(self, name: str, layout: Layout, config: Mapping[str, str]) -> None:
        topic = NewTopic(name, *layout, config=dict(config))
        request = self._admin.create_topics([topic], request_timeout=TIMEOUT_SECONDS)
        with translated(f"create topic {name}"):
            _await(request[name], KafkaError.TOPIC_ALREADY_EXISTS)

    def add_partitions(self, name: str, total: int) -> None:
        wanted = [NewPartitions(name, total)]
        request = self._admin.create_partitions(wanted, request_timeout=TIMEOUT_SECONDS)
        with translated(f"add partitions to topic {name}"):
            _await(request[name], KafkaError.INVALID_PARTITIONS)

    def topic_config(self, name: str) -> dict[str, str]:
        resource = ConfigResource(ResourceType.TOPIC, name)
        with translated(f"describe topic {name}"):
            cluster = self._admin.list_topics(timeout=TIMEOUT_SECONDS)
            if cluster.controller_id not in cluster.brokers:  # The embedded broker has none.
                return {}
            request = self._admin.describe_configs([resource], request_timeout=TIMEOUT_SECONDS)
            entries = _await(request[resource], *_UNTOLD) or {}
        return {key: entry.value for key, entry in entries.items()}

    def offsets(self, topic: str, partitions: Iterable[int], which: str) -> dict[int, int]:
        self._admin.poll(0)  # Unserved error events would pile up during an outage.
        spec = OffsetSpec.earliest() if which == "first" else OffsetSpec.latest()  # type: ignore[no-untyped-call]
        requests = self._admin.list_offsets(
            {TopicPartition(topic, partition): spec for partition in partitions},
            isolation_level=(
                IsolationLevel.READ_COMMITTED
                if which == "committed_end"
                else IsolationLevel.READ_UNCOMMITTED
            ),
            request_timeout=TIMEOUT_SECONDS,
        )
        with translated(f"get the offsets of topic {topic}"):
            return {key.partition: _await(request).offset for key, request in requests.items()}

    def member(self, topic: str) -> ConfluentMember:
        session_ms = int(self._settings.session_timeout_seconds * 1000)
        group = {
            "session.timeout.ms": session_ms,
            "heartbeat.interval.ms": min(1000, session_ms // 3),
            "partition.assignment.strategy": "cooperative-sticky",
        }
        return ConfluentMember(topic, self._consumer_config(group))

    def reader(self, topic: str) -> ConfluentReader:
        config = self._consumer_config({"fetch.wait.max.ms": 50})
        config.pop("group.instance.id", None)
        return ConfluentReader(topic, config)

    def producer(
        self, transactional_id: str | None, batch_bytes: int, message_bytes: int
    ) -> ConfluentProducer:
        config: dict[str, Any] = {
            "enable.idempotence": True,
            "partitioner": "murmur2_random",
            "batch.size": batch_bytes,
            "message.max.bytes": message_bytes,
            "queue.buffering.max.messages": 0,  # The worker bounds what it sends between flushes.
            "retry.backoff.ms": 10,
        }
        if transactional_id:
            config["transactional.id"] = transactional_id
            config["transaction.timeout.ms"] = transaction_timeout_ms(self._settings)
        return ConfluentProducer(self._config(config))

    def close(self) -> None:
        del self._admin

    def _consumer_config(self, defaults: dict[str, Any]) -> dict[str, Any]:
        return self._config(
            {
                "group.id": self._settings.group_id,
                "enable.auto.commit": False,
                "isolation.level": "read_committed",
                "auto.offset.reset": "error",
                # The default of 1 s starves a fast consumer each time its queue has filled.
                "fetch.queue.backoff.ms": 5,
                "queued.max.messages.kbytes": 16_384,
                "max.partition.fetch.bytes": 4 * 2**20,  # Long runs of one partition cost less.
                **defaults,
            }
        )

    def _config(self, defaults: dict[str, Any]) -> dict[str, Any]:
        settings = self._settings
        config = {
            "bootstrap.servers": settings.bootstrap_servers,
            "client.id": "anomaly-worker",
            "security.protocol": settings.security_protocol,
            "allow.auto.create.topics": False,
            "topic.metadata.refresh.interval.ms": 15_000,  # How soon new partitions are noticed.
            "reconnect.backoff.max.ms": 2000,
            "socket.nagle.disable": True,
            "log_level": 7 if "debug" in settings.options else 0,
            **defaults,
        }
        if tls := settings.tls:
            files = {"ca": tls.ca_file, "certificate": tls.certificate_file, "key": tls.key_file}
            config |= {f"ssl.{name}.location": str(path) for name, path in files.items() if path}
            if tls.key_password:
                config["ssl.key.password"] = tls.key_password.get_secret_value()
        if sasl := settings.sasl:
            config["sasl.mechanism"] = sasl.mechanism
            config["sasl.username"] = sasl.username
            config["sasl.password"] = sasl.password.get_secret_value()
        return config | settings.options

    def _remember(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._last_error = error.str()


def _await(request: Future[Any], *harmless: int) -> Any:
    try:
        return request.result(WRITE_SECONDS)
    except KafkaException as exception:
        if exception.args[0].code() not in harmless:
            raise
        return None
