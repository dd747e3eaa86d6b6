"""From the bytes of one record to plain Python values."""

import re
from codecs import BOM_UTF8
from typing import Any

from line_protocol_parser import LineFormatError, parse_line
from pydantic_core import from_json

from worker.ingest.envelopes import Item
from worker.ingest.fates import Unreadable
from worker.ingest.paths import is_deeper

# A schema registry's frame: a 0 and a schema's id, or a 1 and its GUID.
FRAME_LENGTHS = {b"\x00": 5, b"\x01": 17}
_PAYLOAD = b'"payload":'
_MOST_TAGS = 1000  # The parser compares each with every other. A tag takes 4 bytes or more.
_SERIES_END = re.compile(rb"(?<!\\) ")


def unframed(value: bytes) -> bytes:
    return value[FRAME_LENGTHS.get(value[:1], 0) :]


def too_deep(limit: int) -> Unreadable:
    return Unreadable("too_deep", f"nested more than {limit} deep (limits.nesting)")


class JsonParser:
    """JSON, with the bare NaN and Infinity that many producers write."""

    def __init__(self, nesting: int) -> None:
        self._nesting = nesting
        self._head = b""
        self._schema: Any = None

    def parse(self, value: bytes) -> Any:
        if value[:1] != b"{":
            return self._parse(unframed(value).removeprefix(BOM_UTF8), value)
        if value.startswith(b'{"schema":'):
            return self._parse_with_schema(value)
        return self._parse(value, value)

    def _parse_with_schema(self, value: bytes) -> Any:
        """Kafka Connect repeats a schema several times the size of the data: parse it once."""
        try:
            if not (self._head and value.startswith(self._head)):
                head = value[: value.index(_PAYLOAD)]
                closed = self._parse(head + _PAYLOAD + b"0}", value)
                if list(closed) != ["schema", "payload"]:
                    return self._parse(value, value)
                self._schema, self._head = closed["schema"], head + _PAYLOAD
            rest: dict[str, Any] = self._parse(b'{"payload":' + value[len(self._head) :], value)
        except (ValueError, Unreadable):
            return self._parse(value, value)
        return {"schema": self._schema} | rest

    def _parse(self, text: bytes, whole: bytes) -> Any:
        try:
            message = from_json(text, cache_strings="keys")
        except ValueError as error:
            if "recursion limit" in str(error):
                raise too_deep(self._nesting) from None
            hint = "; if it is Avro, set input.format: avro" if whole[:1] in FRAME_LENGTHS else ""
            raise Unreadable("invalid_json", f"not JSON: {error}{hint}") from None
        may_be_deep = text.count(b"{") + text.count(b"[") > self._nesting
        if may_be_deep and is_deeper(message, self._nesting):
            raise too_deep(self._nesting)
        return message


def parse_influx(value: bytes) -> list[Item]:
    """InfluxDB line protocol, one or more lines."""
    value = value.removeprefix(BOM_UTF8).strip()
    if b"\n" not in value:
        return _point(value)
    lines = filter(None, map(bytes.strip, value.split(b"\n")))
    items = [item for line in lines for item in _point(line)]
    # A line break may also be part of a quoted field.
    if any(isinstance(item, Unreadable) for item in items) and not value.startswith(b"#"):
        whole = _point(value)
        if b'="' in value.partition(b"\n")[0] and not isinstance(whole[0], Unreadable):
            return whole
    return items


def _point(line: bytes) -> list[Item]:
    if len(line) > 4 * _MOST_TAGS and _SERIES_END.split(line, 1)[0].count(b",") > _MOST_TAGS:
        return [Unreadable("too_large", f"over {_MOST_TAGS} tags in one line")]
    try:
        point = parse_line(line.decode())  # Other bytes than UTF-8 in a string would crash it.
    except (LineFormatError, ValueError) as error:
        return [Unreadable("invalid_influx", f"not line protocol: {error}")]
    if point is None:  # A comment.
        return []
    point["name"], point["timestamp"] = point.pop("measurement"), point.pop("time")
    return [point]
