"""One row's two scores: its own error, and how much it surprises after the rows before it."""

import math

from worker.detect import layout as at
from worker.detect import tuning
from worker.detect.compiled import step, summing_step
from worker.detect.layout import Integers, Record, matrix_rows
from worker.detect.linear import add_product, dot, fill_in, solve_back
from worker.detect.pca import MAX_VALUE
from worker.detect.verdicts import Floats

step(matrix_rows)
MAX_STAND_IN = 5.0  # Times the row's other deviations: a long run of them must not wander off.


@step
def standardize(
    values: Floats, columns: Integers, model: Floats, work: Floats, missing: Integers
) -> int:
    """Set VALUE and Z. Lists the missing features, and returns how many they are."""
    count = 0
    for j in range(len(columns)):
        value = work[at.VALUE, j] = values[columns[j]]
        if not math.isfinite(value):
            work[at.VALUE, j] = model[at.MEAN, j]
            missing[count] = j
            count += 1
    for j in range(len(columns)):
        z = (work[at.VALUE, j] - model[at.MEAN, j]) / model[at.DEVIATION, j]
        work[at.Z, j] = min(max(z, -model[at.CAP, j]), model[at.CAP, j])
    for j in missing[:count]:
        work[at.VALUE, j] = math.nan
    return count


@step
def reconstruct(
    cell: Record, model: Floats, work: Floats, missing: Integers, factor: Floats
) -> None:
    """Set REBUILT. Missing entries of Z take the values that suit the others best."""
    _, _, precision, components = matrix_rows(cell.width, cell.lags)
    z, projected, rebuilt = work[at.Z], work[at.SPARE], work[at.REBUILT]
    if len(missing):
        fill_in(z, model[precision:], missing, factor)
    kept = model[components:]
    for k in range(cell.components):
        projected[k] = dot(kept[k], z, cell.width)
    for j in range(cell.width):
        rebuilt[j] = 0.0
    add_product(rebuilt, projected, model, components, cell.components)
    for j in range(cell.width):
        rebuilt[j] *= model[at.GAIN, j]


@summing_step
def measure_error(
    cell: Record, measure: int, model: Floats, work: Floats, missing: Integers
) -> float:
    """The row's error. Sets PARTS, whose squares are in proportion to each feature's share."""
    z, parts, width = work[at.Z], work[at.PARTS], cell.width
    if measure == at.WEIGHTED:
        precision = matrix_rows(width, cell.lags)[2]
        total = weigh(z, parts, model, precision)
        for j in range(width):
            parts[j] /= math.sqrt(model[precision + j, j])
        return total
    if measure == at.STANDARDIZED:
        for j in range(width):
            parts[j] = max(abs(z[j] - work[at.REBUILT, j]) - model[at.SLACK, j], 0.0)
    else:
        for j in range(width):
            residual = abs(work[at.VALUE, j] - in_units(work[at.REBUILT, j], model, j))
            residual -= model[at.SLACK, j] * model[at.DEVIATION, j]
            parts[j] = min(max(residual, 0.0), MAX_VALUE)
    for j in missing:
        parts[j] = 0.0
    total = dot(parts, parts, width)
    return math.sqrt(total) if measure == at.EUCLIDEAN else total


@step
def measure_surprise(
    cell: Record, model: Floats, history: Floats, work: Floats, missing: Integers, factor: Floats
) -> float:
    """The weighted error of what the rows before did not predict. Sets PREDICTED to WEIGHED."""
    predictor, precision, _, _ = matrix_rows(cell.width, cell.lags)
    predicted, clipped = work[at.PREDICTED], work[at.CLIPPED]
    for j in range(cell.width):
        predicted[j] = model[at.INTERCEPT, j]
    add_product(predicted, history, model, predictor, cell.lags * cell.width)
    for j in range(cell.width):
        surprise = work[at.SURPRISE, j] = work[at.Z, j] - predicted[j]
        # An extrapolation is less sure. Any discount on usual rows would upset their correlations.
        beyond = max(predicted[j] * predicted[j] - tuning.USUAL_RANGE**2, 0.0)
        surprise /= math.sqrt(1.0 + tuning.EXTRAPOLATION * beyond)
        bound = tuning.SURPRISE_CLIP * model[at.SURPRISE_DEVIATION, j]
        clipped[j] = min(max(surprise, -bound), bound)
    if len(missing):
        fill_in(clipped, model[precision:], missing, factor)
        _draw_stand_ins(cell, model, work, missing, factor)
    together = weigh(clipped, work[at.WEIGHED], model, precision)
    if not cell.lags:  # Without a prediction, separate surprises would only follow the load.
        return together
    scaled = work[at.SPARE]
    for j in range(cell.width):
        scaled[j] = clipped[j] / model[at.SURPRISE_DEVIATION, j]
    return together + tuning.SEPARATELY * (dot(scaled, scaled, cell.width) - together)


@step
def expect_no_surprise(work: Floats, width: int) -> None:
    """In place of `measure_surprise`, while there is no history to predict from."""
    for j in range(width):
        work[at.PREDICTED, j] = work[at.REBUILT, j]
        work[at.SURPRISE, j] = work[at.CLIPPED, j] = work[at.WEIGHED, j] = 0.0


@step
def _draw_stand_ins(
    cell: Record, model: Floats, work: Floats, missing: Integers, factor: Floats
) -> None:
    """Replace missing entries of Z by plausible draws, to be learned and predicted from.

    The most likely values would be too tidy: a model that learned them would shrink its variances.
    """
    noise = factor[len(missing)]
    for i in range(len(missing)):
        noise[i] = _coin(cell.rows * 1024 + i)
    solve_back(factor, len(missing))
    for j in missing:
        work[at.Z, j] = 0.0
    bound = MAX_STAND_IN * math.sqrt(1 + distance_from_mean(work, cell.width))
    for i in range(len(missing)):
        j = missing[i]
        if model[at.CAP, j] != tuning.CONSTANT_MOVE:
            draw = work[at.PREDICTED, j] + work[at.CLIPPED, j] + noise[i]
            work[at.Z, j] = min(max(draw, -bound), bound)
        work[at.SURPRISE, j] = 0.0


@step
def _coin(seed: int) -> float:
    """1 or -1, as if at random."""
    for _ in range(3):
        seed = ((seed ^ (seed >> 15)) & 0x7FFFFFFF) * 0x2C1B3C6D & 0x7FFFFFFF
    return 1.0 if seed >> 30 else -1.0


@step
def weigh(vector: Floats, out: Floats, model: Floats, precision: int) -> float:
    """Set out to P vector, and return vector' P vector."""
    width = model.shape[1]
    for j in range(width):
        out[j] = 0.0
    add_product(out, vector, model, precision, width)
    return max(dot(out, vector, width), 0.0)


@summing_step
def distance_from_mean(work: Floats, width: int) -> float:
    total = 0.0
    for j in range(width):
        total += min(work[at.Z, j] * work[at.Z, j], tuning.FAR_OUT_CLIP**2)
    return total / width


@step
def has_wild_feature(model: Floats, work: Floats) -> bool:
    wild = 0
    for j in range(model.shape[1]):
        wild += abs(work[at.SURPRISE, j]) > tuning.WILD_SURPRISE * model[at.SURPRISE_DEVIATION, j]
    return wild > 0


@step
def remember(cell: Record, track: Floats, work: Floats) -> None:
    history = track[at.HISTORY :]
    for lag in range(cell.lags - 1, -1, -1):
        newer, older = history[lag - 1] if lag else work[at.Z], history[lag]
        for j in range(cell.width):
            older[j] = newer[j]
    cell.primed = min(cell.primed + 1, cell.lags)


@step
def in_units(z: float, model: Floats, j: int) -> float:
    value: float = z * model[at.DEVIATION, j] + model[at.MEAN, j]
    return value
