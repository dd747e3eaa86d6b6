"""Runs the row builder over a sample, and looks for likely mistakes in what comes out."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from worker.check.kinds import kind_of
from worker.check.sample import Sample
from worker.config import Settings
from worker.ingest import NO_TIME, Ingested, Rejection, RowBuilder, SpreadWatch
from worker.ingest.batches import combined
from worker.ingest.lookout import NOTICES
from worker.ingest.paths import Patterns
from worker.ingest.types import Floats, Integers, Rows
from worker.ingest.values import quoted

_MISTAKES = {
    "constant": "is constant in the sample, so the model can learn nothing from it",
    "counter": "only goes up: if it is a counter, add it to input.counters",
    "id": "looks like an id, not a measurement: leave it out of input.features",
    "time": "looks like a time, not a measurement: leave it out of input.features",
}


@dataclass
class Trial:
    rows: int = 0
    features: tuple[str, ...] = ()  # Those of `preview`: under patterns, partitions may differ.
    preview: Rows | None = None
    outcomes: Counter[str] = field(default_factory=Counter)
    rejections: list[Rejection] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    times: list[Integers] = field(default_factory=list)  # Of each entity's rows.
    series: dict[str, list[Floats]] = field(default_factory=dict)  # By feature, then entity.

    @property
    def seconds_per_row(self) -> float | None:
        """For the median entity."""
        timed = [times[times != NO_TIME] for times in self.times]
        gaps = [np.ptp(times) / (len(times) - 1) for times in timed if len(times) > 1]
        return float(np.median(gaps)) / 1e6 if gaps else None


def try_settings(settings: Settings, sample: Sample) -> Trial:
    trial, watch, spread = Trial(), SpreadWatch(), None
    for partition in sorted({partition for partition, _ in sample.batches}):
        builder = RowBuilder(
            settings.input,
            settings.schema_registry,
            settings.limits,
            partition=partition,
            partitions=sample.partitions,
        )
        results = []
        for records in (records for number, records in sample.batches if number == partition):
            results.append(builder.from_records(records))
            spread = watch.observe(partition, records, results[-1]) or spread
        result = combined([*results, builder.finish()])
        _add(trial, builder.features or (), result)
        trial.warnings += _notices(result)
    trial.warnings += filter(None, [spread])
    trial.warnings += [*_setting_mistakes(settings, trial), *_feature_mistakes(settings, trial)]
    trial.warnings = list(dict.fromkeys(trial.warnings))
    return trial


def _notices(result: Ingested) -> list[str]:
    # A sample is held back as a whole, and cuts a row at either end: neither is a mistake.
    normal = [NOTICES["held"]]
    if result.fragments <= 2 * len(set(result.rows.entities)):
        normal.append(NOTICES["fragments"])
    return [notice for notice in result.notices if notice not in normal]


def _add(trial: Trial, features: tuple[str, ...], result: Ingested) -> None:
    rows = result.rows
    trial.rows += len(rows)
    trial.outcomes += Counter(result.skipped)
    trial.outcomes += Counter(accepted=result.accepted, rejected=len(result.rejections))
    trial.rejections += result.rejections
    if trial.preview is None and len(rows):
        trial.features, trial.preview = features, rows
    by_entity: dict[str, list[int]] = {}
    for line, entity in enumerate(rows.entities):
        by_entity.setdefault(entity, []).append(line)
    for lines in by_entity.values():
        trial.times.append(rows.times[lines])
        for name, values in zip(features, rows.values[lines].T, strict=True):
            trial.series.setdefault(name, []).append(values[~np.isnan(values)])


def _setting_mistakes(settings: Settings, trial: Trial) -> list[str]:
    found = []
    if settings.input.features and "entity" not in settings.input.model_fields_set:
        found.append('`run` needs input.entity: a path, "@key", or null for one model a partition')
    if trial.rows >= 20 and len(trial.times) > 0.9 * trial.rows:
        found.append("nearly every row has an entity of its own: is input.entity a record's id?")
    repeats = sum(len(times) - len(np.unique(times)) for times in trial.times)
    if settings.input.time and repeats > 0.3 * trial.rows:
        found.append("one entity has many rows with the same time: are several blended in it?")
    if len(trial.features) == 1:
        found.append("there is only one feature; the detector looks at how several move together")
    components = settings.model.components
    if isinstance(components, int) and 0 < len(trial.features) < components:
        found.append(f"model.components is {components}, more than there are features")
    return found


def _feature_mistakes(settings: Settings, trial: Trial) -> list[str]:
    counters = Patterns(settings.input.counters)
    found = []
    for name, series in trial.series.items():
        present = sum(map(len, series)) / trial.rows
        if present < 0.5 and (present or name not in counters):
            found.append(f"{quoted(name)} is missing from {1 - present:.0%} of the rows")
        elif present and name not in counters and (kind := kind_of(name, series)) in _MISTAKES:
            found.append(f"{quoted(name)} {_MISTAKES[kind]}")
    return found
