"""The `demo` command: an embedded broker, a simulated fleet and the real worker, in one process."""

import argparse
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from itertools import takewhile

from rich.console import Console

from worker.config import Settings
from worker.demo import fleet
from worker.demo.broker import PARTITIONS, embedded_broker
from worker.demo.feed import HISTORY_TICKS, Feed
from worker.demo.precompile import precompile
from worker.demo.scorecard import score
from worker.demo.signals import interruption
from worker.demo.views import LiveView, PlainView, summary
from worker.demo.watch import Readings, Tail, read_metrics
from worker.errors import FatalError
from worker.events import Alert, Incident
from worker.stream.clients import connect
from worker.stream.loop import Worker
from worker.telemetry import Metrics, logs

_INPUT, _ALERTS, _INCIDENTS, _REJECTED, _STATE = _TOPICS = (
    "metrics",
    "anomaly.alerts",
    "anomaly.incidents",
    "anomaly.rejected",
    "anomaly.state",
)
_PATIENCE_SECONDS = 120
_SHORTEST_FAULT_TICKS = 10


def main(options: argparse.Namespace) -> None:
    # Until readings flow there is nothing to sum up, and no reason to wait for the compiler.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    console = Console()
    ticks = math.ceil(options.seconds * fleet.TICKS_PER_SECOND)
    with ExitStack() as stack:
        settings = _settings(stack.enter_context(embedded_broker(_TOPICS)))
        view = LiveView(console) if console.is_interactive else PlainView(console)
        stack.callback(view.close)
        logs.configure(settings.log)  # After the view, which moves stderr above the live screen.
        demo = _Demo(stack, settings, view, ticks)
        demo.warm_up()
        demo.play(interruption())
    card = score(demo.feed.injected, demo.incidents, demo.feed.tick_at)
    for line in summary(card, demo.feed.ticks, demo.alerts.count):
        view.say(line)


def _settings(address: str) -> Settings:
    return Settings.model_validate(
        {
            # The embedded broker has no real transactions.
            "kafka": {
                "bootstrap_servers": address,
                "client": "confluent",
                "delivery": "at_least_once",
            },
            "input": {"topic": _INPUT, "start": "warm", **fleet.INPUT},
            "output": {
                "alerts_topic": _ALERTS,
                "incidents_topic": _INCIDENTS,
                "dead_letter_topic": _REJECTED,
                "state_topic": _STATE,
            },
            "metrics": {"host": "127.0.0.1"},
            "log": {"level": "warning"},
        }
    )


@contextmanager
def _running(worker: Worker) -> Iterator[Future[None]]:
    stop = threading.Event()
    with ThreadPoolExecutor(1, "worker") as pool:
        outcome = pool.submit(worker.run, stop)
        try:
            yield outcome
        finally:
            stop.set()
    outcome.result()


class _Demo:
    def __init__(self, stack: ExitStack, settings: Settings, view: PlainView, ticks: int) -> None:
        self._view = view
        self._ticks = ticks
        self._metrics = stack.enter_context(closing(Metrics(settings)))
        view.say(f"Broker:  {settings.kafka.bootstrap_servers} ({_INPUT}, {_ALERTS}, {_INCIDENTS})")
        view.say(f"Metrics: {self._metrics.serve()}")

        client = stack.enter_context(closing(connect(settings.kafka)))
        faults = takewhile(
            lambda fault: fault.ticks.start + _SHORTEST_FAULT_TICKS <= ticks,
            fleet.faults(first=2, length=35, every=60),
        )
        self.feed = stack.enter_context(closing(Feed(client, _INPUT, faults)))
        self.feed.send_history()
        self._worker = stack.enter_context(_running(Worker(settings, self._metrics)))
        self.alerts = stack.enter_context(closing(Tail(client, _ALERTS, Alert)))
        self._incident_tail = stack.enter_context(closing(Tail(client, _INCIDENTS, Incident)))
        self.incidents: list[Incident] = []

    def warm_up(self) -> None:
        self._view.say(f"Learning {len(fleet.PUMPS)} pumps from {HISTORY_TICKS:,} readings each...")
        precompile()  # Meanwhile the worker joins its group.
        self._wait("learn the history", _is_scoring)

    def play(self, interrupted: threading.Event) -> None:
        while self.feed.ticks < self._ticks and not interrupted.is_set():
            for fault in self.feed.send_due(self._ticks):
                self._view.fault(fault)
            self._watch()
        self._wait("score the last readings", self._has_shown_everything)

    def _has_shown_everything(self, readings: Readings) -> bool:
        resolved = sum(readings["incidents_resolved_total"].values())
        return (
            readings["records_total"]["accepted"] >= self.feed.ticks * len(fleet.PUMPS)
            and self.alerts.count >= readings["alerts_total"][""]
            and len(self.incidents) >= readings["incidents_total"][""] + resolved
        )

    def _wait(self, what: str, done: Callable[[Readings], bool]) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not done(self._watch()):
            if time.monotonic() > deadline:
                raise FatalError(f"the worker did not {what} within {_PATIENCE_SECONDS} s")

    def _watch(self) -> Readings:
        """Shows what is new. Takes about one tick."""
        time.sleep(0.05)
        if self._worker.done():
            self._worker.result()
        for message in self.alerts.read() + self._incident_tail.read():
            self._view.message(message)
            if isinstance(message, Incident):
                self.incidents.append(message)
        readings = read_metrics(self._metrics)
        if ticks := self.feed.ticks:
            self._view.refresh((self._ticks - ticks) / fleet.TICKS_PER_SECOND, ticks - 1, readings)
        return readings


def _is_scoring(readings: Readings) -> bool:
    return len(readings["delay_seconds"]) == PARTITIONS
