"""From samples to rows, through the steps that remember: counters and the pivot."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec
import numpy as np
from xxhash import xxh32_intdigest

from worker.ingest.fates import Fate, Fates
from worker.ingest.paths import Patterns
from worker.ingest.pivot import UNKEYED, Joined, Pivot, Track
from worker.ingest.roster import Roster, SavedRoster
from worker.ingest.samples import Samples
from worker.ingest.selection import Selection
from worker.ingest.times import EARLIEST
from worker.ingest.types import Integers, Rows

if TYPE_CHECKING:
    from worker.ingest.counters import Counters

_TOGETHER = 1  # In place of a key's hash, where all of an entity's records are known to be here.
_STEP = 8192


class SavedAssembly(msgspec.Struct):
    roster: SavedRoster
    counters: bytes
    tracks: dict[int, Track]
    last_offset: int
    parts_given: int


class Assembly:
    def __init__(self, selection: Selection, features: Sequence[str], capacity: int) -> None:
        settings = selection.settings
        self._width = len(features)
        self._has_labels = selection.label is not None
        self._pivot = Pivot(self._width, not selection.is_open) if settings.pivot else None
        self._interval = round(settings.pivot.interval_seconds * 1e6) if settings.pivot else 1
        self._roster = Roster(capacity, self._width + 1 if settings.pivot else 2)
        self._counters: Counters | None = None
        is_counter = list(map(Patterns(settings.counters).__contains__, features))
        if any(is_counter):
            from worker.ingest import counters  # numba is slow to import.

            self._counters = counters.Counters(is_counter, settings.time is None)
        self._last_offset, self._parts_given = -1, 0
        self.has_evicted = False
        self.repeated: int | None = None  # A feature of which the pivot has left a value out.

    @property
    def has_unkeyed_fragments(self) -> bool:
        return self._pivot is not None and self._pivot.has_unkeyed_fragments

    def rows(self, samples: Samples, fates: Fates, keys_matter: bool) -> tuple[Rows, int]:
        """Also gives the number of fragments dropped."""
        joined = Joined()
        start = 0
        while (self._counters or self._pivot) and start < len(samples):
            slots = self._roster.admit(samples.entities[start : start + _STEP])
            part = samples.take(slice(start, start + len(slots)))
            if self._counters and len(part):
                values = part.values.reshape(len(part), -1)
                self._counters.to_rates(slots, part.times[:], part.columns, values)
            if self._pivot:
                self._join(self._pivot, part, slots, fates, keys_matter, joined)
            start += len(slots)
            if len(slots) < _STEP and start < len(samples):
                self._make_room(int(samples.owners[start]), joined)
        if self._pivot:
            samples = self._as_samples(joined)
        else:
            fates.mark(samples.owners, Fate.ACCEPTED)
        rows = self._numbered(samples, fates.records.offsets[samples.owners])
        return rows, joined.fragments

    def finish(self, last_offset: int) -> tuple[Rows, int]:
        joined = Joined()
        if self._pivot:
            self._pivot.keep([], 0, joined)
        samples = self._as_samples(joined)
        return self._numbered(samples, np.full(len(samples), last_offset)), joined.fragments

    def _make_room(self, owner: int, joined: Joined) -> None:
        self.has_evicted = True
        kept = self._roster.make_room()
        if self._counters:
            self._counters.keep(kept)
        if self._pivot:
            self._pivot.keep(kept.tolist(), owner, joined)

    def _join(
        self,
        pivot: Pivot,
        samples: Samples,
        slots: Integers,
        fates: Fates,
        keys_matter: bool,
        joined: Joined,
    ) -> None:
        owners = samples.owners.tolist()
        keys = [_TOGETHER] * len(owners)
        if keys_matter:
            written = list(map(fates.records.keys.__getitem__, owners))
            hashes = {key: xxh32_intdigest(key) + 2 if key else UNKEYED for key in set(written)}
            keys = list(map(hashes.__getitem__, written))
        intervals = (samples.times[:] // self._interval).tolist()
        rest = samples.columns.tolist(), samples.values.tolist(), samples.labels.tolist()
        joined.unused = []
        values = zip(owners, slots.tolist(), samples.entities, intervals, keys, *rest, strict=True)
        pivot.join(values, joined)
        fates.mark(samples.owners, Fate.LATE)
        fates.mark(np.delete(samples.owners, joined.unused), Fate.ACCEPTED)
        if joined.unused:
            self.repeated = int(samples.columns[joined.unused[0]])

    def _as_samples(self, joined: Joined) -> Samples:
        rows = [row for _, _, row in joined.rows]
        values = np.full((len(rows), self._width), np.nan)
        lines = np.repeat(np.arange(len(rows)), np.array([len(row.values) for row in rows], int))
        columns = [column for row in rows for column in row.values]
        values[lines, columns] = [value for row in rows for value in row.values.values()]
        owners = np.array([owner for owner, _, _ in joined.rows], np.int64)
        times = np.array([row.interval for row in rows], np.int64) * self._interval
        labels = np.array([row.label for row in rows])
        entities = [entity for _, entity, _ in joined.rows]
        return Samples(owners, entities, np.maximum(times, EARLIEST), labels, values, owners)

    def _numbered(self, samples: Samples, offsets: Integers) -> Rows:
        parts = np.zeros(len(offsets), np.int64)
        if (offsets[1:] == offsets[:-1]).any():
            parts = np.arange(len(offsets)) - np.searchsorted(offsets, offsets)
        if len(offsets):
            if offsets[0] == self._last_offset:
                parts[offsets == self._last_offset] += self._parts_given
            self._last_offset, self._parts_given = int(offsets[-1]), int(parts[-1]) + 1
        labels = samples.labels if self._has_labels else None
        return Rows(samples.values, samples.entities, samples.times, offsets, parts, labels)

    def save(self) -> SavedAssembly:
        counters = self._counters.save(len(self._roster)) if self._counters else b""
        tracks = self._pivot.tracks if self._pivot else {}
        roster = self._roster.save()
        return SavedAssembly(roster, counters, tracks, self._last_offset, self._parts_given)

    def restore(self, saved: SavedAssembly) -> None:
        self._roster.restore(saved.roster)
        if self._counters:
            self._counters.restore(saved.counters)
        if self._pivot:
            self._pivot.tracks = saved.tracks
        self._last_offset, self._parts_given = saved.last_offset, saved.parts_given
