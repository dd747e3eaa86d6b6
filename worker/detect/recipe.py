"""What all entities of a detector share: the settings, applied to its features."""

import logging
from fnmatch import fnmatchcase
from typing import get_args

import numpy as np

from worker.detect import layout as at
from worker.detect import tuning
from worker.detect.layout import Table
from worker.detect.settings import IncidentSettings, Measure, ModelSettings
from worker.detect.verdicts import Floats
from worker.detect.window import Shape, shape_of, tail_length
from worker.errors import UserError

log = logging.getLogger(__name__)


class Recipe:
    def __init__(
        self, features: tuple[str, ...], settings: ModelSettings, incidents: IncidentSettings
    ) -> None:
        _check_components(len(features), settings)
        self.features, self.settings = features, settings
        self.min_deviation = _min_deviations(features, settings.min_deviation)
        self.rules = _rules(settings, incidents)
        self.quarantine = min(tuning.QUARANTINE, settings.window // 8, settings.warm_up // 4)

    def shape(self, width: int, lags: int) -> Shape:
        """Of the blocks of a rolling window."""
        rows = self.settings.window
        longest_block = max(rows // tuning.BLOCKS, tuning.YOUNG_ROWS, self.settings.warm_up)
        percentiles = self.settings.percentile, self.level_percentile(rows // 2)
        tails = tuple(min(tail_length(rows, each), longest_block) for each in percentiles)
        return shape_of(width, lags, tails)

    def youth(self, rows: int) -> float:
        """About 1 for the first window of an entity, and next to 0 for a full one."""
        return min(min(tuning.YOUTH_ROWS, self.settings.window / 5) / rows, 1.1) ** 2

    def level_percentile(self, rows: int) -> float:
        """Where the level's limit lies. Among few rows, one burst would set a high percentile."""
        lowered = max(100 * (1 - self.youth(rows)), tuning.YOUNG_PERCENTILE)
        return min(lowered, tuning.EVIDENCE_PERCENTILE)


def _check_components(features: int, settings: ModelSettings) -> None:
    if not features:
        raise UserError("There are no features to model.")
    if settings.components > features:
        raise UserError(
            f"model.components is {settings.components}, but there are only {features} features."
        )
    if settings.components == features and settings.error != "weighted":
        log.warning(
            "model.components equals the number of features, which reconstructs every row "
            "exactly and detects nothing. Rolling models keep one component fewer."
        )


def _min_deviations(features: tuple[str, ...], patterns: dict[str, float]) -> Floats:
    """For each feature its own entry, or else that of the first pattern to match it."""
    found = {name: patterns[name] for name in features if name in patterns}
    for pattern, value in patterns.items():
        matches = [name for name in features if name == pattern or fnmatchcase(name, pattern)]
        if not matches:
            log.warning("model.min_deviation: no feature matches %r.", pattern)
        for name in matches:
            found.setdefault(name, value)
    return np.array([found.get(name, 0.0) for name in features])


def _rules(settings: ModelSettings, incidents: IncidentSettings) -> Table:
    """The settings, as the compiled loop takes them."""
    hold = np.inf if incidents.hold == "never" else incidents.hold
    alert_rate = 1 - settings.percentile / 100
    rules = np.zeros(1, at.RULES)
    rules["measure"] = get_args(Measure).index(settings.error)
    rules["open_at"] = tuning.OPEN_AT / incidents.sensitivity
    rules["hold"] = hold
    rules["keep_from"] = hold - min(tuning.ADOPTED_ROWS, settings.window)
    rules["spike_rate"] = max(tuning.SPIKE_RATE, 3 * alert_rate)
    rules["strain_decay"] = tuning.STRAIN_DECAY + alert_rate
    return rules
