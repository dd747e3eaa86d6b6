import json
import logging

import pytest

from worker.config.schema import LogSettings
from worker.telemetry import logs

log = logging.getLogger("worker.test")


@pytest.fixture
def lines(capsys):
    """Returns what was logged. Logging is put back as it was afterwards."""
    loggers = [logging.getLogger(name) for name in ("", "worker", "kafka")]
    saved = [(logger.level, logger.handlers[:]) for logger in loggers]
    yield lambda: capsys.readouterr().err.splitlines()
    logging.captureWarnings(False)
    for logger, (level, handlers) in zip(loggers, saved, strict=True):
        logger.setLevel(level)
        logger.handlers = handlers
        logger.propagate = True


def test_a_name_cannot_forge_a_line_or_drive_the_terminal(lines):
    logs.configure(LogSettings())
    log.info("Entity %s", "pümpe\n\x1b[2J\x9b\u202e\ud800")
    [line] = lines()
    assert line.endswith(r"Z INFO    Entity pümpe\n\x1b[2J\x9b\u202e\ud800")


def test_json_keeps_text_extra_fields_and_the_exception_on_one_line(lines):
    logs.configure(LogSettings(format="json"))
    log.error("Entity %s", "a\nb", extra={"partition": 3}, exc_info=ValueError("bad"))
    [line] = map(json.loads, lines())
    assert line.pop("time").endswith("Z")
    assert line == {
        "level": "error",
        "logger": "worker.test",
        "message": "Entity a\nb",
        "partition": 3,
        "exception": "ValueError: bad",
    }


def test_a_repeated_error_shows_once_a_minute_with_a_count(lines):
    logs.configure(LogSettings())
    for second in range(61):
        fields = {"msg": "Down", "levelno": logging.ERROR, "levelname": "ERROR", "created": second}
        log.handle(logging.makeLogRecord(fields | {"name": log.name}))
    assert lines() == [
        "1970-01-01T00:00:00.000Z ERROR   Down",
        "1970-01-01T00:01:00.000Z ERROR   Down (and 59 like it since the last)",
    ]


def test_a_flood_of_similar_errors_hides_no_other_error(lines):
    logs.configure(LogSettings())
    for offset in range(1000):
        log.warning("Rejected offset %d", offset)
    log.warning("Something else")
    *flood, other = lines()
    assert len(flood) == 20
    assert other.endswith("Something else")


def test_every_incident_is_logged(lines):
    logs.configure(LogSettings())
    for number in range(100):
        logging.getLogger(logs.INCIDENT_LOGGER).warning("Incident on pump-%d", number % 3)
    assert len(lines()) == 100


@pytest.mark.parametrize(("level", "shown"), [("info", 0), ("debug", 1)])
def test_the_kafka_client_speaks_only_when_debugging_and_never_dumps_requests(lines, level, shown):
    logs.configure(LogSettings(level=level))
    logging.getLogger("kafka.net").error("Connection refused")
    logging.getLogger("kafka.net").debug("Sending credentials")
    assert len(lines()) == shown
