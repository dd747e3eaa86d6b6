"""The arrays that the compiled loop reads and writes for one run of rows."""

from typing import get_args

import numpy as np

from worker.detect import layout as at
from worker.detect import tuning
from worker.detect.layout import Integers, Table
from worker.detect.loop import score_rows
from worker.detect.settings import IncidentSettings, Measure, ModelSettings
from worker.detect.verdicts import Floats, RowStatus


def make_rules(model: ModelSettings, incidents: IncidentSettings) -> Table:
    """The settings, as the compiled loop takes them."""
    hold = np.inf if incidents.hold == "never" else incidents.hold
    rules = np.zeros(1, at.RULES)
    rules["measure"] = get_args(Measure).index(model.error)
    rules["open_at"] = tuning.OPEN_AT / incidents.sensitivity
    rules["hold"] = hold
    rules["keep_from"] = hold - min(tuning.ADOPTED_ROWS, model.window)
    rules["spike_rate"] = max(tuning.SPIKE_RATE, 3 * (1 - model.percentile / 100))
    rules["strain_decay"] = tuning.STRAIN_DECAY + 1 - model.percentile / 100
    return rules


class Batch:
    def __init__(self, values: Floats, slots: Integers, rules: Table, detail: bool = False) -> None:
        rows, features = values.shape
        self.values, self.slots, self.rules = values, slots, rules
        self.flags = np.zeros((2, rows), np.int8)
        self.flags[at.STATUS] = RowStatus.WARMING.value
        self.scores = np.full((3, rows), np.nan)
        self.alerts = np.empty((rows, 2, features))  # Memory is taken only as alerts fill it.
        self.detail = np.full((rows if detail else 0, 2, features), np.nan)
        most_missing = min(features, tuning.MAX_MISSING)
        self._scratch = (
            np.empty((at.WORK, features)),
            np.empty((most_missing + 1, most_missing)),
            np.empty(features, np.int64),
        )

    def run(self, cells: Table, start: int, stop: int) -> tuple[int, int]:
        return score_rows(
            start,
            stop,
            self.values,
            self.slots,
            cells,
            self.rules,
            *self._scratch,
            self.flags,
            self.scores,
            self.alerts,
            self.detail,
        )
