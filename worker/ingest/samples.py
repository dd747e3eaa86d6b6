"""From a table to samples: whose values these are, when they were taken, and what they are."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, repeat
from operator import add
from typing import Any

import numpy as np

from worker.ingest.fates import Fate, Fates
from worker.ingest.selection import Selection, metric_name
from worker.ingest.settings import KEY
from worker.ingest.times import record_times, times
from worker.ingest.types import NO_TIME, Code, Floats, Integers, Mask, OnDemand, Table
from worker.ingest.values import as_list, numbers, quoted, text, texts, why_no_number


@dataclass(frozen=True)
class Samples:
    """Whole rows; or, for a pivot, single values, with the feature of each in `columns`."""

    owners: Integers  # The position of each one's record in the batch.
    entities: Sequence[str]
    times: Integers | OnDemand
    labels: Floats
    values: Floats
    columns: Integers

    def __len__(self) -> int:
        return len(self.owners)

    def take(self, lines: Integers | slice) -> "Samples":
        if isinstance(lines, slice):
            entities = self.entities[lines]
        else:
            entities = list(map(self.entities.__getitem__, lines.tolist()))
        rest = self.times[lines], self.labels[lines], self.values[lines], self.columns[lines]
        return Samples(self.owners[lines], entities, *rest)


def in_record_order(parts: list[Samples]) -> Samples:
    if len(parts) == 1:
        return parts[0]
    arrays = [(p.owners, p.times, p.labels, p.values, p.columns) for p in parts]
    owners, *rest = map(np.concatenate, zip(*arrays, strict=True))
    entities = [entity for part in parts for entity in part.entities]
    return Samples(owners, entities, *rest).take(np.argsort(owners, kind="stable"))


class Lines:
    """The lines of one table, narrowed step by step to those that can be used."""

    def __init__(self, table: Table, fates: Fates) -> None:
        self.table = table
        self.fates = fates
        self.usable = np.ones(len(table), np.bool_)
        self.matching = self.usable  # Those that `where` lets through.
        self.other_names: set[str] = set()  # Of a pivot's metrics that are no features.
        self.entities: Sequence[Any] = ()
        timestamps, owners = fates.records.timestamps, table.owners
        self.times: Integers | OnDemand = OnDemand(
            len(table), lambda at: record_times(timestamps[owners[at]])
        )
        self.untimed: list[Any] = []  # An example of a time that could not be read.

    def skip(self, lines: Mask, fate: Fate) -> None:
        if lines.any():
            self.fates.mark(self.table.owners[lines & self.usable], fate)
            self.usable &= ~lines

    def reject(self, line: int, code: Code, reason: str) -> None:
        if self.usable[line]:
            self.usable[line] = False
            self.fates.reject(int(self.table.owners[line]), code, reason)


class SampleReader:
    def __init__(self, selection: Selection, partition: int, longest_id: int) -> None:
        self._selection = selection
        self._settings = settings = selection.settings
        self._sole_entity = f"partition-{partition}"
        self._longest_id = longest_id
        self._conditions = {
            path: set(map(text, allowed if isinstance(allowed, list) else [allowed]))
            for path, allowed in settings.where.items()
        }

    def identify(self, table: Table, fates: Fates, key_names: Sequence[str | None]) -> Lines:
        """Applies `where`, and finds each line's entity and time."""
        lines = Lines(table, fates)
        for path, allowed in self._conditions.items():
            matches = map(allowed.__contains__, texts(table.column(path)))
            lines.skip(~np.fromiter(matches, np.bool_, len(table)), Fate.FILTERED)
        lines.matching = lines.usable.copy()
        self._find_entities(lines, key_names)
        self._find_times(lines)
        return lines

    def _find_entities(self, lines: Lines, key_names: Sequence[str | None]) -> None:
        path, table = self._settings.entity, lines.table
        if path is None:
            lines.entities = [self._sole_entity] * len(table)
            return
        if path == KEY:
            lines.entities = list(map(key_names.__getitem__, table.owners.tolist()))
        else:
            lines.entities = texts(table.column(path))
        distinct = set(lines.entities)
        if all(distinct) and max(map(len, distinct), default=0) <= self._longest_id:
            return
        absent = "the record has no key" if path == KEY else f"no id at {quoted(path)}"
        too_long = f"its id is over {self._longest_id} characters long (limits.id_length)"
        for line, entity in enumerate(lines.entities):
            if not entity:
                lines.reject(line, "no_entity", f"{absent} (input.entity)")
            elif len(entity) > self._longest_id:
                lines.reject(line, "id_too_long", too_long)

    def _find_times(self, lines: Lines) -> None:
        path, is_pivot = self._settings.time, self._settings.pivot is not None
        if path is not None:
            column = lines.table.column(path)
            written = times(column)
            unread = written == NO_TIME
            written[unread] = lines.times[unread]
            lines.times = written
            if failed := np.flatnonzero(unread & lines.usable).tolist():
                items = as_list(column)
                lines.untimed = [items[failed[0]]]
                # In a pivot, a guess would put the value into another interval's row.
                for line in failed if is_pivot else ():
                    if items[line] is not None:
                        reason = f"{quoted(path)} is {quoted(items[line])}, not a time"
                        lines.reject(line, "no_time", reason)
        if is_pivot:
            for line in np.flatnonzero(lines.times[:] == NO_TIME).tolist():
                lines.reject(line, "no_time", "a pivot needs a time (input.time)")

    def read(self, lines: Lines, features: dict[str, int]) -> Samples:
        if self._selection.name_paths:
            return self._named_values(lines, features)
        values = self._matrix(lines, features)
        is_missing = ~np.isfinite(values)
        if is_missing.any() or not features:
            values[is_missing] = np.nan
            lines.skip(np.asarray(is_missing.all(axis=1)), Fate.NO_FEATURES)
        if self._settings.pivot:
            chosen, columns = np.nonzero(~is_missing & lines.usable[:, None])
            return self._single_values(lines, chosen, columns, values[chosen, columns])
        samples = self._samples(lines, values)
        return samples if lines.usable.all() else samples.take(np.flatnonzero(lines.usable))

    def _matrix(self, lines: Lines, features: dict[str, int]) -> Floats:
        table = lines.table
        matrix = np.empty((len(table), len(features)))
        for name, index in features.items():
            if (column := table.columns.get(name)) is None:
                matrix[:, index] = np.nan
                continue
            matrix[:, index], wrong = numbers(column)
            items = as_list(column) if wrong else ()
            for line in wrong:
                lines.reject(line, "not_a_number", why_no_number(name, items[line]))
        return matrix

    def _metric_names(self, lines: Lines) -> Sequence[Any]:
        parts = [texts(lines.table.column(path)) for path in self._selection.name_paths]
        return parts[0] if len(parts) == 1 else list(map(metric_name, *parts))

    def _named_values(self, lines: Lines, features: dict[str, int]) -> Samples:
        names = self._metric_names(lines)
        if not all(names):
            reason = f"no name at {quoted(self._selection.name_paths[0])} (input.pivot.name)"
            for line in compress(range(len(names)), (not name for name in names)):
                lines.reject(line, "no_features", reason)
        found = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))]
        for path in sorted(lines.table.columns):
            if (suffix := self._selection.suffix(path)) is not None:
                found.append(_values_at(lines, path, names, suffix, features))
        chosen, columns, values = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(chosen, kind="stable")
        order = order[lines.usable[chosen[order]]]
        lines.fates.mark(lines.table.owners[lines.usable], Fate.NO_FEATURES)
        return self._single_values(lines, chosen[order], columns[order], values[order])

    def _single_values(
        self, lines: Lines, chosen: Integers, columns: Integers, values: Floats
    ) -> Samples:
        each = self._samples(lines, np.empty(len(lines.table))).take(chosen)
        return Samples(each.owners, each.entities, each.times, each.labels, values, columns)

    def _samples(self, lines: Lines, values: Floats) -> Samples:
        table, label = lines.table, self._selection.label
        labels = numbers(table.column(label))[0] if label else np.full(len(table), np.nan)
        columns = np.zeros(len(table), np.int64)
        return Samples(table.owners, lines.entities, lines.times, labels, values, columns)


def _values_at(
    lines: Lines, path: str, names: Sequence[Any], suffix: str, features: dict[str, int]
) -> tuple[Integers, Integers, Floats]:
    """The lines with a feature's value at this path, their features, and the values."""
    column = lines.table.columns[path]
    values, wrong = numbers(column)
    for line in wrong:
        if names[line] and (name := names[line] + suffix) in features:
            lines.reject(line, "not_a_number", why_no_number(name, column[line]))
    chosen = np.flatnonzero(np.isfinite(values) & lines.usable)
    full_names = list(map(add, map(names.__getitem__, chosen.tolist()), repeat(suffix)))
    columns = np.fromiter(map(features.get, full_names, repeat(-1)), np.int64, len(chosen))
    lines.other_names.update(map(full_names.__getitem__, np.flatnonzero(columns < 0).tolist()))
    chosen = chosen[columns >= 0]
    return chosen, columns[columns >= 0], values[chosen]
