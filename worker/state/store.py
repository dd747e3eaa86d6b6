"""One partition's state: what the state topic holds, and what to write to it next."""

import time
from collections.abc import Iterable, Iterator

import msgspec

from worker.errors import UnusableState
from worker.events import Incident
from worker.pipeline import Pipeline
from worker.state.chunks import Chunks
from worker.state.format import Entry, Keys, Progress, seal, unseal
from worker.state.snapshot import Snapshot


class StoredRecords:
    """The latest value of each key, as compaction would leave them."""

    def __init__(self, keys: Keys) -> None:
        self.keys = keys
        self.values: dict[bytes, bytes] = {}

    def absorb(self, entries: Iterable[tuple[bytes | None, bytes | None]]) -> None:
        for key, value in entries:
            if key is None or not key.startswith(self.keys.prefix):
                continue
            if value is None:
                self.values.pop(key, None)
            else:
                self.values[key] = value

    def by_kind(self) -> dict[bytes, dict[bytes, bytes]]:
        kinds: dict[bytes, dict[bytes, bytes]] = {b"chunk": {}, b"progress": {}, b"incident": {}}
        for key, value in self.values.items():
            if self.keys.kind(key) not in kinds:
                raise UnusableState("it holds a kind of record that this release does not know")
            kinds[self.keys.kind(key)][key] = value
        return kinds


class Store:
    def __init__(self, stored: StoredRecords, pipeline: Pipeline) -> None:
        """Loads the saved state, if there is any, into a new pipeline."""
        kinds = stored.by_kind()
        self._keys = stored.keys
        owners = [unseal(value, Progress) for value in kinds[b"progress"].values()]
        self.restored = max(owners, key=lambda progress: progress.epoch, default=None)
        before = self.restored or Progress((0, 0), 0, 0, 0, b"")
        self._progress = msgspec.structs.replace(
            before, epoch=(before.epoch[0] + 1, time.time_ns())
        )
        firing = [unseal(value, Incident) for value in kinds[b"incident"].values()]
        self.announced = {incident.entity: incident for incident in firing}

        self._chunks = Chunks(self._keys)
        self._chunks.adopt(before.manifest, kinds[b"chunk"])
        self._chunks.superseded += kinds[b"progress"]
        self._snapshot = Snapshot(pipeline)
        self.loaded = self._snapshot.load(
            self._chunks.names(), lambda name: self._chunks.read(name, kinds[b"chunk"])
        )
        self._uncommitted_checkpoint = False
        self.garbage: list[Entry] = []

    @property
    def checkpoint_bytes(self) -> int:
        return self._progress.written_bytes

    def checkpoint(self, offset: int) -> Iterator[Entry]:
        """Chunks for all that changed. They count for nothing until `progress` is written."""
        written = 0
        for key, value in self._chunks.write(self._snapshot.changes(self._chunks.names())):
            written += len(key) + len(value or b"")
            yield key, value
        self._progress = Progress(
            self._progress.epoch, offset, offset, written, self._chunks.manifest
        )
        self._uncommitted_checkpoint = True

    def progress(self, published: int) -> Entry:
        progress = msgspec.structs.replace(self._progress, published=published)
        return self._keys.progress(progress.epoch), seal(progress)

    def announcement(self, incident: Incident) -> Entry:
        firing = incident.status == "firing"
        return self._keys.incident(incident.entity), seal(incident) if firing else None

    def committed(self, incidents: Iterable[Incident]) -> None:
        """Call after the broker accepted a commit, which proves that this is the owner.

        Only then is it safe to delete what the checkpoint replaced: `garbage` goes with the next.
        """
        self.garbage = []
        if self._uncommitted_checkpoint:
            self.garbage = [(key, None) for key in self._chunks.superseded]
            self._chunks.superseded = []
            self._uncommitted_checkpoint = False
        for incident in incidents:
            if incident.status == "firing":
                self.announced[incident.entity] = incident
            else:
                self.announced.pop(incident.entity, None)
