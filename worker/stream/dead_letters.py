"""A record that cannot be read, as a message for the dead-letter topic."""

from worker.events import Source
from worker.ingest.types import Rejection
from worker.stream.clients.interface import Outgoing

_BATCH_OVERHEAD = 200
_HEADER_OVERHEAD = 10
_REASON_BYTES = 400


def dead_letter(rejection: Rejection, source: Source, topic: str, max_bytes: int) -> Outgoing:
    ours = {
        "anomaly.code": rejection.code,
        "anomaly.reason": rejection.reason.encode(errors="replace")[:_REASON_BYTES].decode(
            errors="ignore"
        ),
        "anomaly.topic": source.topic,
        "anomaly.partition": source.partition,
        "anomaly.offset": source.offset,
    }
    key, value = rejection.key, rejection.value
    theirs = [(name, data or b"") for name, data in rejection.headers]
    size = len(key or b"") + len(value or b"")
    if size > _room(theirs + _encoded(ours), max_bytes):
        ours |= {"anomaly.truncated": "true", "anomaly.original_size": len(value or b"")}
        if _room(theirs + _encoded(ours), max_bytes) < max_bytes // 2:
            theirs = []
        room = _room(theirs + _encoded(ours), max_bytes)
        key = key and key[: room // 2]
        value = value and value[: room - len(key or b"")]
    return Outgoing(topic, key, value, None, theirs + _encoded(ours))


def _encoded(headers: dict[str, object]) -> list[tuple[str, bytes]]:
    return [(name, str(value).encode()) for name, value in headers.items()]


def _room(headers: list[tuple[str, bytes]], max_bytes: int) -> int:
    used = sum(len(name.encode()) + len(data) + _HEADER_OVERHEAD for name, data in headers)
    return max_bytes - _BATCH_OVERHEAD - used
