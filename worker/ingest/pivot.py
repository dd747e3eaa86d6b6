"""Joins single values into one row for each entity and interval."""

import math
from collections.abc import Iterable

import msgspec

# An incomplete row waits until this many later intervals have begun. One is not enough: it may
# be a wrong clock, or have overtaken the rest of the row on the way.
_PATIENCE = 2
_MEMORY = 8  # Intervals for which a closed row is remembered, and an open one kept at most.
UNKEYED = 0


class Row(msgspec.Struct, array_like=True, gc=False):
    interval: int
    key: int  # A hash of the key that all its records had, or UNKEYED.
    values: dict[int, float]
    label: float = math.nan
    overtaken: int = 0
    age: int = 0


class Track(msgspec.Struct, array_like=True, gc=False):
    """One entity's rows."""

    entity: str
    open: dict[int, Row] = {}
    closed: list[int] = []
    features: set[int] = set()  # Those that it has ever sent.


# The record's position, the entity's slot and name, interval, key, feature, value and label.
Value = tuple[int, int, str, int, int, int, float, float]


class Joined(msgspec.Struct):
    rows: list[tuple[int, str, Row]] = []  # With the position of the record that closed each.
    unused: list[int] = []  # Values that came too late, or were not the first of their interval.
    fragments: int = 0


class Pivot:
    def __init__(self, width: int, is_width_certain: bool) -> None:
        self._width = width
        self._is_width_certain = is_width_certain
        self.tracks: dict[int, Track] = {}
        self.has_unkeyed_fragments = False

    def join(self, values: Iterable[Value], joined: Joined) -> None:
        tracks, width = self.tracks, self._width
        for index, (owner, slot, entity, interval, key, column, value, label) in enumerate(values):
            track = tracks.get(slot) or tracks.setdefault(slot, Track(entity))
            row = track.open.get(interval)
            if row is None and interval not in track.closed:
                row = self._begin(track, Row(interval, key, {}), owner, joined)
            if row is None or column in row.values:
                joined.unused.append(index)
                continue
            row.values[column] = value
            if key != row.key:
                row.key = UNKEYED
            if label == label and not label <= row.label:  # The highest that is not NaN.
                row.label = label
            if len(row.values) == width:
                self._release(track, owner, joined)

    def keep(self, slots: list[int], owner: int, joined: Joined) -> None:
        """Renumbers these entities from 0, and closes the rows of all others."""
        kept = {new: self.tracks.pop(old) for new, old in enumerate(slots) if old in self.tracks}
        for track in self.tracks.values():
            for interval in sorted(track.open):
                self._close(track, track.open[interval], owner, joined)
        self.tracks = kept

    def _begin(self, track: Track, row: Row, owner: int, joined: Joined) -> Row:
        if track.open:
            for other in track.open.values():
                other.age += 1
                other.overtaken += other.interval < row.interval
            self._release(track, owner, joined)
        track.open[row.interval] = row
        return row

    def _release(self, track: Track, owner: int, joined: Joined) -> None:
        """Closes the rows that are due. A complete one waits its turn, to keep rows in order."""
        is_blocked = False
        for interval in sorted(track.open):
            row = track.open[interval]
            is_next = not is_blocked and interval - 1 not in track.open
            is_overdue = row.overtaken >= _PATIENCE or row.age >= _MEMORY
            if is_overdue or (is_next and len(row.values) == self._width):
                self._close(track, row, owner, joined)
            else:
                is_blocked = is_blocked or self._is_row(track, row)

    def _close(self, track: Track, row: Row, owner: int, joined: Joined) -> None:
        del track.open[row.interval]
        track.closed = [*track.closed[1 - _MEMORY :], row.interval]
        # A row that a stream began in the middle of is judged by the rows after it.
        for each in (row, *track.open.values()):
            track.features.update(each.values)
        if self._is_row(track, row):
            joined.rows.append((owner, track.entity, row))
        else:
            joined.fragments += 1
            self.has_unkeyed_fragments |= row.key == UNKEYED

    def _is_row(self, track: Track, row: Row) -> bool:
        count = len(row.values)
        if row.key == UNKEYED:  # What is missing may be on another partition.
            return count == self._width and self._is_width_certain
        return count >= min(2, self._width) and 2 * count >= len(track.features)
