"""From a decoded message to the documents inside it: batches, Kafka Connect and Debezium."""

from collections.abc import Collection, Iterable
from typing import Any

from worker.ingest.fates import Fate, Unreadable
from worker.ingest.types import Document
from worker.ingest.values import quoted, scaled_decimal

_CONNECT_KEYS = {"schema", "payload"}
_DECIMAL = "org.apache.kafka.connect.data.Decimal"
_ENVELOPE_FIELDS = ("payload", "after", "before", "source", "op", "ts_ms", "ts_us", "ts_ns")

Item = Document | Fate | Unreadable
Decimals = list[tuple[tuple[str, ...], Any]]  # The keys that lead to each, and its scale.


def may_be_envelope(keys: Collection[str]) -> bool:
    """Whether an object with some of these keys could be one that `Envelopes` opens."""
    is_change = "op" in keys and ("after" in keys or "before" in keys or "source" in keys)
    return is_change or ("schema" in keys and "payload" in keys)


class Envelopes:
    """Paths start inside an envelope. Those that name its own fields reach them too."""

    def __init__(self, paths: Iterable[str], snapshots: bool = False) -> None:
        routes = [path.split(".") for path in paths]
        self._routes = [route for route in routes if route[0] in _ENVELOPE_FIELDS]
        self._snapshots = snapshots
        self._schema: Any = None
        self._decimals: Decimals = []
        self.saw_change_events = False

    def open(self, message: Any) -> list[Item]:
        if type(message) is dict:
            if "op" not in message and "payload" not in message and len(message) > 1:
                return [message]
            if len(message) == 1 and _is_batch(message.get("metrics")):
                message = message["metrics"]
        if type(message) is list:
            return list(map(self._open_one, message))
        return [self._open_one(message)]

    def payload(self, message: Any) -> Any:
        """What Kafka Connect wrapped, with its decimals decoded; any other message as it is."""
        if type(message) is not dict or message.keys() != _CONNECT_KEYS:
            return message
        if message["schema"] is not self._schema:
            self._schema, self._decimals = message["schema"], _decimals(message["schema"], ())
        for keys, scale in self._decimals:
            _decode_in_place(message, ("payload", *keys), scale)
        return message["payload"]

    def _open_one(self, message: Any) -> Item:
        inner = self.payload(message)
        if inner is None:
            return Fate.TOMBSTONE
        if type(inner) is not dict:
            return Unreadable("not_an_object", f"expected an object, not {quoted(inner)}")
        row = inner
        if _is_change_event(inner):
            self.saw_change_events = True
            if type(inner.get("after")) is not dict:
                return Fate.DELETE
            if inner["op"] == "r" and not self._snapshots:
                return Fate.SNAPSHOT
            row = inner["after"]
        if row is message or not self._routes:
            return row
        return dict(filter(None, (_reach(route, message, inner) for route in self._routes))) | row


def _is_batch(metrics: Any) -> bool:
    return type(metrics) is list and (not metrics or dict in map(type, metrics))


def _is_change_event(message: Document) -> bool:
    if message.get("op") not in ("c", "u", "r", "d", "t", "m"):
        return False
    if type(message.get("after")) is dict or type(message.get("before")) is dict:
        return True
    # A truncation has no row at all.
    return message["op"] in "dtm" and type(message.get("source")) is dict


def _reach(route: list[str], message: Document, inner: Document) -> tuple[str, Any] | None:
    """The deepest field of the envelope on a route. No more of it, or * would match that too."""
    node: Any = message if route[0] in message else inner
    depth = 0
    while depth < len(route) and type(node) is dict and route[depth] in node:
        node = node[route[depth]]
        depth += 1
    return (".".join(route[:depth]), node) if depth else None


def _decimals(schema: Any, keys: tuple[str, ...]) -> Decimals:
    if type(schema) is not dict:
        return []
    if schema.get("name") == _DECIMAL and type(schema.get("parameters")) is dict:
        return [(keys, schema["parameters"].get("scale"))]
    fields = schema.get("fields")
    return [
        found
        for field in (fields if type(fields) is list else [])
        if type(field) is dict and type(field.get("field")) is str
        for found in _decimals(field, (*keys, field["field"]))
    ]


def _decode_in_place(node: Any, keys: tuple[str, ...], scale: Any) -> None:
    for key in keys[:-1]:
        node = node.get(key) if type(node) is dict else None
    if type(node) is dict and keys[-1] in node:
        node[keys[-1]] = scaled_decimal(node[keys[-1]], scale)
