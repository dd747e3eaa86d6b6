"""Messages whose schemas are in a Confluent schema registry."""

import io
import json
import logging
import uuid
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import fastavro
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from worker.errors import Unavailable, UserError
from worker.ingest.avro_limits import check_schema
from worker.ingest.fates import Unreadable
from worker.ingest.formats import FRAME_LENGTHS, JsonParser
from worker.ingest.settings import RegistrySettings
from worker.ingest.types import Code

_SCHEMA_NOT_FOUND = 40403
_TIMEOUT_SECONDS = 5


class AvroParser:
    def __init__(self, settings: RegistrySettings, nesting: int) -> None:
        self._client = _client(settings)
        self._hosts = settings.hosts
        self._nesting = nesting
        self._readers: dict[bytes, Callable[[bytes], Any]] = {}
        self._unusable: dict[bytes, tuple[Code, str]] = {}

    def start_batch(self) -> None:
        """A schema that was missing may have been registered since."""
        self._unusable.clear()

    def parse(self, value: bytes, header: bytes | None = None) -> Any:
        """The schema's id is in the header if there is one, and else in front of the value."""
        frame = header or value[: FRAME_LENGTHS.get(value[:1], 0)]
        read = self._readers.get(frame) or self._reader(frame)
        return read(value if header else value[len(frame) :])

    def _reader(self, frame: bytes) -> Callable[[bytes], Any]:
        if len(frame) != FRAME_LENGTHS.get(frame[:1]):
            raise Unreadable("invalid_avro", "no schema id, in the value or its headers")
        if frame not in self._unusable:
            try:
                self._readers[frame] = self._compile(frame)
                return self._readers[frame]
            except Unreadable as problem:
                self._unusable[frame] = problem.code, str(problem)
        raise Unreadable(*self._unusable[frame])

    def _compile(self, frame: bytes) -> Callable[[bytes], Any]:
        if frame[0] == 0:
            schema = self._ask(self._client.get_schema, int.from_bytes(frame[1:]))
        else:
            schema = self._ask(self._client.get_schema_by_guid, str(uuid.UUID(bytes=frame[1:])))
        if schema.schema_type == "JSON":
            return JsonParser(self._nesting).parse
        if schema.schema_type not in (None, "AVRO"):
            raise Unreadable("unknown_schema", f"{schema.schema_type} schemas are not supported")
        named: dict[str, Any] = {}
        try:
            parsed = self._parse_schema(schema, named, set())
        except Unavailable:
            raise
        except Exception as error:  # fastavro's errors share no base.
            raise Unreadable("unknown_schema", f"its schema is not valid Avro: {error}") from None
        check_schema(parsed, named, self._nesting)
        return partial(_read, parsed)

    def _parse_schema(self, schema: Schema, named: dict[str, Any], done: set[Any]) -> Any:
        for reference in schema.references or []:
            version = reference.subject, reference.version
            if version not in done:
                done.add(version)
                self._parse_schema(
                    self._ask(self._client.get_version, *version).schema, named, done
                )
        return fastavro.parse_schema(json.loads(schema.schema_str or ""), named)

    def _ask(self, request: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return request(*arguments)
        except SchemaRegistryError as error:
            if error.error_code == _SCHEMA_NOT_FOUND:
                reason = f"the schema registry has no schema {arguments[0]}"
                raise Unreadable("unknown_schema", reason) from None
            cause = f"HTTP {error.http_status_code}"
            if error.http_status_code in (401, 403):
                cause += "; check schema_registry.username and password"
        except Exception as error:  # Whatever kept the answer away, the record is not at fault.
            # An error's own text may quote the address, and with it a password.
            cause = type(error).__name__
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                cause = "its certificate is not trusted; check schema_registry.ca_file"
        raise Unavailable(f"cannot use the schema registry at {self._hosts}: {cause}")


def _read(schema: Any, body: bytes) -> Any:
    stream = io.BytesIO(body)
    try:
        message = fastavro.schemaless_reader(stream, schema, None)
    except Exception as error:  # fastavro's errors share no base.
        reason = f"does not fit its Avro schema ({type(error).__name__})"
        raise Unreadable("invalid_avro", reason) from None
    if stream.tell() != len(body):
        raise Unreadable("invalid_avro", "longer than its Avro schema allows")
    return message


@cache  # The partitions of a worker share one client, and so its schemas.
def _client(settings: RegistrySettings) -> SchemaRegistryClient:
    if settings.url is None:
        raise UserError("input.format avro needs schema_registry.url")
    # These log every request's address, password and all.
    for name in ("httpx", "httpx2"):
        logging.getLogger(name).setLevel(logging.WARNING)
    password, key_password = settings.password, settings.key_password
    options = {
        "url": settings.url,
        "basic.auth.user.info": password and f"{settings.username}:{password.get_secret_value()}",
        "ssl.ca.location": settings.ca_file,
        "ssl.certificate.location": settings.certificate_file,
        "ssl.key.location": settings.key_file,
        "ssl.key.password": key_password and key_password.get_secret_value(),
    }
    given = {name: str(value) for name, value in options.items() if value}
    try:
        # The worker does the retrying, so that it keeps its place in the group meanwhile.
        return SchemaRegistryClient({**given, "timeout": _TIMEOUT_SECONDS, "max.retries": 0})
    except OSError as error:
        raise UserError(f"cannot load the TLS files of schema_registry: {error}") from None
