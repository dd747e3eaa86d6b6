"""One stay in the consumer group: poll, restore, score, commit."""

import logging
import time
from contextlib import suppress
from dataclasses import replace

from worker.config import Settings
from worker.errors import Unavailable
from worker.ingest import SpreadWatch
from worker.stream.clients.interface import Batches, Client, TooLarge
from worker.stream.commit import Committer
from worker.stream.pace import Pace
from worker.stream.partition import Partition
from worker.stream.restore import Restorer
from worker.stream.topics import Topics
from worker.telemetry import Metrics
from worker.telemetry.status import PartitionStatus

log = logging.getLogger(__name__)

RETRY_SECONDS = 1.0
_TICK_SECONDS = 1.0


class Session:
    def __init__(
        self, client: Client, settings: Settings, topics: Topics, metrics: Metrics
    ) -> None:
        self._client = client
        self._settings = settings
        self._topics = topics
        self._metrics = metrics
        self._member = client.member(settings.input.topic)
        self._restorer = Restorer(client, self._member, settings, topics)
        self._committer = Committer(client, self._member, settings, topics)
        self._spread = SpreadWatch()
        self._pace = Pace()
        self._partitions: dict[int, Partition] = {}
        self._shown: dict[int, PartitionStatus] = {}
        self._next_tick = self._next_restore = 0.0

    def turn(self) -> None:
        """Raises Unavailable only if the consumer itself must be replaced."""
        restoring = bool(self._restorer.waiting) and time.monotonic() >= self._next_restore
        if restoring:
            self._restore()
        self._seek()
        timeout, limit = self._pace.next_poll(self._partitions.values())
        batches = self._member.poll(0 if restoring else timeout, limit)
        self._metrics.heartbeat()  # In an outage each step may wait out its timeout.
        self._apply_changes()
        self._consume(batches)
        if time.monotonic() >= self._next_tick:
            self._tick()
        if self._pace.commit_due(self._partitions.values()):
            self._metrics.heartbeat()
            self.commit()

    def commit(self, *, final: bool = False) -> None:
        membership = self._member.membership()
        if membership is None:
            return
        for partition in list(self._partitions.values()):
            if partition.member_id != membership.member_id:
                self._reload(partition.number)  # Another worker may have had it meanwhile.
        # Until its replay ends, a commit would overwrite the offset that an operator chose.
        owned = [each for each in self._partitions.values() if each.moved_to is None]
        saving = _to_save(owned, final)
        writing = any(p.outbox.messages or p.outbox.incidents or p.store.garbage for p in owned)
        active = [each for each in owned if each in saving or each.has_news]
        started = time.monotonic()
        try:
            if saving or writing:
                self._committer.commit(active, saving, membership)
            elif active:
                self._committer.commit_offsets(active)
        except Unavailable as error:
            self._on_failed_commit(error, wrote=bool(saving or writing))
        else:
            for partition in active:
                self._metrics.committed(partition.settle(saved=partition in saving))
        self._metrics.spent_committing(time.monotonic() - started)
        self._pace.committed()

    def close(self) -> None:
        self._metrics.show([replace(shown, restoring=True) for shown in self._shown.values()], 0)
        for part in (self._committer, self._restorer, self._member):
            with suppress(Unavailable):
                part.close()

    def _restore(self) -> None:
        try:
            self._committer.prepare()  # First, as it aborts a transaction left by a failed commit.
            if partition := self._restorer.step():
                self._partitions[partition.number] = partition
        except Unavailable as error:
            log.warning("cannot restore yet: %s", error)
            self._next_restore = time.monotonic() + RETRY_SECONDS

    def _seek(self) -> None:
        for partition in self._partitions.values():
            if partition.seek_after is not None and time.monotonic() >= partition.seek_after:
                self._member.resume_at(partition.number, partition.position)
                partition.seek_after = None

    def _apply_changes(self) -> None:
        for kind, number in self._member.changes():
            log.info("partition %d: %s", number, kind)
            # Uncommitted output goes too: the next owner computes it again.
            self._partitions.pop(number, None)
            self._shown.pop(number, None)
            self._spread.forget(number)
            self._restorer.drop(number)
            if kind == "assigned":
                self._restorer.add(number)

    def _consume(self, batches: Batches) -> None:
        self._pace.polled(sum(len(records) for _, records in batches))
        for number, records in batches:
            partition = self._partitions.get(number)
            if partition is None or partition.seek_after is not None:
                continue
            try:
                partition.consume(records, self._spread)
            except Unavailable as error:
                log.warning("partition %d waits: %s", number, error)
                self._member.pause(number)
                partition.seek_after = time.monotonic() + RETRY_SECONDS

    def _tick(self) -> None:
        asked_at = time.monotonic()
        try:
            ends = self._end_offsets()
        except Unavailable as error:
            log.warning("%s", error)
            self._metrics.set_connected(False)
            for partition in self._partitions.values():
                partition.silence.reset()
        else:
            self._metrics.set_connected(True)
            for number, partition in self._partitions.items():
                if partition.seek_after is None and partition.position < ends[number]:
                    partition.pass_over(self._member.position(number) or 0)
                partition.observe_end(ends[number], asked_at)
        self._show()
        self._next_tick = time.monotonic() + _TICK_SECONDS

    def _end_offsets(self) -> dict[int, int]:
        # A worker without partitions asks too, to know whether it is connected.
        partitions = list(self._partitions) or [0]
        return self._client.offsets(self._settings.input.topic, partitions, "committed_end")

    def _show(self) -> None:
        self._shown |= {number: each.status() for number, each in self._partitions.items()}
        for number in self._restorer.waiting:
            # Its incidents stay in view, so that an outage does not look like a recovery.
            before = self._shown.get(number, PartitionStatus(number, True, None, 0, {}, None))
            self._shown[number] = replace(before, restoring=True)
        self._metrics.show(list(self._shown.values()), self._spread.spread_entities)

    def _on_failed_commit(self, error: Unavailable, *, wrote: bool) -> None:
        log.warning("commit failed, nothing is lost: %s", error)
        self._metrics.commit_failed()
        if isinstance(error, TooLarge):
            self._topics.shrink(error.topic)
        if wrote:
            self._committer.close()
            for number in list(self._partitions):
                self._reload(number)

    def _reload(self, number: int) -> None:
        del self._partitions[number]
        self._member.pause(number)
        self._restorer.add(number)


def _to_save(partitions: list[Partition], final: bool) -> set[Partition]:
    forced = {p for p in partitions if p.schedule.forced or (final and p.schedule.unsaved)}
    due = [each for each in partitions if each.schedule.due(each.store.checkpoint_bytes)]
    # One at a time, so that alerts never wait for them all.
    return forced | set(sorted(due, key=lambda each: each.schedule.since)[:1])
