"""A bounded numbering of the entities for which counters and the pivot remember something."""

from collections.abc import Sequence
from itertools import repeat

import msgspec
import numpy as np

from worker.ingest.types import Integers


class SavedRoster(msgspec.Struct):
    names: list[str]
    visits: list[int]
    last_seen: list[int]
    clock: int


class Roster:
    def __init__(self, capacity: int, regular_after: int) -> None:
        self._capacity = capacity
        self._regular_after = regular_after
        self._slots: dict[str, int] = {}
        self._visits = np.zeros(0, np.int64)
        self._last_seen = np.zeros(0, np.int64)
        self._clock = 0

    def __len__(self) -> int:
        return len(self._slots)

    def admit(self, entities: Sequence[str]) -> Integers:
        """The slot of each entity, up to the first for which there is no room."""
        slots = np.fromiter(map(self._slots.get, entities, repeat(-1)), np.int64, len(entities))
        for line in np.flatnonzero(slots < 0).tolist():
            if len(self) >= self._capacity and entities[line] not in self._slots:
                slots = slots[:line]
                break
            slots[line] = self._slots.setdefault(entities[line], len(self))
        if len(self) > len(self._visits):
            room = 0, 2 * len(self) - len(self._visits)
            self._visits = np.pad(self._visits, room)
            self._last_seen = np.pad(self._last_seen, room)
        np.add.at(self._visits, slots, 1)
        np.maximum.at(self._last_seen, slots, self._clock + np.arange(len(slots)))
        self._clock += len(slots)
        return slots

    def make_room(self) -> Integers:
        """Keeps half: regulars before one-off ids, recent before old. Gives their former slots."""
        is_regular = self._visits[: len(self)] >= self._regular_after
        ranking = np.lexsort((self._last_seen[: len(self)], is_regular))
        kept = np.sort(ranking[-(self._capacity // 2) :])
        names = list(self._slots)
        self._slots = {names[old]: slot for slot, old in enumerate(kept.tolist())}
        self._visits, self._last_seen = self._visits[kept], self._last_seen[kept]
        return kept

    def save(self) -> SavedRoster:
        visits, last_seen = self._visits[: len(self)], self._last_seen[: len(self)]
        return SavedRoster(list(self._slots), visits.tolist(), last_seen.tolist(), self._clock)

    def restore(self, saved: SavedRoster) -> None:
        self._slots = {name: slot for slot, name in enumerate(saved.names)}
        self._visits = np.array(saved.visits, np.int64)
        self._last_seen = np.array(saved.last_seen, np.int64)
        self._clock = saved.clock
