"""One entity's arrays, and everything that happens to them between rows.

Young: raw rows are kept, and each refit builds the window afresh from them.
Mature: rows join the window in chunks, with the scores that they got on arrival.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial

import numpy as np

from worker.detect import calibration, tuning
from worker.detect import layout as at
from worker.detect.layout import Integers, Record, Table
from worker.detect.model import Model, address, fit_model
from worker.detect.pca import Moments
from worker.detect.settings import ModelSettings
from worker.detect.verdicts import Blame, Floats
from worker.detect.window import Shape, Window, merge, shape_of, tail_length

LEAST_LIMIT = float(np.log(2))  # A score of 1 is one feature off by one deviation: never unusual.
NEVER = 2**62
NO_COLUMNS = np.zeros(0, np.int64)


@dataclass(frozen=True)
class Recipe:
    """What all entities of a detector share."""

    settings: ModelSettings
    min_deviation: Floats  # For each feature.
    rules: Table

    def shape(self, width: int, lags: int) -> Shape:
        rows = self.settings.window
        longest_block = max(rows // tuning.BLOCKS, tuning.YOUNG_ROWS, self.settings.warm_up)
        tails = (
            tail_length(rows, p) for p in (self.settings.percentile, tuning.EVIDENCE_PERCENTILE)
        )
        return shape_of(width, lags, tuple(min(tail, longest_block) for tail in tails))

    def fit(self, columns: Integers, stacked: Moments, plain: Moments | None = None) -> Model:
        return fit_model(stacked, self.min_deviation[columns], self.settings, plain)

    @property
    def quarantine(self) -> int:
        return min(tuning.QUARANTINE, self.settings.window // 8, self.settings.warm_up // 4)


def min_deviations(features: Sequence[str], patterns: dict[str, float]) -> Floats:
    """A feature's own entry, or else that of the first pattern to match it."""

    def lookup(name: str) -> float:
        matches = (value for pattern, value in patterns.items() if fnmatchcase(name, pattern))
        return patterns.get(name, next(matches, 0.0))

    return np.array([lookup(name) for name in features], dtype=np.float64)


def lags_for(width: int, rows: int) -> int:
    return tuning.LAGS if width <= tuning.MAX_LAGGED_FEATURES and rows > 2 * tuning.LAGS else 0


class Entity:
    """Owns the arrays whose addresses are in its cell; `attach` must follow any replacement."""

    __slots__ = ("columns", "last_seen", "model", "pending", "recipe", "track", "window")

    def __init__(self, recipe: Recipe) -> None:
        features = len(recipe.min_deviation)
        self.recipe = recipe
        self.last_seen = np.zeros(features, np.int64)
        self.pending = np.empty((0, features + at.SCORES))
        self.columns: Integers = NO_COLUMNS
        self.model: Floats | None = None
        self.track: Floats | None = None
        self.window: Window | None = None

    def attach(self, cell: Record) -> None:
        cell["last_seen"] = address(self.last_seen)
        cell["pending"], cell["capacity"] = address(self.pending), len(self.pending)
        if self.model is not None and self.track is not None:
            cell["model"], cell["track"] = address(self.model), address(self.track)
            cell["columns"] = address(self.columns)

    # Pending rows

    def make_room(self, cell: Record) -> None:
        stored, due = int(cell["stored"]), int(cell["due"])
        if cell["open"] and stored - cell["held_from"] >= 2 * tuning.ADOPTED_ROWS:
            self._drop(cell, int(cell["held_from"]), stored - tuning.ADOPTED_ROWS)
        elif stored < due:
            self._resize(cell, due if cell["width"] else min(4 * stored + 1, due))
        else:
            self._resize(cell, stored + stored // 2 + 1)

    def _resize(self, cell: Record, capacity: int) -> None:
        stored, old = int(cell["stored"]), self.pending
        self.pending = np.empty((capacity, old.shape[1]))
        self.pending[:stored] = old[:stored]
        self.attach(cell)

    def _drop(self, cell: Record, start: int, stop: int) -> None:
        kept = self.pending[stop : cell["stored"]]
        self.pending[start : start + len(kept)] = kept
        cell["stored"] = start + len(kept)

    def _rows(self, start: int, stop: int) -> Floats:
        """Pending values of the modelled features."""
        if len(self.columns) == len(self.last_seen):
            return self.pending[start:stop, : len(self.columns)]
        return self.pending[start:stop, self.columns]

    # Incidents

    def begin_incident(self, cell: Record) -> None:
        """Replace the run-up by a gap: it was the start of the fault."""
        if cell["learning"] != at.FROZEN and cell["stored"]:
            run_up = min(int(cell["run_up"]) + 1, self.recipe.quarantine + 1, int(cell["stored"]))
            cell["stored"] -= run_up - 1
            self.pending[cell["stored"] - 1] = np.nan
        cell["held_from"] = cell["stored"]

    def end_incident(self, cell: Record, *, adopting: bool = False) -> None:
        if not adopting:
            cell["stored"] = cell["held_from"]
        cell["open"] = cell["run_up"] = cell["suspicion"] = cell["spike_rate"] = cell["strain"] = 0
        cell["level"] = min(
            cell["level"], calibration.usual_level(len(self.columns)), cell["limit"]
        )
        cell["closed_at"], cell["changed"] = cell["rows"], 1

    def blame(self) -> Blame:
        assert self.track is not None
        values, expected = np.full((2, 1, len(self.last_seen)), np.nan)
        shares = np.zeros_like(values)
        values[0, self.columns] = self.track[at.PEAK_VALUE]
        expected[0, self.columns] = self.track[at.PEAK_EXPECTED]
        weights = self.track[at.BLAME] + 1e-300
        shares[0, self.columns] = weights / weights.sum()
        return Blame(values, expected, shares)

    # Learning. Each of these raises LinAlgError if it cannot fit, and then keeps the last model.

    def start_over(self, cell: Record) -> None:
        """Begin a new window. Any present model goes on scoring until that gives one."""
        cell["learning"], cell["stored"], cell["held_from"], cell["misfits"] = at.YOUNG, 0, 0, 0
        cell["due"], cell["early_from"] = self.recipe.settings.warm_up, NEVER
        self.window = None

    def learn(self, cell: Record) -> bool:
        """Take in the pending rows. Returns whether it is time to `refit`."""
        if self.window is None:
            return True
        taken = int(cell["stored"]) - self.recipe.quarantine
        cell["until_refit"] -= self._absorb(cell, taken)
        self._plan_chunk(cell)
        return bool(cell["until_refit"] <= 0)

    def refit(self, cell: Record) -> None:
        cell["strain"], cell["early_from"] = 0, NEVER
        if self.window is None:
            self._refit_young(cell)
            return
        self._plan_refit(cell)
        model = self.recipe.fit(self.columns, merge(self.window.shape, self.window.blocks))
        self._install(cell, model, self.columns, self.window)

    def adopt(self, cell: Record) -> None:
        """Make the held rows part of what is normal."""
        start, stop = int(cell["held_from"]), int(cell["stored"])
        if self.window is not None and stop > start:
            held = calibration.learnable(self._rows(start, stop))
            calibration.blank_wild_rows(held)
            self._follow_step(cell, held)
            fit = partial(self.recipe.fit, self.columns)
            shape, rules = self.window.shape, self.recipe.rules
            scored = calibration.cross_validate(held, shape, fit, rules, self.window)[1]
            self.pending[start:stop, self.columns] = scored[:, : shape.width]
            self.pending[start:stop, -at.SCORES :] = scored[:, shape.width :]
            self._absorb(cell, stop)
        self.refit(cell)

    def _follow_step(self, cell: Record, held: Floats) -> None:
        """If only the levels have changed, move the window to them.

        A window with both levels in it would take any further step for ordinary variation.
        """
        assert self.window is not None and self.model is not None
        counts = np.count_nonzero(~np.isnan(held), axis=0)
        step = np.nansum(held - self.model[at.MEAN], axis=0) / np.maximum(counts, 1)
        model = Model(self.model, int(cell["lags"]), int(cell["components"]), 0.0, 1.0, 0.0)
        levels = calibration.replay(model, held - step, self.recipe.rules)[0][:, -1]
        if np.mean(levels <= cell["limit"]) >= tuning.STEP_FIT:
            self.window.move(step)
            self.pending[: cell["held_from"], self.columns] += step

    def follow_settings(self, cell: Record) -> None:
        """After loading: the window's length or the percentile may have changed."""
        if self.window is not None:
            shape = self.recipe.shape(self.window.shape.width, self.window.shape.lags)
            if shape.tails != self.window.shape.tails:
                self.window, cell["changed"] = self.window.reshaped(shape), 1

    def give_up_model(self, cell: Record) -> None:
        self.model, self.track, self.columns = None, None, NO_COLUMNS
        cell["width"] = cell["components"] = cell["open"] = cell["run_up"] = 0
        self.start_over(cell)

    def recalibrate(self, cell: Record) -> None:
        """Refit now, because errors are to be measured in another way."""
        if cell["open"]:
            cell["stored"] = cell["held_from"]
        self.pending[:, len(self.last_seen) + at.ERROR_SCORE] = np.nan
        if self.window is not None:
            self.window.forget_scores(at.ERROR_SCORE)
        elif cell["stored"] + 1 < self.recipe.settings.warm_up:
            raise np.linalg.LinAlgError("too few rows")
        self.refit(cell)
        cell["held_from"] = cell["stored"]

    def freeze(self, cell: Record, rows: Floats) -> None:
        """Fit the plain method on exactly these rows, for good."""
        rows = calibration.learnable(rows)
        columns = calibration.well_filled(rows)
        if not len(columns):
            return
        rows = rows[:, columns]
        window, scored = self._cross_validate(rows, columns, tails_for=len(rows))
        filled = scored[~np.isnan(scored[:, 0]), : len(columns)]
        model = self.recipe.fit(columns, merge(window.shape, window.blocks), Moments.of(filled))
        self._install(cell, model, columns, window)
        errors = calibration.replay(model, rows, self.recipe.rules)[1]
        if not np.isnan(errors).all():
            plain = np.nanpercentile(errors, self.recipe.settings.percentile)
            cell["threshold"] = max(float(plain), model.least_threshold)

    def _refit_young(self, cell: Record) -> None:
        settings, stored = self.recipe.settings, int(cell["stored"])
        grown_up = min(tuning.YOUNG_ROWS, settings.window)
        step = min(int((stored + 1) * (tuning.YOUNG_GROWTH - 1)), settings.refit_every)
        if stored > max(2 * grown_up, settings.warm_up, settings.window // 2):
            self._drop(cell, 0, stored - grown_up)  # Only if fits keep failing.
            stored = grown_up
        cell["due"] = max(min(stored + step, grown_up), stored + self.recipe.quarantine + 1)
        stop = stored - self.recipe.quarantine
        start = max(stop - settings.window, 0)
        rows = calibration.learnable(self.pending[start:stop, : -at.SCORES])
        columns = calibration.well_filled(rows)
        if not len(columns):
            raise np.linalg.LinAlgError("no feature has enough values")
        rows = rows[:, columns]
        calibration.blank_wild_rows(rows)
        window, _ = self._cross_validate(rows, columns)
        model = self.recipe.fit(columns, merge(window.shape, window.blocks))
        self._install(cell, model, columns, window)
        if stored + 1 >= grown_up:
            self._drop(cell, 0, stop)
            self.window, cell["learning"], cell["misfits"] = window, at.MATURE, 0
            window.start_block()
            self._plan_refit(cell)
            window.trim(window.rows - 1)  # No model vetted the first rows, so they go first.

    def _cross_validate(
        self, rows: Floats, columns: Integers, tails_for: int = 0
    ) -> tuple[Window, Floats]:
        shape = self.recipe.shape(len(columns), lags_for(len(columns), len(rows)))
        if tails_for:
            shape = Shape(shape.width, shape.lags, (tails_for // tuning.FOLDS + 2,) * at.SCORES)
        fit = partial(self.recipe.fit, columns)
        return calibration.cross_validate(rows, shape, fit, self.recipe.rules)

    def _absorb(self, cell: Record, stop: int) -> int:
        """Move pending rows into the window, but for the last few: they are the next ones' past."""
        assert self.window is not None
        window, lags, most = self.window, self.window.shape.lags, self.recipe.settings.window
        start = lags
        while start < stop:
            # Blocks start small, so that what a young model learned is soon forgotten.
            full = max(min(most // tuning.BLOCKS, (window.rows - window.newest_rows) // 2), 2)
            if window.newest_rows >= full:
                window.start_block()
            end = min(stop, start + full - window.newest_rows)
            window.add_rows(self._rows(start - lags, end))
            window.add_scores(self.pending[start:end, -at.SCORES :])
            start = end
        window.trim(most)
        self._drop(cell, 0, start - lags)
        return start - lags

    def _plan_refit(self, cell: Record) -> None:
        assert self.window is not None
        # A refit costs about the cube of the width, and a row the square.
        interval = self.recipe.settings.refit_every * max(1, len(self.columns) // 256)
        cell["until_refit"] = min(interval, max(self.window.rows // 2, self.recipe.quarantine, 1))
        self._plan_chunk(cell)

    def _plan_chunk(self, cell: Record) -> None:
        chunk = min(max(int(cell["until_refit"]), 1), tuning.CHUNK)
        reserve = self.recipe.quarantine + int(cell["lags"])
        cell["due"] = chunk + reserve
        usual = max(tuning.CHUNK + reserve, int(cell["stored"]) + 1)
        if len(self.pending) != usual:
            self._resize(cell, usual)

    def _install(self, cell: Record, model: Model, columns: Integers, window: Window) -> None:
        growing = window.rows < self.recipe.settings.window / 2
        # Scores from a much younger model are too high.
        enough = max(window.rows * 0.4, tuning.YOUNG_ROWS) if growing else np.inf
        error = window.percentile(at.ERROR_SCORE, self.recipe.settings.percentile, enough)
        level = window.percentile(at.LEVEL_SCORE, tuning.EVIDENCE_PERCENTILE, enough)
        usual = calibration.usual_level(len(columns))
        limit = max(usual + 2 if level is None else level, LEAST_LIMIT)
        if self._carry_track(model, columns):
            cell["level"] = max(cell["level"] + min(limit - cell["limit"], 0), 0)
        else:
            cell["level"], cell["primed"] = min(usual, limit - 0.3), 0
            cell["suspicion"] = cell["run_up"] = 0
        self.model, self.columns = model.packed, columns
        model.install(cell)
        self.attach(cell)
        threshold = model.error_unit * (1.0 if error is None else error)
        cell["threshold"], cell["limit"] = max(threshold, model.least_threshold), limit
        cell["far_out"] = (tuning.FAR_OUT * max(tuning.FAR_OUT_TRUSTED_AT / window.rows, 1)) ** 2
        youth = max(
            np.log(min(tuning.TRUSTED_AT, self.recipe.settings.window / 2) / window.rows), 0
        )
        cell["allowance"] = tuning.ALLOWANCE + tuning.YOUNG_ALLOWANCE * youth
        if growing and window.rows < tuning.EARLY_REFIT_UNTIL:
            cell["early_from"] = cell["rows"] + 1 + tuning.EARLY_REFIT_GROWTH * window.rows
        cell["trained"] = 1

    def _carry_track(self, model: Model, columns: Integers) -> bool:
        """Restate the latest rows in the new model's terms, if it covers the same features."""
        old, new, shape = self.model, model.packed, (at.HISTORY + model.lags, len(columns))
        same = columns is self.columns or np.array_equal(columns, self.columns)
        if old is None or self.track is None or self.track.shape != shape or not same:
            self.track = np.zeros(shape)
            return False
        history = self.track[at.HISTORY :]
        moved = history * old[at.DEVIATION] + (old[at.MEAN] - new[at.MEAN])
        bound = new[at.CAP] * new[at.DEVIATION]
        np.divide(np.minimum(np.maximum(moved, -bound), bound), new[at.DEVIATION], out=history)
        return True
