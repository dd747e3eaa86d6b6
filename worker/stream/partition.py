"""One input partition that this worker owns."""

import logging
import time

import numpy as np

from worker.events import format_times
from worker.ingest import SpreadWatch
from worker.ingest.types import Records
from worker.pipeline import Pipeline
from worker.state.store import Store
from worker.stream.outbox import Outbox
from worker.stream.schedule import CheckpointSchedule
from worker.stream.silence import Silence
from worker.stream.start import Start
from worker.stream.topics import Topics
from worker.telemetry.logs import INCIDENT_LOGGER
from worker.telemetry.status import PartitionStatus, Tally

log = logging.getLogger(__name__)
incident_log = logging.getLogger(INCIDENT_LOGGER)


class Partition:
    """Replays input up to where output was last published, then scores it for real."""

    def __init__(
        self,
        number: int,
        member_id: str,
        pipeline: Pipeline,
        store: Store,
        start: Start,
        topics: Topics,
    ) -> None:
        settings = pipeline.settings
        self.number = number
        self.member_id = member_id
        self.pipeline = pipeline
        self.store = store
        self.outbox = Outbox(settings, topics, number)
        self.schedule = CheckpointSchedule(settings, topics, forced=not store.loaded.kept)
        self.silence = Silence(settings.incidents.no_data_seconds)
        self.position = start.position
        self.committed = start.published
        self.moved_to = start.moved_to
        self.replaying = True
        self.seek_after: float | None = 0.0  # Paused until this time; None once reading.
        self._last_timestamp = -1
        self._end: tuple[int, float] | None = None  # The end offset, and when it was asked for.
        self._finish_replay_if_due()

    @property
    def published(self) -> int:
        """The offset that the next commit stands for."""
        return self.committed if self.replaying else self.position

    @property
    def has_news(self) -> bool:
        outbox = self.outbox
        waiting = outbox.tally.records or outbox.incidents or self.store.garbage
        return bool(waiting) or self.published != self.committed

    def settle(self, *, saved: bool) -> Tally:
        """Call after a commit. Returns the work that it covered."""
        tally = self.outbox.tally
        for incident in self.outbox.incidents:
            blamed = ", ".join(feature.name for feature in incident.features[:3])
            outcome = incident.reason or "firing"
            incident_log.info(
                "incident %s on %s: %s (%s)", incident.id, incident.entity, outcome, blamed
            )
        self.committed = self.published
        self.store.committed(self.outbox.incidents)
        self.outbox.clear()
        if saved:
            self.schedule.reset()
        return tally

    def consume(self, records: Records, spread: SpreadWatch) -> None:
        """If this raises Unavailable, `position` is the first record still to be read."""
        if records.offsets[0] < self.position:  # A rebalance can make librdkafka fetch twice.
            records = records.between(
                int(records.offsets.searchsorted(self.position)), len(records)
            )
        if self.replaying:
            old = int(np.searchsorted(records.offsets, self.committed))
            if old:
                self._replay(records.between(0, old))
            records = records.between(old, len(records))
        if self.replaying and len(records):
            self.pass_over(self.committed)
        if self.seek_after is None and len(
            records
        ):  # The end of the replay may have led elsewhere.
            self._score(records, spread)

    def pass_over(self, offset: int) -> None:
        """There are no records between `position` and this offset."""
        self.position = max(self.position, offset)
        self._finish_replay_if_due()

    def restart_at(self, first: int) -> None:
        """The topic no longer has `position`. Models are kept."""
        if first > self.position:
            lost = max(0, first - self.published)
            self.outbox.tally.lost_offsets += lost
            log.error(
                "partition %d: gap: offsets %d to %d aged out of the topic, %d of them never "
                "scored; going on from the oldest record",
                *(self.number, self.position, first - 1, lost),
            )
            if self.replaying:
                # Their resolution was in the gap, and has been published.
                for entity in self.pipeline.incidents.open.keys() - self.store.announced.keys():
                    self.pipeline.give_up_on(entity, None, first)
        else:
            log.error(
                "partition %d ends before offset %d, so the topic was truncated or made anew; "
                "reading it from the start",
                *(self.number, self.position),
            )
            self._rewind()
            self.committed = first
        self._go_to(first)
        self._finish_replay_if_due()

    def observe_end(self, end: int, asked_at: float) -> None:
        """Resolve incidents of silent entities. Call about once a second."""
        seen, self._end = self._end, (end, asked_at)
        if self.replaying:
            return
        reached = [at for offset, at in filter(None, (seen, self._end)) if offset <= self.position]
        for entity in self.silence.silent(self.pipeline, asked_at, max(reached, default=None)):
            self.outbox.add_incident(self.pipeline.give_up_on(entity, _now(), self.position - 1))
            self.schedule.forced = True  # A replay could not take this decision again.

    def status(self) -> PartitionStatus:
        lag = None if self._end is None else max(0, self._end[0] - self.position)
        behind = lag != 0 and self._last_timestamp >= 0
        detector, top = self.pipeline.detector, self.pipeline.settings.metrics.top_entities
        return PartitionStatus(
            partition=self.number,
            restoring=self.replaying,
            lag=lag,
            delay_seconds=max(0, time.time() - self._last_timestamp / 1000) if behind else 0,
            open_incidents={
                entity: {feature.name: feature.share for feature in incident.features}
                for entity, incident in self.store.announced.items()
            },
            overview=detector.overview(top) if detector else None,
        )

    def _score(self, records: Records, spread: SpreadWatch) -> None:
        ingested = self.pipeline.builder.from_records(records)
        self.outbox.add_ingested(ingested)
        if len(ingested.rows):
            self.outbox.add_scored(self.pipeline.score(ingested.rows))
        for notice in [*ingested.notices, spread.observe(self.number, records, ingested)]:
            if notice:
                log.warning("partition %d: %s", self.number, notice)
        self._advance(records)

    def _replay(self, records: Records) -> None:
        rows = self.pipeline.builder.from_records(records).rows
        if len(rows):
            self.pipeline.score(rows)
        self.outbox.tally.records["replayed"] += len(records)
        self._advance(records)

    def _advance(self, records: Records) -> None:
        self.schedule.count(records)
        self._last_timestamp = int(records.timestamps[-1])
        self.pass_over(int(records.offsets[-1]) + 1)

    def _finish_replay_if_due(self) -> None:
        if not self.replaying or self.position < self.committed:
            return
        self.replaying = False
        self._reconcile_incidents()
        if (moved_to := self.moved_to) is not None:
            log.warning("partition %d: following the group's offset to %d", self.number, moved_to)
            if moved_to < self.position:
                self._rewind()
            self._go_to(moved_to)
            self.moved_to = None
        log.info("partition %d: scoring from offset %d", self.number, self.position)

    def _reconcile_incidents(self) -> None:
        """Make what readers were told agree with the detector.

        They differ only where the replay could not retrace the past: new settings, a gap,
        history read for the first time, or a commit without transactions that was cut short.
        """
        told = self.store.announced | {told.entity: told for told in self.outbox.incidents}
        told = {entity: incident for entity, incident in told.items() if incident.reason is None}
        actual = self.pipeline.incidents.open
        source = self.pipeline.incidents.source(max(0, self.position - 1))
        for entity, incident in told.items():
            if entity not in actual or actual[entity].id != incident.id:
                self.outbox.add_incident(incident.resolved("rebaselined", _now(), source))
                self.schedule.forced = True
        for entity, incident in actual.items():
            if entity not in told or told[entity].id != incident.id:
                self.outbox.add_incident(incident)
                self.schedule.forced = True

    def _rewind(self) -> None:
        self.pipeline.rewind()
        self._reconcile_incidents()

    def _go_to(self, offset: int) -> None:
        self.position = offset
        self.seek_after = 0.0
        self.schedule.forced = True  # A replay from the last checkpoint would not make this jump.


def _now() -> str | None:
    return format_times(np.array([time.time_ns() // 1000]))[0]
