"""Learning from raw rows: at the start, and when an incident is adopted.

Thresholds need scores from a model that has not seen the rows. So the rows are cut into
contiguous folds, and each is scored, and has its missing values filled, by a model of the rest.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from worker.detect import layout as at
from worker.detect import tuning
from worker.detect.batch import Batch
from worker.detect.layout import Integers, Table
from worker.detect.model import Model, address
from worker.detect.pca import MAX_VALUE, Moments
from worker.detect.verdicts import Floats
from worker.detect.window import Shape, Window, merge


def replay(model: Model, rows: Floats, rules: Table) -> tuple[Floats, Floats]:
    """Rows as the model would store them (filled in, then SCORES), and their errors."""
    count, width = rows.shape
    stored = np.empty((count, width + at.SCORES))
    track = np.zeros((at.HISTORY + model.lags, width))
    columns, last_seen = np.arange(width), np.zeros(width, np.int64)
    cells = np.zeros(1, at.CELL)
    cell = cells[0]
    model.install(cell)
    cell["pending"], cell["track"] = address(stored), address(track)
    cell["columns"], cell["last_seen"] = address(columns), address(last_seen)
    cell["resident"], cell["learning"] = 1, at.YOUNG
    cell["capacity"], cell["due"] = count, count + 1
    cell["early_from"] = count + 1
    cell["threshold"] = cell["far_out"] = np.inf
    cell["level"] = cell["usual"] = cell["limit"] = expected_level(width)
    replaying = rules.copy()
    replaying["replay"] = 1
    batch = Batch(np.ascontiguousarray(rows), np.zeros(count, np.int64), replaying)
    batch.run(cells, 0, count)
    return stored, batch.scores[at.ERROR]


def expected_level(width: int) -> float:
    """Before any rows have been scored."""
    return float(np.sqrt(1 + 0.8 * width))


def cross_validate(
    rows: Floats,
    shape: Shape,
    fit: Callable[[Moments], Model],
    rules: Table,
    known: Window | None = None,
) -> tuple[Window, Floats]:
    """A window with one block for each fold, and the rows as `replay` gives them.

    The models also know the rows of the window `known`.
    """
    incomplete = np.isnan(rows)
    has_holes = bool((incomplete.any(axis=1) > incomplete.all(axis=1)).any())
    result = np.full((len(rows), shape.width + at.SCORES), np.nan)
    result[:, : shape.width] = interpolate(rows) if has_holes else rows
    edges = [len(rows) * fold // tuning.FOLDS for fold in range(tuning.FOLDS + 1)]
    folds = [(max(start - shape.lags, 0), start, stop) for start, stop in pairwise(edges)]

    window = _window_of(result, folds, shape)
    for _ in range(tuning.FILLING_PASSES if has_holes else 1):
        for fold, (lead_in, start, stop) in enumerate(folds):
            others = window.blocks[[other for other in range(len(folds)) if other != fold]]
            if known is not None:
                others = np.concatenate((others, known.blocks))
            try:
                model = fit(merge(shape, others))
            except np.linalg.LinAlgError:
                continue  # The other folds still give scores.
            replayed = replay(model, rows[lead_in:stop], rules)[0][start - lead_in :]
            np.copyto(result[start:stop], replayed, where=~np.isnan(replayed))
        if has_holes:
            window = _window_of(result, folds, shape)
    for fold, (_, start, stop) in enumerate(folds):
        window.add_scores(result[start:stop], fold)
    return window, result


def _window_of(rows: Floats, folds: list[tuple[int, int, int]], shape: Shape) -> Window:
    window = Window(shape)
    for fold, (lead_in, _, stop) in enumerate(folds):
        window.newest = fold
        window.add_rows(rows[lead_in:stop], np.arange(shape.width))
    return window


def interpolate(rows: Floats) -> Floats:
    """A first guess at missing values. Gaps, where the whole row is missing, stay."""
    filled, missing = rows.copy(), np.isnan(rows)
    for column in np.flatnonzero(missing.any(axis=0) > missing.all(axis=0)):
        holes, known = np.flatnonzero(missing[:, column]), np.flatnonzero(~missing[:, column])
        # Holding the first or last value for long would pass for a very steady feature.
        values = rows[known, column]
        middle = values[0] + (values - values[0]).mean()
        filled[holes, column] = np.interp(holes, known, values, left=middle, right=middle)
    filled[np.isnan(filled).any(axis=1) | missing.all(axis=1)] = np.nan
    return filled


def learnable(rows: Floats) -> Floats:
    """A copy in which values too large to square count as missing."""
    return np.where(np.abs(rows) <= MAX_VALUE, rows, np.nan)


def well_filled(rows: Floats, parts: int) -> Integers:
    """The columns with enough values to model, in most of this many stretches of the rows."""
    present = ~np.isnan(rows)
    counts = present.sum(axis=0)
    enough = counts >= max(min(tuning.MIN_VALUES, counts.max() // 2), 2)
    if not present.all():
        stretches = np.array_split(present[present.any(axis=1)], parts)
        enough &= np.sum([stretch.any(axis=0) for stretch in stretches], axis=0) > parts / 2
    if not enough.any():
        raise np.linalg.LinAlgError("no feature has enough values")
    return np.flatnonzero(enough)


def blank_wild_rows(rows: Floats) -> None:
    """Turn into gaps the few rows that lie so far out that they would blind the model."""
    ordered = np.sort(rows, axis=0)  # NaN goes last.
    last = np.count_nonzero(~np.isnan(rows), axis=0) - 1
    columns = np.arange(rows.shape[1])
    low, high = ordered[last // 10, columns], ordered[last - last // 10, columns]
    margin = np.where(high > low, tuning.WILD_RANGES * (high - low), np.inf)
    wild = (rows < low - margin) | (rows > high + margin)
    wild_rows = wild.any(axis=1)
    if np.count_nonzero(wild_rows) <= len(rows) // 4:
        rows[wild_rows] = np.nan
