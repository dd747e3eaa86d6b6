"""Settings that say how records become rows."""

from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, FilePath, SecretStr, field_validator, model_validator

from worker.section import Section

KEY = "@key"


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else [] if value is None else value


FieldPath = Annotated[str, Field(min_length=1)]
FieldPaths = Annotated[list[FieldPath], BeforeValidator(_as_list)]
Scalar = str | int | float | bool | None


class PivotSettings(Section):
    # Without name and value, records are joined as they are: each holds some of the features.
    name: FieldPath | None = None
    value: FieldPaths = Field(default=[])  # Where the number is, or an object of numbers.
    labels: FieldPaths = Field(default=[])  # Their values extend the name of a series.
    interval_seconds: float = Field(ge=1e-6, le=1e9)

    @model_validator(mode="after")
    def _name_with_value(self) -> Self:
        if (self.name is None) != (not self.value):
            raise ValueError("name and value go together")
        if any("*" in path.removesuffix(".*") for path in self.value):
            raise ValueError("value takes paths, not patterns: [gauge.value, counter.value]")
        if self.labels and self.name is None:
            raise ValueError("labels need name and value")
        return self


class InputSettings(Section):
    topic: str = "metrics"
    format: Literal["json", "influx", "avro"] = "json"
    start: Literal["earliest", "latest", "warm"] = "earliest"
    features: FieldPaths = Field(default=[])
    exclude: FieldPaths = Field(default=[])
    entity: FieldPath | None = None
    time: FieldPath | None = None
    counters: FieldPaths = Field(default=[])
    where: dict[str, Scalar | list[Scalar]] = Field(default={})  # A list means any of its values.
    pivot: PivotSettings | None = None
    snapshots: bool = False  # Whether to score the old rows of a Debezium snapshot.


class RegistrySettings(Section):
    url: str | None = Field(default=None, repr=False)  # May hold a password. Commas part several.
    username: str | None = None
    password: SecretStr | None = None
    ca_file: FilePath | None = None
    certificate_file: FilePath | None = None  # For mutual TLS.
    key_file: FilePath | None = None
    key_password: SecretStr | None = None

    @field_validator("url")
    @classmethod
    def _web_addresses(cls, urls: str | None) -> str | None:
        if urls is not None and not all(map(_is_web_address, urls.split(","))):
            raise ValueError("expected http(s)://host:port, with any password percent-encoded")
        return urls

    @model_validator(mode="after")
    def _in_pairs(self) -> Self:
        if (self.username is None) != (self.password is None):
            raise ValueError("username and password go together")
        if self.username is not None and "@" in (self.url or ""):
            raise ValueError("give the password in url or beside it, not both")
        if (self.certificate_file is None) != (self.key_file is None):
            raise ValueError("certificate_file and key_file go together")
        return self

    @property
    def hosts(self) -> str:
        """The part of the address that is safe to show."""
        urls = (self.url or "").split(",")
        return ",".join(urlsplit(url.strip()).netloc.rpartition("@")[2] for url in urls)


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url.strip())
        is_whole = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    # An @ beyond the host means that a password was cut in two, and would be shown as the host.
    is_cut = url.count("@") != parts.netloc.count("@")
    return parts.scheme in ("http", "https") and is_whole and not is_cut


class LimitSettings(Section):
    message_bytes: int = Field(default=4 * 2**20, gt=0)
    nesting: int = Field(default=32, gt=0, le=128)
    batch_items: int = Field(default=20_000, gt=0)  # Documents in one record.
    features: int = Field(default=2000, gt=0)
    id_length: int = Field(default=256, gt=0)
    # For each partition: entities whose counters and partial pivot rows are remembered.
    tracked_entities: int = Field(default=50_000, ge=2)
    # For each partition: records held back while patterns find their features.
    discovery_bytes: int = Field(default=64 * 2**20, gt=0)
