"""The parts of the page. Each owns a trace, which one pass over the spool fills."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from worker.backtest.report.charts import Chart, chart
from worker.backtest.report.survey import Entity, Survey
from worker.backtest.report.traces import Trace, excess
from worker.backtest.types import Episode, Result
from worker.events import Contribution, format_times

_WIDE_POINTS, _NARROW_POINTS, _RIBBON_POINTS = 500, 140, 45
_WIDE, _SMALL = (1040, 190), (340, 150)
_ROWS_AROUND_INCIDENT = 60
_INCIDENT_FEATURES = 3
_LEAST_SHARE = 0.05
_FEATURES_DRAWN = 12
_FEATURES_LOADED = 24
_COMPONENTS = 8


class Lane:
    """Evidence over time, for one entity or the highest of a stream's."""

    def __init__(self, survey: Survey, entity: Entity | None, height: int) -> None:
        self.result, self.entity, self._height = survey.result, entity, height
        everyone = list(survey.entities.values())
        drawn = [entity] if entity else everyone
        self.incidents = sum(one.incidents for one in drawn)
        self.peak = max(one.peak_evidence for one in drawn)
        first, last = min(one.first_row for one in drawn), max(one.last_row for one in drawn)
        self.trace = Trace(entity.number if entity else None, first, last, _WIDE_POINTS)

    def chart(self) -> Chart:
        low, high = self.trace.envelope("evidence")
        one = np.ones(len(low))
        series = {"observed": (low if self.entity else high, high), "limit": (one, one)}
        return chart(self.trace, series, (_WIDE[0], self._height), log=True)


class Case:
    """An incident's main features, observed against expected."""

    def __init__(self, entity: Entity, episode: Episode) -> None:
        self.result, self.entity, self.episode = entity.result, entity, episode
        blamed = episode.message.features[:_INCIDENT_FEATURES]
        self._main = blamed[:1] + [other for other in blamed[1:] if other.share >= _LEAST_SHARE]
        end = entity.last_row if episode.closing_row is None else episode.closing_row
        spacing = (entity.last_row + 1 - entity.first_row) // entity.rows
        margin = max((end - episode.first_row) // 2, _ROWS_AROUND_INCIDENT * spacing)
        self.trace = Trace(
            entity.number,
            max(entity.first_row, episode.first_row - margin),
            min(entity.last_row, end + margin),
            _NARROW_POINTS,
            [self.result.features.index(feature.name) for feature in self._main],
        )

    def charts(self) -> list[tuple[Contribution, Chart]]:
        drawn = [_against(self.trace, "predicted", feature) for feature in self.trace.features]
        return list(zip(self._main, drawn, strict=True))


@dataclass(frozen=True)
class WorstRow:
    row: int
    time: str | None
    error: float
    excess: float
    feature: str
    observed: float
    reconstructed: float


class Study:
    """One entity's errors, reconstruction and model."""

    def __init__(self, entity: Entity) -> None:
        self.result, self.entity = entity.result, entity
        self._ranked = _most_blamed_first(self.result, entity.name)
        span = entity.number, entity.first_row, entity.last_row
        self.trace = Trace(*span, _WIDE_POINTS)
        # Two dense series hide each other; the ranges of longer stretches do not.
        points = _NARROW_POINTS if entity.rows <= 4 * _NARROW_POINTS else _RIBBON_POINTS
        self.feature_trace = Trace(*span, points, self._ranked[:_FEATURES_DRAWN])
        assert self.result.detector is not None
        self.model = self.result.detector.model(entity.name)
        self._modelled = self.result.detector.modelled_features(entity.name) if self.model else ()

    def errors(self) -> Chart:
        series = {"observed": "error", "limit": "threshold"}
        envelopes = {style: self.trace.envelope(name) for style, name in series.items()}
        return chart(self.trace, envelopes, _WIDE, log=True)

    def reconstructions(self) -> list[tuple[str, Chart]]:
        return [
            (self.result.features[feature], _against(self.feature_trace, "reconstructed", feature))
            for feature in self.feature_trace.features
        ]

    def worst_rows(self) -> list[WorstRow]:
        return [
            WorstRow(
                int(row["row"]),
                format_times(np.array([row["time"]]))[0],
                float(row["error"]),
                float(excess(row["error"], row["threshold"])),
                self.result.features[row["blamed"]],
                float(row["observed"][row["blamed"]]),
                float(row["reconstructed"][row["blamed"]]),
            )
            for row in self.trace.worst
        ]

    @property
    def kept(self) -> int:
        return 0 if self.model is None else len(self.model.components)

    def variance_shares(self) -> list[float]:
        assert self.model is not None
        variances = self.model.variances
        return list((variances[:_COMPONENTS] / (variances.sum() or 1)).tolist())

    def loadings(self) -> dict[str, list[float]]:
        assert self.model is not None
        shown = {self.result.features[feature] for feature in self._ranked[:_FEATURES_LOADED]}
        weights = self.model.components[:_COMPONENTS].T.tolist()
        return {
            name: row for name, row in zip(self._modelled, weights, strict=True) if name in shown
        }


def _against(trace: Trace, expected: str, feature: int) -> Chart:
    series = {"observed": "observed", "expected": expected}
    return chart(trace, {k: trace.envelope(name, feature) for k, name in series.items()}, _SMALL)


def _most_blamed_first(result: Result, entity: str) -> list[int]:
    blame: Counter[str] = Counter()
    for episode in result.episodes:
        if episode.message.entity == entity:
            blame.update({feature.name: feature.share for feature in episode.message.features})
    return sorted(range(len(result.features)), key=lambda at: -blame[result.features[at]])
