"""Counts the incidents that other sensitivities give, by running a detector for each."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from worker.backtest.types import Judged
from worker.config import Settings
from worker.detect import Detector
from worker.detect.verdicts import Transition
from worker.ingest.types import Rows

FACTORS = (0.25, 0.5, 2, 4)  # Times the configured sensitivity.
MAX_ENTITIES = 1000  # Each detector keeps its own models, as what it learns follows its incidents.


class Sweep:
    def __init__(self, settings: Settings, features: Sequence[str], counts: Counter[float]) -> None:
        self._own = settings.incidents.sensitivity
        self._counts = counts
        self._detectors = {
            sensitivity: Detector(
                features,
                settings.model,
                settings.incidents.model_copy(update={"sensitivity": sensitivity}),
                settings.entities,
            )
            for sensitivity in (self._own * factor for factor in FACTORS)
        }

    def fit(self, rows: Rows) -> None:
        for detector in self._detectors.values():
            detector.fit(rows.values, rows.entities)

    def process(self, batch: Judged) -> None:
        rows, followed = batch.scored.rows, batch.entities < MAX_ENTITIES
        own = [change for change in batch.scored.verdicts.transitions if followed[change.row]]
        self._counts[self._own] += _opened(own)
        if followed.any():
            entities = [rows.entities[row] for row in np.flatnonzero(followed).tolist()]
            for sensitivity, detector in self._detectors.items():
                verdicts = detector.process(rows.values[followed], entities, rows.times[followed])
                self._counts[sensitivity] += _opened(verdicts.transitions)


def _opened(transitions: list[Transition]) -> int:
    return sum(change.reason is None for change in transitions)
