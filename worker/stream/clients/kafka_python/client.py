"""Configuration and administration."""

import logging
import pkgutil
import ssl
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import ConfigResource, OffsetSpec
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor
from kafka.errors import (
    AuthorizationError,
    IncompatibleBrokerVersion,
    InvalidPartitionsError,
    KafkaError,
    TopicAlreadyExistsError,
    UnknownTopicOrPartitionError,
)

from worker.config import KafkaSettings
from worker.config.schema import TlsSettings
from worker.errors import UserError
from worker.stream.clients.interface import TIMEOUT_SECONDS, WRITE_SECONDS, Layout
from worker.stream.clients.kafka_python.consumers import KafkaPythonMember, KafkaPythonReader
from worker.stream.clients.kafka_python.errors import bounded
from worker.stream.clients.kafka_python.producer import KafkaPythonProducer
from worker.stream.clients.options import (
    redact,
    refuse_reserved,
    transaction_timeout_ms,
    unreachable,
)

_UNTOLD = (AuthorizationError, UnknownTopicOrPartitionError, IncompatibleBrokerVersion)


class KafkaPythonClient:
    def __init__(self, settings: KafkaSettings) -> None:
        refuse_reserved(settings)
        self._settings = settings
        self._options = _options(settings)
        self._ssl_context = settings.tls and _ssl_context(settings.tls)
        with _bootstrap_failures() as causes:
            try:
                self._admin = KafkaAdminClient(**self._config(KafkaAdminClient, {}))
            except (ValueError, TypeError) as error:
                raise UserError(f"bad kafka settings: {redact(str(error), settings)}") from None
            except KafkaError as error:
                cause = max(causes, key=lambda text: "Authentication" in text, default=str(error))
                raise unreachable(settings, cause) from None

    def topics(self) -> dict[str, Layout]:
        found = bounded("list topics", self._admin.describe_topics)
        return {
            topic["name"]: Layout(len(partitions), len(partitions[0]["replica_nodes"]))
            for topic in found
            if (partitions := topic["partitions"])
        }

    def create_topic(self, name: str, layout: Layout, config: Mapping[str, str]) -> None:
        sizes = {"num_partitions": layout.partitions, "replication_factor": layout.replicas}
        topic = {name: {**sizes, "configs": config}}
        create = _ignoring(TopicAlreadyExistsError, lambda: self._admin.create_topics(topic))
        bounded(f"create topic {name}", create)

    def add_partitions(self, name: str, total: int) -> None:
        add = _ignoring(
            InvalidPartitionsError, lambda: self._admin.create_partitions({name: total})
        )
        bounded(f"add partitions to topic {name}", add)

    def topic_config(self, name: str) -> dict[str, str]:
        wanted = [ConfigResource("TOPIC", name)]
        describe = _ignoring(
            _UNTOLD, lambda: self._admin.describe_configs(wanted, config_filter="all")["topic"]
        )
        found = bounded(f"describe topic {name}", describe) or {}
        return {key: entry["value"] for key, entry in found.get(name, {}).items()}

    def offsets(self, topic: str, partitions: Iterable[int], which: str) -> dict[int, int]:
        spec = OffsetSpec.EARLIEST if which == "first" else OffsetSpec.LATEST
        wanted = {TopicPartition(topic, partition): spec for partition in partitions}
        isolation = "read_committed" if which == "committed_end" else "read_uncommitted"
        found = bounded(
            f"get the offsets of topic {topic}",
            lambda: self._admin.list_partition_offsets(wanted, isolation, TIMEOUT_SECONDS * 1000),
        )
        return {key.partition: at.offset for key, at in found.items()}

    def member(self, topic: str) -> KafkaPythonMember:
        session_ms = int(self._settings.session_timeout_seconds * 1000)
        group = {
            "group_id": self._settings.group_id,
            "session_timeout_ms": session_ms,
            "heartbeat_interval_ms": min(1000, session_ms // 3),
            "partition_assignment_strategy": [CooperativeStickyAssignor],
        }
        return KafkaPythonMember(topic, self._consumer_config(group))

    def reader(self, topic: str) -> KafkaPythonReader:
        config = self._consumer_config({"fetch_max_wait_ms": 50})
        config.pop("group_instance_id", None)
        return KafkaPythonReader(topic, config)

    def producer(
        self, transactional_id: str | None, batch_bytes: int, message_bytes: int
    ) -> KafkaPythonProducer:
        config = {
            "transactional_id": transactional_id,
            "transaction_timeout_ms": transaction_timeout_ms(self._settings),
            "max_block_ms": WRITE_SECONDS * 1000,
            "batch_size": batch_bytes,
            "max_request_size": message_bytes,
            "linger_ms": 20,
            "retry_backoff_ms": 20,
        }
        return KafkaPythonProducer(self._config(KafkaProducer, config))

    def close(self) -> None:
        self._admin.close()

    def _consumer_config(self, defaults: dict[str, Any]) -> dict[str, Any]:
        reading = {
            "enable_auto_commit": False,
            "isolation_level": "read_committed",
            "auto_offset_reset": "none",
            "fetch_max_bytes": 16 * 2**20,
            "metrics_enabled": False,
        }
        return self._config(KafkaConsumer, reading | defaults)

    def _config(self, role: Any, defaults: dict[str, Any]) -> dict[str, Any]:
        settings = self._settings
        config = {
            "bootstrap_servers": [host.strip() for host in settings.bootstrap_servers.split(",")],
            "client_id": "anomaly-worker",
            "security_protocol": settings.security_protocol,
            "ssl_context": self._ssl_context,
            "bootstrap_timeout_ms": TIMEOUT_SECONDS * 1000,
            "metadata_max_age_ms": 15_000,  # How soon new partitions are noticed.
            "reconnect_backoff_max_ms": 2000,
            **defaults,
        }
        if sasl := settings.sasl:
            config["sasl_mechanism"] = sasl.mechanism
            config["sasl_plain_username"] = sasl.username
            config["sasl_plain_password"] = sasl.password.get_secret_value()
        return config | {k: v for k, v in self._options.items() if k in role.DEFAULT_CONFIG}


@contextmanager
def _bootstrap_failures() -> Iterator[list[str]]:
    """A failed bootstrap raises only a timeout. Its cause, such as a bad password, is logged."""
    causes: list[str] = []

    def keep_cause(record: logging.LogRecord) -> bool:
        if str(record.msg).startswith("Bootstrap connection to") and isinstance(record.args, tuple):
            causes.append(str(record.args[1]))
        return False

    logger = logging.getLogger("kafka.net.manager")
    logger.setLevel(logging.WARNING)
    logger.addFilter(keep_cause)
    try:
        yield causes
    finally:
        logger.removeFilter(keep_cause)
        logger.setLevel(logging.NOTSET)


def _options(settings: KafkaSettings) -> dict[str, Any]:
    known = [*KafkaConsumer.DEFAULT_CONFIG, *KafkaProducer.DEFAULT_CONFIG]
    options = dict(settings.options)
    for name in options:
        if name not in known:
            hint = "".join(f"; did you mean {n}?" for n in get_close_matches(name, known, n=1))
            raise UserError(f"kafka.options.{name} is unknown to kafka-python{hint}")
    # Two options take values that YAML cannot spell.
    if isinstance(options.get("api_version"), list):
        options["api_version"] = tuple(options["api_version"])
    if provider := options.get("sasl_oauth_token_provider"):
        try:
            options["sasl_oauth_token_provider"] = pkgutil.resolve_name(provider)()
        except (ImportError, AttributeError, ValueError) as error:
            raise UserError(f"kafka.options.sasl_oauth_token_provider: {error}") from None
    return options


def _ssl_context(tls: TlsSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=tls.ca_file)
        if tls.certificate_file:
            # Never None, for which OpenSSL would prompt on the terminal.
            password = tls.key_password.get_secret_value() if tls.key_password else ""
            context.load_cert_chain(tls.certificate_file, tls.key_file, password)
    except OSError as error:
        raise UserError(f"kafka.tls: not PEM files, or a wrong key_password: {error}") from None
    return context


def _ignoring(harmless: Any, call: Callable[[], Any]) -> Callable[[], Any]:
    def guarded() -> Any:
        try:
            return call()
        except harmless:
            return None

    return guarded
