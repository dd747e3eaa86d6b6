"""Input settings that suit a sample. What the user has set is kept."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from worker.check import roles
from worker.check.kinds import kind_of
from worker.check.sample import Document
from worker.config import Settings
from worker.errors import UserError
from worker.ingest.selection import Selection
from worker.ingest.settings import InputSettings
from worker.ingest.values import is_encoded_decimal, number, why_no_number

_WHY_NOT = {"constant": "constant", "id": "an id", "time": "a time"}

Series = dict[str | None, list[tuple[int, float]]]  # By entity: times and values.


@dataclass(frozen=True)
class Suggestion:
    input: dict[str, object]
    left_out: dict[str, str]  # Numeric fields that are not suggested, and why.


def suggest(settings: Settings, documents: list[Document]) -> Suggestion:
    given = settings.input.model_dump(exclude_unset=True)
    fields = roles.Fields(documents)
    chosen = _roles(fields, given)
    series = _series(fields, InputSettings.model_validate(given | chosen))
    kinds = {name: kind_of(name, map(_values, each.values())) for name, each in series.items()}
    left_out = {name: _WHY_NOT[kind] for name, kind in kinds.items() if kind in _WHY_NOT}
    if len(series) - len(left_out) < 2:  # A quiet sample says little about what can move.
        left_out = {name: why for name, why in left_out.items() if why != "constant"}
    series = {name: each for name, each in series.items() if name not in left_out}
    if "pivot" not in given and (chosen["pivot"] or _is_scattered(series, len(documents))):
        interval, misfits = _interval(series)
        chosen["pivot"] = (chosen["pivot"] or {}) | {"interval_seconds": interval}
        left_out |= misfits
    left_out |= _encoded_decimals(fields)
    features = sorted(series.keys() - left_out.keys())
    if not features:
        causes = "".join(f"; {why}" for why in _encoded_decimals(fields).values())
        raise UserError(f"the sample has no numeric field to watch{causes[:400]}")
    left_out |= dict.fromkeys(features[settings.limits.features :], "over limits.features")
    features = features[: settings.limits.features]
    increments = _increments(fields, chosen["pivot"])
    counters = [n for n in features if kinds[n] == "counter" and not n.startswith(increments)]
    chosen |= {"features": features, "counters": given.get("counters", counters)}
    return Suggestion({k: v for k, v in chosen.items() if v or k == "entity"}, left_out)


def _roles(fields: roles.Fields, given: dict[str, Any]) -> dict[str, Any]:
    time = given["time"] if "time" in given else roles.guess_time(fields)
    pivot = given.get("pivot")
    if "pivot" not in given and (metric := roles.guess_metric(fields, time)):
        value = metric[1] if len(metric[1]) > 1 else metric[1][0]
        pivot = {"name": metric[0], "value": value, "interval_seconds": 1}
    name = pivot.get("name") if pivot else None
    entity = given["entity"] if "entity" in given else roles.guess_entity(fields, time, name)
    if (
        pivot
        and "pivot" not in given
        and (labels := roles.guess_labels(fields, [entity, name], time))
    ):
        pivot["labels"] = labels
    return {"entity": entity, "time": time, "pivot": pivot}


def _series(fields: roles.Fields, settings: InputSettings) -> dict[str, Series]:
    selection = Selection(settings, None)
    found: dict[str, Series] = {}
    context = zip(fields.names(settings.entity), fields.times(settings.time), strict=True)
    for document, (entity, time) in zip(fields.documents, context, strict=True):
        for name, value in selection.measurements(document.fields):
            if not selection.name_paths and (name not in fields.numeric or roles.is_metadata(name)):
                continue
            if (reading := number(value)) is not None and not math.isnan(reading):
                found.setdefault(name, {}).setdefault(entity, []).append((time, reading))
    return {name: series for name, series in found.items() if selection.is_feature(name)}


def _values(readings: list[tuple[int, float]]) -> Any:
    return np.array([value for _, value in sorted(readings, key=lambda reading: reading[0])])


def _is_scattered(series: dict[str, Series], documents: int) -> bool:
    """Whether each record holds only some of its entity's fields, and never the others."""
    counts = [sum(map(len, each.values())) for each in series.values()]
    per_entity: dict[str | None, int] = {}
    for each in series.values():
        for entity in each:
            per_entity[entity] = per_entity.get(entity, 0) + 1
    if not counts or max(counts) > 0.8 * documents:
        return False
    return bool(sum(counts) / documents < 0.7 * np.mean(list(per_entity.values())))


def _interval(series: dict[str, Series]) -> tuple[float, dict[str, str]]:
    """The usual time between samples, in seconds, and the fields that do not fit it."""
    periods, misfits = {}, {}
    for name, each in series.items():
        gaps = np.concatenate([np.diff(sorted(t for t, _ in found)) for found in each.values()])
        if len(gaps) and np.mean(gaps == 0) > 0.4:
            misfits[name] = "several values at a time"
        elif len(gaps):
            periods[name] = float(np.median(gaps[gaps > 0])) / 1e6
    if not periods:
        return 60, {}
    usual = float(np.percentile(list(periods.values()), 50, method="higher"))
    misfits |= {name: "sent less often" for name, gap in periods.items() if gap > 1.5 * usual}
    return round(usual) if usual >= 0.95 else float(f"{usual:.2g}"), misfits


def _increments(fields: roles.Fields, pivot: dict[str, Any] | None) -> tuple[str, ...]:
    """Vector's incremental metrics have been differenced already."""
    name = (pivot or {}).get("name") or "name"
    kinds = fields.names(name.removesuffix("name") + "kind")
    pairs = zip(fields.names(name), kinds, strict=True)
    return tuple({metric for metric, kind in pairs if metric and kind == "incremental"})


def _encoded_decimals(fields: roles.Fields) -> dict[str, str]:
    return {
        path: why_no_number(path, values[0])
        for path, values in fields.values.items()
        if any(map(is_encoded_decimal, values[:20])) and str(values[0]).endswith("=")
    }
