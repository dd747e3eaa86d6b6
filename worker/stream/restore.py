"""Loading the state of newly assigned partitions, a little in each turn of the loop."""

import logging
import time
from dataclasses import dataclass

from worker.config import Settings
from worker.errors import Unavailable, UnusableState
from worker.pipeline import Pipeline
from worker.state.format import Keys
from worker.state.store import Store, StoredRecords
from worker.stream.clients.interface import Client, Committed, Member, Reader
from worker.stream.partition import Partition
from worker.stream.start import OUR_METADATA, plan_start
from worker.stream.topics import Topics

log = logging.getLogger(__name__)

_STEP_SECONDS = 0.25


@dataclass
class _Loading:
    member_id: str
    stored: StoredRecords
    unread_end: int | None  # None once everything has been read.


class Restorer:
    def __init__(self, client: Client, member: Member, settings: Settings, topics: Topics) -> None:
        self._client = client
        self._member = member
        self._settings = settings
        self._topics = topics
        self._reader: Reader | None = None
        self.waiting: dict[int, _Loading | None] = {}  # None: not yet begun.

    def add(self, partition: int) -> None:
        self.drop(partition)
        self.waiting[partition] = None

    def drop(self, partition: int) -> None:
        loading = self.waiting.pop(partition, None)
        if loading and loading.unread_end is not None and self._reader:
            self._reader.stop(partition)
        if not self.waiting:
            self.close()

    def step(self) -> Partition | None:
        """The next partition that is ready, if any. After Unavailable, call it again."""
        membership = self._member.membership()
        if membership is None:
            return None
        unbegun = [
            partition
            for partition, loading in self.waiting.items()
            if loading is None or loading.member_id != membership.member_id
        ]
        try:
            if unbegun:
                self._begin(unbegun, membership.member_id)
            self._read()
        except Unavailable:
            self.waiting = dict.fromkeys(self.waiting)
            self.close()
            raise
        for partition, loading in self.waiting.items():
            if loading and loading.unread_end is None:
                ready = self._open(partition, loading)
                self.drop(partition)
                return ready
        return None

    def close(self) -> None:
        reader, self._reader = self._reader, None
        if reader:
            reader.close()

    def _begin(self, partitions: list[int], member_id: str) -> None:
        settings = self._settings
        self._topics.cover(max(partitions))
        firsts = self._client.offsets(settings.state_topic, partitions, "first")
        # Reading committed records up to the uncommitted end waits out the last owner's
        # transaction, which may yet commit.
        ends = self._client.offsets(settings.state_topic, partitions, "end")
        for partition in partitions:
            self.add(partition)
            stored = StoredRecords(Keys(settings.input.topic, settings.kafka.group_id))
            empty = ends[partition] <= firsts[partition]
            self.waiting[partition] = _Loading(
                member_id, stored, None if empty else ends[partition]
            )
            if not empty:
                self._reader = self._reader or self._client.reader(settings.state_topic)
                self._reader.start(partition, firsts[partition])

    def _read(self) -> None:
        deadline = time.monotonic() + _STEP_SECONDS
        loads = {partition: loading for partition, loading in self.waiting.items() if loading}
        while self._reader and all(loading.unread_end is not None for loading in loads.values()):
            for partition, records in self._reader.poll(0.02, 2000):
                loads[partition].stored.absorb(zip(records.keys, records.values, strict=True))
            for partition, loading in loads.items():
                if (self._reader.position(partition) or 0) >= (loading.unread_end or 0):
                    self._reader.stop(partition)
                    loading.unread_end = None
            if time.monotonic() > deadline:
                return

    def _open(self, partition: int, loading: _Loading) -> Partition:
        settings = self._settings
        topic = settings.input.topic
        committed = self._member.committed(partition)
        first = self._client.offsets(topic, [partition], "first")[partition]
        end = self._client.offsets(topic, [partition], "end")[partition]
        pipeline = Pipeline(settings, topic, partition, partitions=self._topics.partitions)
        try:
            store = Store(loading.stored, pipeline)
        except UnusableState as error:
            raise UnusableState(
                f"cannot use the state in topic {settings.state_topic}, partition {partition}: "
                f"{error}. Nothing was overwritten. Run the release that wrote it, or set "
                "output.state_topic to a new topic to learn afresh."
            ) from None
        # A partition added since the worker started has no history to skip.
        mode = settings.input.start if partition < self._topics.partitions_at_start else "earliest"
        start = plan_start(mode, store.restored, store.loaded.kept, committed, first, end)
        # The broker accepts this only from the owner, so the state just read was the newest.
        self._member.commit({partition: committed or Committed(start.published, OUR_METADATA)})
        for note in store.loaded.notes:
            log.warning("partition %d: settings changed: %s", partition, note)
        opened = Partition(partition, loading.member_id, pipeline, store, start, self._topics)
        if not first <= opened.position <= end:
            opened.restart_at(first)
        return opened
