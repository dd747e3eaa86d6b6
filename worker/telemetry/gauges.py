"""Gauges of partitions and entities. Made afresh at each scrape, so none outlives its subject."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from heapq import nlargest
from itertools import islice
from typing import Any

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from worker.config.schema import MetricsSettings
from worker.detect.verdicts import Overview
from worker.telemetry.status import PartitionStatus

NAMESPACE = "anomaly_worker"
_FEATURES_PER_ENTITY = 3


@dataclass(frozen=True)
class _Incident:
    partition: int
    shares: dict[str, float]


@dataclass(frozen=True)
class _Snapshot:
    partitions: Sequence[PartitionStatus] = ()
    spread_entities: int = 0
    listed: dict[str, _Incident] = field(default_factory=dict)  # Those with series of their own.


class Gauges(Collector):
    def __init__(self, settings: MetricsSettings) -> None:
        self._settings = settings
        self._snapshot = _Snapshot()

    def show(self, partitions: Sequence[PartitionStatus], spread_entities: int) -> None:
        # Where an entity is on several partitions, the one nearest the present speaks for it.
        incidents = {
            entity: _Incident(status.partition, shares)
            for status in sorted(partitions, key=lambda status: -status.delay_seconds)
            if not status.restoring
            for entity, shares in status.open_incidents.items()
        }
        # An incident keeps its series until it closes: losing it would resolve the page.
        kept = {
            entity: incidents[entity] for entity in self._snapshot.listed if entity in incidents
        }
        listed = dict(islice((kept | incidents).items(), self._settings.max_incident_series))
        self._snapshot = _Snapshot(tuple(partitions), spread_entities, listed)

    def collect(self) -> Iterator[Metric]:
        snapshot = self._snapshot
        overviews = [status.overview for status in snapshot.partitions if status.overview]
        yield from _partitions(snapshot.partitions)
        yield from _models(overviews, snapshot.spread_entities)
        yield from _incidents(snapshot.partitions, snapshot.listed)
        yield from _most_unusual(overviews, self._settings.top_entities)


def _partitions(partitions: Sequence[PartitionStatus]) -> Iterator[Metric]:
    yield _gauge(
        "partition_restoring",
        "For each partition held: 1 while its state is loading, then 0.",
        ["partition"],
        ((status.partition, status.restoring) for status in partitions),
    )
    known = [status for status in partitions if status.lag is not None]
    yield _gauge(
        "lag_records",
        "Records waiting to be read.",
        ["partition"],
        ((status.partition, status.lag) for status in known),
    )
    yield _gauge(
        "delay_seconds",
        "Age of the last record read, or 0 when caught up. Absent while restoring.",
        ["partition"],
        ((status.partition, status.delay_seconds) for status in known if not status.restoring),
    )


def _models(overviews: list[Overview], spread_entities: int) -> Iterator[Metric]:
    ready = sum(overview.ready for overview in overviews)
    warming = sum(overview.warming for overview in overviews)
    components = sum(overview.mean_components * overview.ready for overview in overviews)
    variance = sum(overview.mean_variance_kept * overview.ready for overview in overviews)
    yield _gauge("models", "Models, by state.", ["state"], [("warming", warming), ("ready", ready)])
    yield _single(
        "model_components", "Mean components of a ready model.", components / (ready or 1)
    )
    yield _single(
        "model_variance_kept_ratio",
        "Mean share of the variance that a ready model's components keep.",
        variance / (ready or 1),
    )
    yield _single(
        "entities_with_dead_features",
        "Entities that stopped reporting a feature.",
        sum(overview.with_dead_features for overview in overviews),
    )
    yield _single("spread_entities", "Entities seen on more than one partition.", spread_entities)


def _incidents(
    partitions: Sequence[PartitionStatus], listed: dict[str, _Incident]
) -> Iterator[Metric]:
    active = [status for status in partitions if not status.restoring]
    yield _gauge(
        "incident_open",
        "1 while the entity has an open incident.",
        ["entity"],
        ((entity, 1) for entity in listed),
    )
    yield _gauge(
        "incident_info",
        "The partition of an entity with an open incident.",
        ["entity", "partition"],
        ((entity, incident.partition, 1) for entity, incident in listed.items()),
    )
    yield _gauge(
        "incident_blame_ratio",
        "A main feature's share of the blame for an open incident.",
        ["entity", "feature"],
        _main_features((entity, incident.shares) for entity, incident in listed.items()),
    )
    yield _gauge(
        "open_incidents",
        "Open incidents, with or without series of their own.",
        ["partition"],
        ((status.partition, len(status.open_incidents)) for status in active),
    )
    yield _gauge(
        "unlisted_incidents",
        "Open incidents past metrics.max_incident_series, which have no series of their own.",
        ["partition"],
        ((status.partition, len(status.open_incidents.keys() - listed)) for status in active),
    )


def _most_unusual(overviews: list[Overview], count: int) -> Iterator[Metric]:
    views = [view for overview in overviews for view in overview.most_unusual]
    top = nlargest(count, views, key=lambda view: view.evidence)
    yield _gauge(
        "entity_evidence_ratio",
        "Latest evidence of the most unusual entities. Above 1 is unusual.",
        ["entity"],
        ((view.entity, view.evidence) for view in top),
    )
    yield _gauge(
        "entity_error_ratio",
        "Latest error of the most unusual entities, over its threshold.",
        ["entity"],
        ((view.entity, view.error_ratio) for view in top),
    )
    yield _gauge(
        "entity_blame_ratio",
        "A main feature's share of the evidence, for the most unusual entities.",
        ["entity", "feature"],
        _main_features((view.entity, view.blame) for view in top),
    )


def _main_features(
    blamed: Iterable[tuple[str, dict[str, float]]],
) -> Iterator[tuple[str, str, float]]:
    for entity, shares in blamed:
        for feature in nlargest(_FEATURES_PER_ENTITY, shares, key=shares.__getitem__):
            yield entity, feature, shares[feature]


def _single(name: str, documentation: str, value: float) -> Metric:
    return _gauge(name, documentation, [], [[value]])


def _gauge(
    name: str, documentation: str, labels: list[str], rows: Iterable[Sequence[Any]]
) -> Metric:
    """Each row is label values, then the number. The first row with those labels wins."""
    series: dict[tuple[str, ...], float] = {}
    for *texts, value in rows:
        # A lone surrogate, which JSON allows in a name, would fail the whole scrape.
        key = tuple(str(text).encode(errors="backslashreplace").decode() for text in texts)
        series.setdefault(key, float(value))
    family = GaugeMetricFamily(f"{NAMESPACE}_{name}", documentation, labels=labels)
    for key, value in series.items():
        family.add_metric(key, value)
    return family
