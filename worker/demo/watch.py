"""Sees the worker as its users do: through its output topics and its metrics."""

from collections import defaultdict

import msgspec

from worker.demo.broker import PARTITIONS
from worker.events import Alert, Incident
from worker.stream.clients.interface import Client
from worker.telemetry import Metrics
from worker.telemetry.gauges import NAMESPACE

Readings = dict[str, dict[str, float]]  # Metric -> its label values, joined -> value.


class Tail:
    """Reads one output topic from its start."""

    def __init__(self, client: Client, topic: str, kind: type[Alert | Incident]) -> None:
        self._decoder = msgspec.json.Decoder(kind)
        self._reader = client.reader(topic)
        self.count = 0
        for partition in range(PARTITIONS):
            self._reader.start(partition, 0)

    def read(self) -> list[Alert | Incident]:
        batches = self._reader.poll(0.02, 1000)
        values = [value for _, records in batches for value in records.values if value]
        self.count += len(values)
        return list(map(self._decoder.decode, values))

    def close(self) -> None:
        self._reader.close()


def read_metrics(metrics: Metrics) -> Readings:
    readings: Readings = defaultdict(dict)
    for family in metrics.registry.collect():
        for sample in family.samples:
            name = sample.name.removeprefix(f"{NAMESPACE}_")
            readings[name][",".join(sample.labels.values())] = sample.value
    return readings
