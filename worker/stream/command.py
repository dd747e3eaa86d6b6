"""The `run` command."""

import argparse
import logging
import os
import signal
import threading
from contextlib import closing

from worker.config import Settings, load_settings
from worker.errors import UserError

log = logging.getLogger(__name__)

_STOP_SECONDS = 8.5


def main(options: argparse.Namespace) -> None:
    stop = _stop_on_signals()
    settings = load_settings(options.config, options.overrides)
    _require_input(settings)
    # After the handlers, as these take a second to load.
    from worker.stream.loop import Worker
    from worker.telemetry import Metrics, logs

    logs.configure(settings.log)
    with closing(Metrics(settings)) as metrics:
        if url := metrics.serve():
            log.info("metrics at %s", url)
        Worker(settings, metrics).run(stop)
    log.info("stopped")


def _require_input(settings: Settings) -> None:
    hint = "`anomaly-worker check` suggests settings for a topic"
    if not settings.input.features:
        raise UserError(f"input.features is empty: name the fields to watch. {hint}")
    if "entity" not in settings.input.model_fields_set:
        raise UserError(
            'input.entity must be set: a path such as host, "@key" for the record\'s key, '
            f"or null for one model per partition. {hint}"
        )


def _stop_on_signals() -> threading.Event:
    stop = threading.Event()
    deadline = threading.Timer(_STOP_SECONDS, _abandon)
    deadline.daemon = True
    # Python runs a signal handler only between calls into a client, which may be blocked for
    # long. The wake-up pipe is written at once.
    read_end, write_end = os.pipe()
    os.set_blocking(write_end, False)
    signal.set_wakeup_fd(write_end)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: None)

    def await_signal() -> None:
        os.read(read_end, 1)
        stop.set()
        deadline.start()

    threading.Thread(target=await_signal, daemon=True).start()
    return stop


def _abandon() -> None:
    log.warning("stopping without a last checkpoint; the next start replays from the one before")
    os._exit(0)
