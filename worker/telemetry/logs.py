"""Logs to standard error: one line for each event, as text or as JSON."""

import json
import logging
import threading
from dataclasses import dataclass, field
from datetime import UTC, datetime

from worker.config.schema import LogSettings

INCIDENT_LOGGER = "worker.incidents"  # Each of its lines is news, so none is held back.
_PERIOD_SECONDS = 60
_LINES_PER_PERIOD = 20
_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}


def configure(settings: LogSettings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter() if settings.format == "json" else _TextFormatter())
    handler.addFilter(_RateLimit())
    level = logging.getLevelNamesMapping()[settings.level.upper()]
    logging.basicConfig(level=max(level, logging.WARNING), handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("worker").setLevel(level)
    # kafka-python logs every retry as an error; the worker reports an outage itself.
    kafka = logging.getLogger("kafka")
    kafka.setLevel(logging.WARNING)  # Its debug lines hold whole requests, credentials included.
    kafka.propagate = level == logging.DEBUG
    kafka.addHandler(logging.NullHandler())


def printable(text: str) -> str:
    """Escapes whatever could forge a log line or drive a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _time(record: logging.LogRecord) -> str:
    stamp = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
    return stamp.replace("+00:00", "Z")


class _TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = f"{_time(record)} {record.levelname:<7} {record.getMessage()}"
        if suppressed := vars(record).get("suppressed"):
            line += f" (and {suppressed:,} like it since the last)"
        trace = self.formatException(record.exc_info).split("\n") if record.exc_info else []
        return "\n    ".join(map(printable, [line, *trace]))


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": _time(record),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        extra = {
            name: value for name, value in vars(record).items() if name not in _STANDARD_FIELDS
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line | extra, default=str)


@dataclass
class _Period:
    started: float
    suppressed: int
    shown: set[str] = field(default_factory=set)


class _RateLimit(logging.Filter):
    """Of warnings and errors, passes the same line once a minute, and a few from one statement."""

    def __init__(self) -> None:
        super().__init__()
        self._periods: dict[tuple[str, int], _Period] = {}
        self._lock = threading.Lock()

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING or record.name == INCIDENT_LOGGER:
            return True
        statement, message = (record.pathname, record.lineno), record.getMessage()
        with self._lock:
            period = self._periods.setdefault(statement, _Period(record.created, 0))
            if abs(record.created - period.started) >= _PERIOD_SECONDS:
                period = self._periods[statement] = _Period(record.created, period.suppressed)
            if message in period.shown or len(period.shown) >= _LINES_PER_PERIOD:
                period.suppressed += 1
                return False
            period.shown.add(message)
            if period.suppressed:
                record.suppressed, period.suppressed = period.suppressed, 0
            return True
