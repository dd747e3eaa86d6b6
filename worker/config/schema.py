"""Every setting. The detector and the row builder declare their own sections."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, FilePath, SecretStr, field_validator, model_validator

from worker.detect.settings import EntitySettings, IncidentSettings, ModelSettings
from worker.ingest.settings import InputSettings, LimitSettings, RegistrySettings
from worker.section import Section


def _legal_topic(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name):
        raise ValueError(f"{name!r} is no topic name: use up to 249 letters, digits, '.', '_', '-'")
    return name


Topic = Annotated[str, AfterValidator(_legal_topic)]


class TlsSettings(Section):
    ca_file: FilePath | None = None
    certificate_file: FilePath | None = None
    key_file: FilePath | None = None
    key_password: SecretStr | None = None

    @model_validator(mode="after")
    def _key_with_certificate(self) -> Self:
        if (self.certificate_file is None) != (self.key_file is None):
            raise ValueError("certificate_file and key_file go together")
        return self


class SaslSettings(Section):
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]
    username: str
    password: SecretStr


class KafkaSettings(Section):
    bootstrap_servers: str = Field(default="localhost:9092", min_length=1)
    group_id: str = Field(default="anomaly-worker", min_length=1)
    client: Literal["kafka-python", "confluent"] = "kafka-python"
    delivery: Literal["exactly_once", "at_least_once"] = "exactly_once"
    session_timeout_seconds: float = Field(default=45, ge=1, le=300)
    tls: TlsSettings | None = None
    sasl: SaslSettings | None = None
    options: dict[str, Any] = Field(default={}, repr=False)

    @field_validator("bootstrap_servers", mode="before")
    @classmethod
    def _join_list(cls, servers: object) -> object:
        return ",".join(map(str, servers)) if isinstance(servers, list) else servers

    @field_validator("tls", mode="before")
    @classmethod
    def _switch(cls, tls: object) -> object:
        return ({} if tls else None) if isinstance(tls, bool) else tls

    @property
    def security_protocol(self) -> str:
        transport = "SSL" if self.tls else "PLAINTEXT"
        return f"SASL_{transport}" if self.sasl else transport


class OutputSettings(Section):
    alerts_topic: Topic | None = "anomaly.alerts"
    incidents_topic: Topic | None = "anomaly.incidents"
    dead_letter_topic: Topic | None = "anomaly.rejected"
    state_topic: Topic | None = None


class StateSettings(Section):
    input_ratio: float | None = Field(default=None, ge=0)
    max_age_seconds: float | None = Field(default=None, gt=0)


class MetricsSettings(Section):
    port: int | None = Field(default=9464, ge=0, le=65535)
    host: str = "0.0.0.0"
    max_incident_series: int = Field(default=500, ge=0)
    top_entities: int = Field(default=20, ge=0)


class LogSettings(Section):
    level: Literal["debug", "info", "warning", "error"] = "info"
    format: Literal["text", "json"] = "text"


class Settings(Section):
    kafka: KafkaSettings = KafkaSettings()
    input: InputSettings = InputSettings()
    schema_registry: RegistrySettings = RegistrySettings()
    output: OutputSettings = OutputSettings()
    model: ModelSettings = ModelSettings()
    incidents: IncidentSettings = IncidentSettings()
    entities: EntitySettings = EntitySettings()
    limits: LimitSettings = LimitSettings()
    state: StateSettings = StateSettings()
    metrics: MetricsSettings = MetricsSettings()
    log: LogSettings = LogSettings()

    @property
    def state_topic(self) -> str:
        derived = f"{self.kafka.group_id}.{self.input.topic}.state"
        return self.output.state_topic or re.sub(r"[^A-Za-z0-9._-]", "_", derived)

    @model_validator(mode="after")
    def _topics_apart(self) -> Self:
        _legal_topic(self.input.topic)
        output = self.output
        published = [output.alerts_topic, output.incidents_topic, output.dead_letter_topic]
        if self.input.topic in [*published, self.state_topic]:
            raise ValueError(f"input.topic {self.input.topic} is also an output topic")
        if self.state_topic in published:
            raise ValueError(f"output.state_topic {self.state_topic} must hold nothing but state")
        return self
