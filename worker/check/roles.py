"""Guesses at which fields hold the time, the entity, and a metric's name."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from worker.check.kinds import are_times, is_named_as_id, is_named_as_time, words
from worker.check.sample import Document
from worker.ingest.settings import KEY
from worker.ingest.times import times
from worker.ingest.types import NO_TIME
from worker.ingest.values import number, text

_ENTITY_WORDS = (
    *("entity", "asset", "device", "machine", "equipment", "pump", "turbine", "vehicle", "meter"),
    *("sensor", "station", "unit", "pod", "container", "instance", "host", "hostname", "node"),
    *("server", "service", "site"),
)
_NAME_FIELDS = (
    "name",
    "__name__",
    "metric",
    "metric_name",
    "measurement",
    "signal",
    "sensor",
    "tag",
)
_VALUE_FIELDS = ("value", "val", "reading", "v")
# Beats describe themselves in numbers, too.
_METADATA = ("metricset.", "event.", "agent.", "ecs.", "beat.", "@metadata.", "host.containerized")


def is_metadata(path: str) -> bool:
    return path.startswith(_METADATA) or path == "interval_ms"


class Fields:
    """The sample, by path."""

    def __init__(self, documents: list[Document]) -> None:
        self.documents = documents
        self.values: dict[str, list[Any]] = {}
        for document in documents:
            for path, value in document.fields.items():
                if value is not None:
                    self.values.setdefault(path, []).append(value)
        self.common = [p for p, found in self.values.items() if len(found) > 0.9 * len(documents)]
        self.numeric = {
            path
            for path, found in self.values.items()
            if 2 * sum(number(value) is None for value in found[:200]) < len(found[:200])
            and not path.startswith(("tags.", "labels.", "metric.tags."))
        }

    def names(self, path: str | None) -> list[str | None]:
        if path == KEY:
            return [document.key for document in self.documents]
        return [text(document.fields.get(path or "")) for document in self.documents]

    def times(self, path: str | None) -> list[int]:
        written = times([document.fields.get(path or "") for document in self.documents])
        stamps = [document.timestamp for document in self.documents]
        chosen: list[int] = np.where(written == NO_TIME, stamps, written).tolist()
        return chosen


def guess_time(fields: Fields) -> str | None:
    candidates = [
        path
        for path in fields.common
        if (is_named_as_time(path) or path not in fields.numeric) and are_times(fields.values[path])
    ]

    def merit(path: str) -> tuple[bool, bool, int, bool]:
        varies = len(set(map(text, fields.values[path]))) > 1
        return varies, is_named_as_time(path), -path.count("."), "timestamp" in words(path)

    return max(candidates, key=merit, default=None)


def guess_metric(fields: Fields, time: str | None) -> tuple[str, list[str]] | None:
    """The paths of the name and the value, if records name the metric that they hold."""
    names = [p for p in fields.common if p.rpartition(".")[2] in _NAME_FIELDS]
    names = [p for p in names if p not in fields.numeric and len(set(fields.names(p))) > 1]
    name = min(names, key=lambda path: path.count("."), default=None)
    numbers = [
        path
        for path in sorted(fields.numeric - {time})
        if not (is_named_as_id(path) or is_named_as_time(path) or is_metadata(path))
    ]
    if name == "name" and numbers and all(path.startswith("fields.") for path in numbers):
        is_one_kind = all(path in fields.common for path in numbers) and len(numbers) > 1
        return None if is_one_kind else (name, ["fields"])
    values = [path for path in numbers if path.rpartition(".")[2] in _VALUE_FIELDS]
    values = [path for path in values if not any(part.isdigit() for part in path.split("."))]
    is_all_there_is = not any(path in fields.common for path in numbers if path not in values)
    return (name, values) if name and values and is_all_there_is else None


def guess_entity(fields: Fields, time: str | None, metric_name: str | None) -> str | None:
    size = len(fields.documents)
    candidates = [
        path
        for path in fields.common
        if path not in (time, metric_name)
        and not is_metadata(path)
        and (path not in fields.numeric or is_named_as_id(path))
    ]
    named = {path: fields.names(path) for path in [*candidates, KEY]}
    distinct = {path: len(set(names)) for path, names in named.items()}
    if None in named[KEY] or (metric_name and named[KEY] == fields.names(metric_name)):
        del named[KEY]
    moments = list(zip(fields.times(time), fields.names(metric_name), strict=True))

    def is_likely(path: str) -> bool:
        if _hint(path):
            return distinct[path] < size or path not in fields.numeric
        if 2 * distinct[path] > size:
            return False
        # A state, such as "mode", is no entity: it does not tell simultaneous records apart.
        tells_apart = len(set(zip(named[path], moments, strict=True))) > 1.5 * len(set(moments))
        is_key = named[path] == named.get(KEY)
        return is_key or is_named_as_id(path) or (time is not None and tells_apart)

    def merit(path: str) -> tuple[bool, int, bool, int]:
        is_sure = bool(_hint(path)) or named[path] == named.get(KEY)
        return is_sure, distinct[path], path != KEY, _hint(path)

    likely = list(filter(is_likely, named))
    if metric_name:  # A label that differs within a host, such as a disk, belongs to the metric.
        likely = [p for p in likely if words(p)[-1:] != ["device"]] or likely
    return max(likely, key=merit, default=None)


def _hint(path: str) -> int:
    """Above 0 for a name such as host.name or deviceId; higher for the more specific."""
    last = [word for word in words(path) if word not in ("id", "name")][-1:]
    if last == ["unit"] and not is_named_as_id(path):
        return 0
    return len(_ENTITY_WORDS) - _ENTITY_WORDS.index(last[0]) if {*last} & {*_ENTITY_WORDS} else 0


def guess_labels(fields: Fields, taken: Sequence[str | None], time: str | None) -> list[str]:
    """The fewest fields that tell apart the series which share an entity and a name."""
    identities: list[Any] = list(zip(fields.times(time), *map(fields.names, taken), strict=True))
    candidates = sorted(set(fields.values) - fields.numeric - {time, *taken})
    named = {path: fields.names(path) for path in candidates[:100]}
    named = {path: names for path, names in named.items() if 2 * len(set(names)) < len(names)}
    labels: list[str] = []
    while named:
        gains = Counter({p: len(set(zip(identities, n, strict=True))) for p, n in named.items()})
        ((best, count),) = gains.most_common(1)
        if count <= len(set(identities)):
            break
        labels.append(best)
        identities = list(zip(identities, named.pop(best), strict=True))
    return sorted(labels)
