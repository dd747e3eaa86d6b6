"""Which entities have a place, and who gives way when there are too many.

A trained entity leaves only when idle. One that is still warming up holds a lease, which runs from
its latest row and grows with each. At the cap, a newcomer takes the place of the lease that ran
out first, or else is turned away. Leases differ in length, so that even when more entities take
turns than fit, some last until their next row.
"""

import heapq
import struct
import zlib
from collections.abc import Sequence

import numpy as np

from worker.detect import layout as at
from worker.detect.entity import Entity
from worker.detect.layout import Integers

SHORTEST_LEASE = 100  # Rows of the partition.
_BLANK = np.zeros(1, at.CELL)[0]


class Roster:
    def __init__(self, cap: int) -> None:
        self.cap = cap
        self.cells = np.zeros(4, at.CELL)
        self.slots: dict[str, int] = {}
        self.names: dict[int, str] = {}
        self.entities: dict[int, Entity] = {}  # Absent until an entity's second row.
        self.residents = 0
        self.departed: dict[str, None] = {}  # Evicted, but still in the saved state.
        self._free = list(range(len(self.cells)))[::-1]
        self._doubtful: list[int] = []  # Slots that may be without a resident.
        self._leases: list[tuple[int, str]] | None = None  # A heap; entries may be out of date.

    def look_up(self, names: Sequence[str]) -> Integers:
        """A slot for each name. A new one is only reserved, until `admit` or `tidy`."""
        try:
            return self._slots_of(names)
        except KeyError:
            for name in dict.fromkeys(names):
                if name not in self.slots:
                    self.reserve(name)
            return self._slots_of(names)

    def _slots_of(self, names: Sequence[str]) -> Integers:
        slots = np.empty(len(names), np.int64)
        # struct converts integers faster than numpy does.
        struct.pack_into(f"{len(names)}q", slots.data, 0, *map(self.slots.__getitem__, names))
        return slots

    def reserve(self, name: str) -> int:
        if not self._free:
            size = len(self.cells)
            self.cells = np.concatenate((self.cells, np.zeros(size, at.CELL)))
            self._free = list(range(size, 2 * size))[::-1]
        slot = self.slots[name] = self._free.pop()
        self.names[slot] = name
        self._doubtful.append(slot)
        return slot

    def admit(self, slot: int, row: int) -> None:
        cell = self.cells[slot]
        cell["resident"], cell["first_row"], cell["last_row"] = 1, row, row
        self.residents += 1
        if self._leases is not None:
            heapq.heappush(self._leases, (row, self.names[slot]))

    def evict(self, slot: int) -> None:
        if self.cells[slot]["dumped"]:
            self.departed[self.names[slot]] = None
        self.cells[slot] = _BLANK
        self.entities.pop(slot, None)
        self.residents -= 1
        self._doubtful.append(slot)

    def evict_expired(self, row: int) -> bool:
        """Free one place, if a lease has run out by this row of the partition."""
        if self._leases is None:
            warming = np.flatnonzero(self.cells["resident"] > self.cells["trained"])
            self._leases = sorted((0, self.names[slot]) for slot in warming.tolist())
        while self._leases and self._leases[0][0] < row:
            noted, name = heapq.heappop(self._leases)
            slot = self.slots[name]
            if self.cells[slot]["trained"]:
                continue
            end = self._lease_end(slot)
            if end == noted:
                self.evict(slot)
                return True
            heapq.heappush(self._leases, (end, name))
        return False

    def evict_idle(self, since: float) -> int:
        """Evict those last seen before this time, unless their incident is still open."""
        cells = self.cells
        idle = (cells["last_time"] < since).nonzero()[0]
        if not len(idle):
            return 0
        idle = idle[cells["resident"][idle] > cells["open"][idle]]
        for slot in idle.tolist():
            self.evict(slot)
            self._leases = None
        return len(idle)

    def tidy(self) -> None:
        """Release slots without a resident. Only between batches: rows refer to them."""
        for slot in self._doubtful:
            if slot in self.names and not self.cells[slot]["resident"]:
                del self.slots[self.names.pop(slot)]
                self._free.append(slot)
        self._doubtful.clear()

    def _lease_end(self, slot: int) -> int:
        cell = self.cells[slot]
        name = self.names[slot].encode(errors="surrogatepass")
        luck = zlib.crc32(name, int(cell["first_row"]) * 2654435761 % 2**32) / 2**32
        length = int(SHORTEST_LEASE + 1.5 * self.cap * luck)
        return int(cell["last_row"]) + length * int(cell["rows"]) ** 2
