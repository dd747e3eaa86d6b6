"""Settings that say how records become rows."""

from typing import Literal

from pydantic import Field, SecretStr

from worker.section import Section


class PivotSettings(Section):
    name: str
    value: str
    interval_seconds: float = Field(gt=0)


class InputSettings(Section):
    topic: str = "metrics"
    format: Literal["json", "influx", "avro"] = "json"
    start: Literal["earliest", "latest", "warm"] = "earliest"
    features: list[str] = []
    exclude: list[str] = []
    entity: str | None = None
    time: str | None = None
    counters: list[str] = []
    where: dict[str, str | int | float | bool | None] = {}
    pivot: PivotSettings | None = None


class RegistrySettings(Section):
    url: str | None = None
    username: str | None = None
    password: SecretStr | None = None


class LimitSettings(Section):
    message_bytes: int = Field(default=4 * 2**20, gt=0)
    nesting: int = Field(default=32, gt=0)
    features: int = Field(default=2000, gt=0)
    id_length: int = Field(default=256, gt=0)
