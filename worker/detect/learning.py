"""What an entity learns, and when.

Young: raw rows are kept, and each refit builds a window afresh from them.
Mature: rows join the window in chunks, with the scores that they got on arrival.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from worker.detect import calibration, tuning
from worker.detect import layout as at
from worker.detect.entity import Entity
from worker.detect.layout import Integers, Record
from worker.detect.model import Model, fit_model
from worker.detect.pca import Moments
from worker.detect.recipe import Recipe
from worker.detect.verdicts import Floats
from worker.detect.window import Shape, Window, merge

LEAST_LIMIT = math.sqrt(2)  # The level of one feature off by one deviation: never unusual.
NEVER = 2**62


class Learner(NamedTuple):
    """A handle on one entity. Whatever fits raises LinAlgError on failure, and keeps the model."""

    entity: Entity
    cell: Record
    recipe: Recipe

    def take_in(self) -> bool:
        """Add the rows that have passed quarantine to the window. Returns whether to refit."""
        cell = self.cell
        if self.entity.window is None:
            return True
        cell["until_refit"] -= self._absorb(int(cell["stored"]) - self.recipe.quarantine)
        self._plan_chunk()
        return bool(cell["until_refit"] <= 0)

    def refit(self) -> None:
        window, columns = self.entity.window, self.entity.columns
        self.cell["strain"], self.cell["early_from"] = 0, NEVER
        if window is None:
            self._refit_young()
        else:
            self._plan_refit(window)
            self._use(self._fit(columns, merge(window.shape, window.blocks)), columns, window)

    def start_over(self) -> None:
        """Begin a new window. Any present model goes on scoring until that gives one."""
        cell, self.entity.window = self.cell, None
        cell["learning"], cell["stored"], cell["held_from"], cell["misfits"] = at.YOUNG, 0, 0, 0
        cell["due"], cell["early_from"] = self.recipe.settings.warm_up, NEVER

    def freeze(self, rows: Floats) -> None:
        """Fit the plain method on exactly these rows."""
        rows = calibration.learnable(rows)
        columns = calibration.well_filled(rows, parts=1)
        rows, width = rows[:, columns], len(columns)
        tails = (len(rows) // tuning.FOLDS + 2,) * at.SCORES
        window, scored = self._cross_validate(rows, columns, Shape(width, _lags(rows), tails))
        stacked = merge(window.shape, window.blocks)
        plain = Moments.of(scored[~np.isnan(scored[:, 0]), :width])
        model = self._fit(columns, stacked, plain)
        self._use(model, columns, window)
        errors = calibration.replay(model, rows, self.recipe.rules)[1]
        if not np.isnan(errors).all():
            threshold = np.nanpercentile(errors, self.recipe.settings.percentile)
            self.cell["threshold"] = max(float(threshold), model.least_threshold)

    # Incidents

    def begin_incident(self) -> None:
        self.cell["held_from"] = self.cell["stored"]
        self._end_in_gap()

    def discard_held(self) -> None:
        """The run-up goes too, unless it led to a mere blip.

        A window that never saw the start of a blip would page for each of a server's routine ones.
        """
        cell = self.cell
        if cell["held"] > tuning.BLIP:
            run_up = min(cell["run_up"], self.recipe.quarantine)
            cell["held_from"] -= min(run_up, max(cell["held_from"] - 1, 0))
        cell["stored"] = cell["held_from"]
        self._end_in_gap()

    def _end_in_gap(self) -> None:
        """The next row to be stored does not follow on from the last."""
        if self.cell["stored"]:
            self.entity.pending[self.cell["stored"] - 1] = np.nan

    def adopt_held(self) -> None:
        entity, start, stop = self.entity, int(self.cell["held_from"]), int(self.cell["stored"])
        if entity.window is not None and stop > start:
            held = calibration.learnable(entity.pending[start:stop, entity.columns])
            calibration.blank_wild_rows(held)
            self._follow_step(held, entity.window)
            _, scored = self._cross_validate(
                held, entity.columns, entity.window.shape, entity.window
            )
            entity.pending[start:stop, entity.columns] = scored[:, : -at.SCORES]
            entity.pending[start:stop, -at.SCORES :] = scored[:, -at.SCORES :]
            self._absorb(stop)
        self.refit()

    def end_incident(self) -> None:
        cell = self.cell
        cell["open"] = cell["run_up"] = cell["suspicion"] = cell["spike_rate"] = cell["strain"] = 0
        cell["level"] = min(cell["level"], cell["usual"])
        hovering = cell["held"] > tuning.BLIP and cell["peak"] < tuning.FAINT
        cell["faded_at"], cell["changed"] = cell["rows"] if hovering else 0, 1

    def _follow_step(self, held: Floats, window: Window) -> None:
        """If only the features' levels have changed, move the window to them.

        A window with both levels in it would take any further step for ordinary variation.
        """
        entity, cell = self.entity, self.cell
        assert entity.model is not None
        counts = np.count_nonzero(~np.isnan(held), axis=0)
        step = np.nansum(held - entity.model[at.MEAN], axis=0) / np.maximum(counts, 1)
        model = Model(entity.model, int(cell["lags"]), int(cell["components"]))
        replayed = calibration.replay(model, held - step, self.recipe.rules)[0]
        if np.mean(replayed[:, len(step) + at.LEVEL_SCORE] <= cell["limit"]) >= tuning.STEP_FIT:
            window.move(step)
            entity.pending[: cell["held_from"], entity.columns] += step

    # Changed settings

    def resize_window(self) -> None:
        window = self.entity.window
        if window is not None:
            shape = self.recipe.shape(window.shape.width, window.shape.lags)
            if shape.tails != window.shape.tails:
                self.entity.window, self.cell["changed"] = window.reshaped(shape), 1

    def recalibrate(self) -> None:
        """Refit now, because errors are to be measured in another way."""
        entity, cell = self.entity, self.cell
        if cell["open"]:
            self.discard_held()
        entity.pending[:, len(entity.last_seen) + at.ERROR_SCORE] = np.nan
        cell["components"] = 0  # The next model owes nothing to the old count.
        if entity.window is not None:
            entity.window.forget_scores(at.ERROR_SCORE)
        elif cell["stored"] < self.recipe.settings.warm_up // 2:
            raise np.linalg.LinAlgError("too few rows")
        self.refit()
        cell["held_from"] = cell["stored"]

    # The young window

    def _refit_young(self) -> None:
        entity, cell, settings = self.entity, self.cell, self.recipe.settings
        grown_up = min(tuning.YOUNG_ROWS, settings.window)
        # Rows pile up only if fits keep failing.
        most = max(grown_up + tuning.ADOPTED_ROWS, settings.warm_up)
        entity.drop_oldest(cell, max(int(cell["stored"]) - most, 0))
        stored = int(cell["stored"])
        step = min(int((stored + 1) * (tuning.YOUNG_GROWTH - 1)), settings.refit_every)
        cell["due"] = max(min(stored + step, grown_up), stored + self.recipe.quarantine + 1)

        stop = max(stored - self.recipe.quarantine, 0)
        start = max(stop - settings.window, 0)
        rows = calibration.learnable(entity.pending[start:stop, : -at.SCORES])
        columns = calibration.well_filled(rows, parts=tuning.FOLDS)
        rows = rows[:, columns]
        calibration.blank_wild_rows(rows)
        shape = self.recipe.shape(len(columns), _lags(rows))
        window, _ = self._cross_validate(rows, columns, shape)
        self._use(self._fit(columns, merge(shape, window.blocks)), columns, window)
        if stored + 1 >= grown_up:
            entity.drop_oldest(cell, stop)
            entity.window, cell["learning"], cell["misfits"] = window, at.MATURE, 0
            window.start_block()
            self._plan_refit(window)
            window.trim(window.rows - 1)  # No model vetted the first rows, so they go first.

    def _fit(self, columns: Integers, stacked: Moments, plain: Moments | None = None) -> Model:
        recipe, kept = self.recipe, int(self.cell["components"])
        return fit_model(stacked, recipe.min_deviation[columns], recipe.settings, kept, plain)

    def _cross_validate(
        self, rows: Floats, columns: Integers, shape: Shape, known: Window | None = None
    ) -> tuple[Window, Floats]:
        fit = partial(self._fit, columns)
        return calibration.cross_validate(rows, shape, fit, self.recipe.rules, known)

    # The mature window

    def _absorb(self, stop: int) -> int:
        """Move pending rows into the window. The last few also stay, as the next ones' past."""
        entity, window, most = self.entity, self.entity.window, self.recipe.settings.window
        assert window is not None
        start = lags = window.shape.lags
        while start < stop:
            # Blocks start small, so that what a young model learned is soon forgotten.
            full = max(min(most // tuning.BLOCKS, (window.rows - window.newest_rows) // 2), 2)
            if window.newest_rows >= full:
                window.start_block()
            end = min(stop, start + full - window.newest_rows)
            window.add_rows(entity.pending[start - lags : end], entity.columns)
            window.add_scores(entity.pending[start:end])
            start = end
        window.trim(most)
        entity.drop_oldest(self.cell, start - lags)
        return start - lags

    def _plan_refit(self, window: Window) -> None:
        # A refit costs about the cube of the width, and a row the square.
        interval = self.recipe.settings.refit_every * max(1, window.shape.width // 256)
        self.cell["until_refit"] = min(interval, max(window.rows // 2, self.recipe.quarantine, 1))
        self._plan_chunk()

    def _plan_chunk(self) -> None:
        cell = self.cell
        reserve = self.recipe.quarantine + int(cell["lags"])
        cell["due"] = min(max(int(cell["until_refit"]), 1), tuning.CHUNK) + reserve
        capacity = max(tuning.CHUNK + reserve, int(cell["stored"]))
        if len(self.entity.pending) != capacity:
            self.entity.resize(cell, capacity)

    # Thresholds

    def _use(self, model: Model, columns: Integers, window: Window) -> None:
        cell, settings, rows = self.cell, self.recipe.settings, window.rows
        growing = rows < settings.window / 2
        # Scores from a much younger model are too high.
        enough = max(tuning.RECENT_SCORES * rows, tuning.YOUNG_ROWS) if growing else math.inf
        error = window.percentile(at.ERROR_SCORE, settings.percentile, enough)
        level = window.percentile(at.LEVEL_SCORE, self.recipe.level_percentile(rows))
        limit = max(level or 3 * calibration.expected_level(len(columns)), LEAST_LIMIT)
        cell["usual"] = min(window.usual_level(), limit)
        if self.entity.set_model(cell, model, columns):
            # A lower limit must not make the old model's level unusual.
            cell["level"] = max(cell["level"] * min(limit / cell["limit"], 1), 1)
        else:
            cell["level"] = cell["usual"]
            cell["primed"] = cell["unrest"] = cell["suspicion"] = cell["run_up"] = 0
        threshold = model.error_unit * (1.0 if error is None else error)
        cell["threshold"], cell["limit"] = max(threshold, model.least_threshold), limit
        spread = 2 * math.log(limit / cell["usual"])
        cell["allowance"] = tuning.ALLOWANCE + tuning.SPREAD_ALLOWANCE * spread
        cell["trained"] = 1
        self._allow_for_youth(rows, growing)

    def _allow_for_youth(self, rows: int, growing: bool) -> None:
        """Few rows may show only part of what is normal: expect more, and learn it sooner."""
        cell = self.cell
        cell["far_out"] = (tuning.FAR_OUT * max(tuning.FAR_OUT_TRUSTED_AT / rows, 1)) ** 2
        cell["allowance"] += tuning.YOUNG_ALLOWANCE * self.recipe.youth(rows)
        if growing and rows < tuning.EARLY_REFIT_UNTIL:
            growth = tuning.EARLY_REFIT_GROWTH * max(cell["width"] / 32, 1)  # Wide refits are dear.
            cell["early_from"] = cell["rows"] + 1 + int(growth * rows)


def _lags(rows: Floats) -> int:
    count, width = rows.shape
    return tuning.LAGS if width <= tuning.MAX_LAGGED_FEATURES and count > 2 * tuning.LAGS else 0
