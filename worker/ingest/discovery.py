"""Finds the features that patterns select, from the first records of a stream."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

from worker.ingest.selection import Selection
from worker.ingest.settings import LimitSettings
from worker.ingest.values import number, quoted

# The features are fixed once no new one has shown up for this many documents, during which some
# entity has had this many turns: documents or, in a pivot, intervals. Counting turns gives every
# kind of record time to come round, however large the fleet.
QUIET_DOCUMENTS = 20
QUIET_DOCUMENTS_IN_FILES = 1000  # With no features named. Nobody is waiting for those rows.
QUIET_TURNS = 4

EMPTY = "it has no values at the start"


class Survey:
    def __init__(self, selection: Selection, limits: LimitSettings) -> None:
        self._selection = selection
        self._limits = limits
        settings = selection.settings
        self._interval = round(settings.pivot.interval_seconds * 1e6) if settings.pivot else None
        self._enough = QUIET_DOCUMENTS if settings.features else QUIET_DOCUMENTS_IN_FILES
        self._numbers: Counter[str] = Counter()
        self._others: dict[str, list[Any]] = {}  # Their count of non-numbers, and an example.
        self._documents = self._quiet = self._most_turns = 0
        self._turns: dict[str, set[int]] = {}

    def candidates(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        selection, longest = self._selection, self._limits.id_length
        return {
            name: value
            for name, value in selection.measurements(fields)
            if name in self._numbers or (len(name) <= longest and selection.is_feature(name))
        }

    def add(self, entity: str, time: int, candidates: Mapping[str, Any]) -> bool:
        """Whether the document holds a number, and so may become part of a row."""
        readings = {name: number(value) for name, value in candidates.items()}
        numeric = [name for name, x in readings.items() if x is not None and not math.isnan(x)]
        if not numeric:
            return False
        known = len(self._numbers)
        self._numbers.update(numeric)
        for name in readings.keys() - numeric:
            if name in self._others or len(self._others) < 10 * self._limits.features:
                other = self._others.setdefault(name, [0, None])
                if readings[name] is None:
                    other[:] = other[0] + 1, candidates[name]
        if len(self._numbers) > known:
            self._quiet, self._most_turns, self._turns = 0, 0, {}
        self._documents += 1
        self._quiet += 1
        turns = self._turns.setdefault(entity, set())
        turns.add(self._documents if self._interval is None else time // self._interval)
        self._most_turns = max(self._most_turns, len(turns))
        return True

    @property
    def is_settled(self) -> bool:
        is_quiet = self._quiet >= self._enough and self._most_turns >= QUIET_TURNS
        return is_quiet or len(self._numbers) > 2 * self._limits.features

    def conclude(self) -> tuple[list[str], dict[str, str]]:
        """The features, and why each other field that a pattern matched is none."""
        left_out = dict.fromkeys(self._others, EMPTY)
        left_out |= {
            name: f"it holds text, such as {quoted(example)}"
            for name, (count, example) in self._others.items()
            if count
        }
        # One stray record must not add features for good, unless there is nothing else to go by.
        least = min(2, max(self._numbers.values(), default=0))
        features = set(self._selection.listed)
        for name in sorted(self._numbers, key=lambda name: (-self._numbers[name], name)):
            if self._numbers[name] < self._others.get(name, [0])[0]:
                continue
            if self._numbers[name] < least:
                left_out[name] = "it has only one value at the start"
            elif len(features) >= self._limits.features:
                left_out[name] = f"there are over {len(features)} features (limits.features)"
            else:
                features.add(name)
        return sorted(features), {
            n: why for n, why in sorted(left_out.items()) if n not in features
        }
