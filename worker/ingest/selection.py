"""Which fields the settings ask for, and under what names."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from worker.ingest.paths import Patterns, Wanted
from worker.ingest.settings import KEY, InputSettings
from worker.ingest.values import text


class Selection:
    def __init__(self, settings: InputSettings, label: str | None) -> None:
        self.settings = settings
        self.label = label
        pivot = settings.pivot
        # With these, a metric's name is data in the record; without, it is the field's path.
        self.name_paths = [pivot.name, *pivot.labels] if pivot and pivot.name else []
        self._values = [path.removesuffix(".*") for path in pivot.value] if pivot else []
        entity = None if settings.entity == KEY else settings.entity
        self.context_paths = [
            path for path in (entity, settings.time, *settings.where, *self.name_paths) if path
        ]
        self._included = Patterns(settings.features or ["*"])
        self._excluded = Patterns(settings.exclude)
        self._reserved = {entity, settings.time, label, *settings.where}
        self.listed = sorted(n for n in self._included.literals if self.is_feature(n))
        self.is_open = bool(self._included.globs)

    @property
    def paths(self) -> list[str]:
        """Every path that the settings mention."""
        values = self._values if self.name_paths else self.settings.features
        return [*self.context_paths, *values, *filter(None, [self.label])]

    def wanted(self, features: Iterable[str]) -> Wanted:
        if self.name_paths:
            # Any ending of a feature's name may be the path of a number inside the value.
            endings = {name[n:] for name in features for n, dot in enumerate(name) if dot == "."}
            features = [path + ending for path in self._values for ending in ("", *endings)]
        return Wanted([*features, *filter(None, [self.label])], self.context_paths)

    def is_feature(self, name: str) -> bool:
        """Whether the settings select this name, should it hold numbers."""
        if name in self._excluded or name == self.label:
            return False
        if name in self._included.literals:
            return True
        return name in self._included and (bool(self.name_paths) or name not in self._reserved)

    def suffix(self, path: str) -> str | None:
        """What a value at this path adds to its metric's name. None if it is no metric's value."""
        if path in self._values:
            return ""
        for parent in self._values:
            if path.startswith(f"{parent}."):
                return path.removeprefix(parent)
        return None

    def measurements(self, fields: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
        """One document's values, under the names that they would have as features."""
        if not self.name_paths:
            yield from fields.items()
        elif name := metric_name(*(text(fields.get(path)) for path in self.name_paths)):
            for path, value in fields.items():
                if (suffix := self.suffix(path)) is not None:
                    yield name + suffix, value


def metric_name(name: str | None, *labels: str | None) -> str | None:
    return name and ".".join([name, *filter(None, labels)])
