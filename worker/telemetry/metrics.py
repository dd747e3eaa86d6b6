"""What the loop tells the outside: metrics, liveness and readiness."""

import platform
import time
from collections.abc import Callable, Sequence
from importlib.metadata import version

from prometheus_client import (
    CollectorRegistry,
    Gauge,
    Info,
    ProcessCollector,
    disable_created_metrics,
)

from worker.config import Settings
from worker.telemetry.counters import Counters
from worker.telemetry.gauges import NAMESPACE, Gauges
from worker.telemetry.server import Server, listen
from worker.telemetry.status import PartitionStatus, Tally

STALLED_SECONDS = 120  # Longer than any one turn of the loop may block.
_DEFAULT_PORTS = 100  # As many workers can share a host without choosing ports.


class Metrics:
    """Written by the loop's thread and read by the HTTP server's."""

    def __init__(self, settings: Settings, clock: Callable[[], float] = time.monotonic) -> None:
        self._settings = settings.metrics
        self._clock = clock
        # In an outage, librdkafka lets an offset commit wait for the whole session timeout.
        self._stalled_after = max(STALLED_SECONDS, settings.kafka.session_timeout_seconds + 60)
        self._last_turn = clock()
        self._connected = False
        self._server: Server | None = None
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        self._counters = Counters(self.registry)
        self._gauges = Gauges(settings.metrics)
        self.registry.register(self._gauges)
        self._last_commit = self._gauge(
            "last_commit_timestamp_seconds", "Time of the last commit; 0 before the first."
        )
        self._gauge("connected", "1 while Kafka answers.").set_function(lambda: self._connected)
        self._gauge("loop_age_seconds", "Time since the loop last turned.").set_function(self._age)
        ProcessCollector(namespace=NAMESPACE, registry=self.registry)
        Info("build", "What is running.", namespace=NAMESPACE, registry=self.registry).info(
            {
                "version": version("anomaly-worker"),
                "python": platform.python_version(),
                "client": settings.kafka.client,
                "delivery": settings.kafka.delivery,
                "group": settings.kafka.group_id,
                "topic": settings.input.topic,
            }
        )

    def serve(self) -> str | None:
        """Starts the HTTP server and returns the URL of the metrics, unless the port is null."""
        port = self._settings.port
        if port is None:
            return None
        # Something will scrape a port that the user wrote out, so no other will do.
        tries = 1 if "port" in self._settings.model_fields_set else _DEFAULT_PORTS
        checks = {"/healthz": self._why_unhealthy, "/readyz": self._why_unready}
        self._server = listen(self._settings.host, range(port, port + tries), self.registry, checks)
        return self._server.url

    def heartbeat(self) -> None:
        self._last_turn = self._clock()

    def set_connected(self, connected: bool) -> None:
        self._connected = connected

    def committed(self, tally: Tally) -> None:
        self._counters.add(tally)
        self._counters.commits.labels("ok").inc()
        self._last_commit.set_to_current_time()

    def spent_committing(self, seconds: float) -> None:
        self._counters.commit_seconds.inc(seconds)

    def commit_failed(self) -> None:
        self._counters.commits.labels("failed").inc()

    def show(self, partitions: Sequence[PartitionStatus], spread_entities: int) -> None:
        """Replaces all that was shown before. The caller must not change the statuses later."""
        self._gauges.show(partitions, spread_entities)

    def close(self) -> None:
        if self._server is not None:
            self._server.close()
            self._server = None

    def _gauge(self, name: str, documentation: str) -> Gauge:
        return Gauge(name, documentation, namespace=NAMESPACE, registry=self.registry)

    def _age(self) -> float:
        return self._clock() - self._last_turn

    def _why_unhealthy(self) -> str | None:
        age = self._age()
        return f"the loop has not turned for {age:.0f} s" if age > self._stalled_after else None

    def _why_unready(self) -> str | None:
        return self._why_unhealthy() if self._connected else "not connected to Kafka"
