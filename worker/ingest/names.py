"""Names in the settings that the records lack, each reported with the closest that they have."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from difflib import get_close_matches
from itertools import islice
from typing import Any

from worker.ingest.paths import Patterns, is_pattern
from worker.ingest.selection import Selection
from worker.ingest.values import quoted

_MOST_NAMES = 10_000
_PIVOT_PATIENCE = 20_000  # Documents, within which every metric should have come round.


class NameSearch:
    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self._paths: set[str] = set()
        self._names: set[str] = set()
        self._documents = 0
        settings = selection.settings
        self._features = set(settings.features)
        self._is_pivot = settings.pivot is not None
        roles = {
            settings.entity: "input.entity",
            settings.time: "input.time",
            settings.pivot and settings.pivot.name: "input.pivot.name",
        }
        self._roles = {path: roles[path] for path in selection.context_paths if path in roles}

    @property
    def is_over(self) -> bool:
        return not (self._features or self._roles)

    def look(self, documents: Iterable[Mapping[str, Any]]) -> None:
        """Each document as its fields, by path."""
        for fields in documents:
            if self.is_over:
                return
            self._documents += 1
            names = [name for name, _ in self._selection.measurements(fields)]
            self._paths.update(islice(fields, _MOST_NAMES - len(self._paths)))
            self._names.update(names[: _MOST_NAMES - len(self._names)])
            self._features.difference_update(names)
            self._roles = {path: role for path, role in self._roles.items() if path not in fields}

    def missing(self, has_come_round: bool) -> Iterator[str]:
        """In a pivot, a feature is missed only once a row has closed, unless it is a near miss."""
        if not self._documents:
            return
        while self._roles:
            path, setting = self._roles.popitem()
            yield absent(setting, path, self._paths)
        is_due = has_come_round or not self._is_pivot or self._documents > _PIVOT_PATIENCE
        others = self._names.difference(self._selection.listed)
        for name in sorted(self._features):
            if is_pattern(name) and any(map(Patterns([name]).__contains__, self._names)):
                self._features.remove(name)
            elif is_due or (len(self._features) < 50 and _is_slip(name, others)):
                self._features.remove(name)
                yield absent("input.features", name, others or self._names or self._paths)

    def give_up(self) -> None:
        self._features.clear()


def _is_slip(name: str, candidates: Collection[str]) -> bool:
    """A near miss, but not in digits alone: load1 is no slip for load5."""
    close = get_close_matches(name, candidates, n=1, cutoff=0.85)
    return bool(close) and _letters(close[0]) != _letters(name)


def _letters(name: str) -> str:
    return "".join(character for character in name if not character.isdigit())


def absent(setting: str, path: str, fields: Collection[str]) -> str:
    return f"{setting}: no record so far has {quoted(path)}{closest(path, fields)}"


def closest(path: str, fields: Collection[str]) -> str:
    nested = sorted(f for f in fields if f.endswith(f".{path}") or f.startswith(f"{path}."))
    by_lower_case = {field.lower(): field for field in sorted(fields) if len(field) < 500}
    close = get_close_matches(path.lower(), by_lower_case, n=1, cutoff=0.2)
    found = nested or [by_lower_case[match] for match in close]
    return f"; the closest field is {quoted(found[0])}" if found else ""
