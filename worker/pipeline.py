"""Rows to verdicts to messages, for one partition or file. The worker and backtest share it."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from worker.config import Settings
from worker.detect import Detector
from worker.detect.verdicts import Verdicts
from worker.events import Alert, Incident, Messages
from worker.ingest import RowBuilder
from worker.ingest.types import Rows

TIMER = time.perf_counter


@dataclass(frozen=True)
class Scored:
    rows: Rows
    verdicts: Verdicts
    incidents: list[Incident]  # One for each of verdicts.transitions.
    alerts: Callable[[], list[Alert]]  # Built on demand: a replay or a summary needs none.


class Pipeline:
    def __init__(
        self,
        settings: Settings,
        topic: str,
        partition: int = 0,
        *,
        partitions: int = 1,
        label: str | None = None,
    ) -> None:
        self.settings = settings
        self._new_builder = partial(
            RowBuilder,
            settings.input,
            settings.schema_registry,
            settings.limits,
            partition=partition,
            partitions=partitions,
            label=label,
        )
        self.builder = self._new_builder()
        self.detector: Detector | None = None  # Until the builder knows the features.
        self.incidents = Messages(topic, partition)

    def fit(self, rows: Rows) -> None:
        """Fit once on these rows, and learn nothing after."""
        self._ensure_detector().fit(rows.values, rows.entities)

    def score(self, rows: Rows, *, detail: bool = False) -> Scored:
        """Score, then learn, a batch of at least one row from this pipeline's builder."""
        detector = self._ensure_detector()
        verdicts = detector.process(rows.values, rows.entities, rows.times, detail=detail)
        features = detector.features
        return Scored(
            rows,
            verdicts,
            [self.incidents.incident(features, rows, change) for change in verdicts.transitions],
            lambda: self.incidents.alerts(features, rows, verdicts),
        )

    def give_up_on(self, entity: str, now: str | None, offset: int) -> Incident:
        """Resolve an entity's open incident as no_data."""
        assert self.detector is not None
        change = self.detector.close_incident(entity)
        assert change is not None
        return self.incidents.resolve(self.detector.features, change, now, offset)

    def rewind(self) -> None:
        """Prepare to see old records again. Models stay; incidents and joins in progress go."""
        for entity in list(self.incidents.open):
            self.give_up_on(entity, None, 0)
        self.builder = self._new_builder()

    def _ensure_detector(self) -> Detector:
        assert self.builder.features is not None
        if self.detector is None or self.detector.features != self.builder.features:
            given = self.settings
            self.detector = Detector(
                self.builder.features, given.model, given.incidents, given.entities, timer=TIMER
            )
        return self.detector
