"""An entity's model: a PCA of single rows, and a predictor of each row from those before it."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from worker.detect import layout as at
from worker.detect import tuning
from worker.detect.layout import Record
from worker.detect.pca import (
    NO_VARIANCE,
    CorrelationPCA,
    Moments,
    fit_moments,
    noise_variance,
    padded_inverse,
    variance_floor,
)
from worker.detect.settings import Measure, ModelSettings
from worker.detect.verdicts import Floats

TINY = 1e-300
LEAST_RIDGE = 1e-6


@dataclass(frozen=True)
class Model:
    packed: Floats  # As layout.py describes.
    lags: int
    components: int
    variance_kept: float = 0.0
    error_unit: float = 1.0  # Where the threshold would lie if residuals were Gaussian.
    least_threshold: float = 0.0  # Errors below this are rounding.

    def install(self, cell: Record) -> None:
        """Point the compiled loop at this model. The caller keeps `packed` alive."""
        cell["model"], cell["width"] = address(self.packed), self.packed.shape[1]
        cell["lags"], cell["components"] = self.lags, self.components
        cell["variance_kept"], cell["error_unit"] = self.variance_kept, self.error_unit


def address(array: at.Table) -> int:
    return array.ctypes.data


def fit_model(
    stacked: Moments,
    min_deviation: Floats,
    settings: ModelSettings,
    kept_before: int,
    plain: Moments | None = None,
) -> Model:
    """Fit on the moments of rows laid side by side with those before them, newest first.

    Given `plain`, the PCA is of exactly those moments, with as many components as were asked for.
    """
    width = len(min_deviation)
    single = plain or stacked.first(width)
    pca = fit_moments(
        single,
        min_deviation,
        settings.components,
        settings.error,
        settings.rescale,
        leave_residual=plain is None,
        kept_before=kept_before,
    )
    intercept, predictor, left = _regress(stacked, pca)
    floor = variance_floor(pca.variances, stacked.count)
    usual = np.abs(left.diagonal())
    padding = floor + pca.slack**2 + (pca.cap == tuning.CONSTANT_MOVE)
    vectors = [pca.mean, pca.deviation, pca.cap, pca.slack, pca.gain]
    vectors += [intercept, np.sqrt(usual + padding), pca.variances]
    precision = padded_inverse(left, padding)
    precision *= _steady_scale(left, precision, usual / (usual + padding), stacked.count)
    matrices = [predictor, precision, pca.precision, pca.components]
    packed = np.concatenate(vectors + matrices, axis=None).reshape(-1, width)
    unit, least = _error_scale(pca, single, settings.percentile)
    if not (np.isfinite(packed).all() and math.isfinite(unit)):
        raise np.linalg.LinAlgError("the model is not finite")
    lags = len(predictor) // width
    return Model(packed, lags, len(pca.components), pca.variance_kept, unit, least)


def unpack_pca(packed: Floats, lags: int, measure: Measure) -> CorrelationPCA:
    _, _, precision, components = at.matrix_rows(packed.shape[1], lags)
    return CorrelationPCA(
        measure=measure,
        mean=packed[at.MEAN],
        deviation=packed[at.DEVIATION],
        variances=packed[at.VARIANCES],
        components=packed[components:],
        gain=packed[at.GAIN],
        precision=packed[precision:components],
        cap=packed[at.CAP],
        slack=packed[at.SLACK],
    )


def _regress(stacked: Moments, pca: CorrelationPCA) -> tuple[Floats, Floats, Floats]:
    """Ridge regression of a standardised row on its past: intercept, weights, covariance left."""
    width = len(pca.mean)
    scale = (pca.cap != tuning.CONSTANT_MOVE) / pca.deviation
    mean = ((stacked.mean.reshape(-1, width) - pca.mean) * scale).ravel()
    scale = np.concatenate([scale] * (len(mean) // width))
    covariance = stacked.covariance * scale * scale[:, None]
    past, cross = covariance[width:, width:].copy(), covariance[width:, :width]
    # Twin features could predict each other as well as themselves, until the day they part.
    noise = noise_variance(pca.variances, stacked.count)
    pull = min(tuning.OWN_PAST, tuning.OWN_PAST_SHARE_OF_NOISE * noise)
    target = cross.copy()
    target.reshape(-1)[: width * width : width + 1] *= 1 + pull
    crowding = min(len(past) / stacked.count, 1.0) ** 6  # Matters only when rows are very few.
    slack = np.concatenate([pca.slack**2] * (len(mean) // width))[width:]
    ridge = LEAST_RIDGE + pull + crowding + slack
    past.reshape(-1)[:: len(past) + 1] += ridge
    weights = np.asarray(np.linalg.solve(past, target), dtype=np.float64)
    explained = weights.T @ (2 * cross - target + ridge[:, None] * weights)
    left = covariance[:width, :width] - (explained + explained.T) / 2
    return mean[:width] - mean[width:] @ weights, weights, left


def _steady_scale(covariance: Floats, precision: Floats, counted: Floats, rows: int) -> float:
    """A factor that makes new rows score about 1 a feature, however few rows the model has seen.

    Scores then stay comparable between refits. Their mean on new rows follows from that on the
    fitted ones, by generalised cross-validation.
    """
    fitted = float(np.vdot(covariance, precision))
    return (float(counted.sum()) + 1) / (fitted / max(1 - fitted / rows, 0.1) + 1)


def _error_scale(pca: CorrelationPCA, moments: Moments, percentile: float) -> tuple[float, float]:
    """The error's percentile if residuals were Gaussian, and the size of its rounding.

    Errors are remembered in that unit, so that they remain comparable when a refit keeps another
    number of components. It is Wilson and Hilferty's approximation to a scaled chi-square.
    """
    correlation = moments.covariance / pca.deviation / pca.deviation[:, None]
    in_units = pca.measure in ("euclidean", "squared")
    largest = float(pca.deviation.max()) if in_units else 1.0
    if pca.measure == "weighted":
        residuals = correlation @ pca.precision
    else:
        leftover = pca.components.T @ (pca.components * -pca.gain)
        leftover.reshape(-1)[:: len(leftover) + 1] += 1
        if in_units:
            leftover *= pca.deviation / largest
        residuals = leftover.T @ correlation @ leftover
    mean = max(float(residuals.trace()), NO_VARIANCE)
    spread = 2 / 9 * min(abs(float(np.vdot(residuals, residuals.T))) / mean**2, 1.0)
    cube_root = 1 - spread + NormalDist().inv_cdf(percentile / 100) * math.sqrt(spread)
    unit, least = mean * max(cube_root, 0.1) ** 3, NO_VARIANCE
    if pca.measure == "euclidean":
        return math.sqrt(unit) * largest, math.sqrt(least) * largest
    return max(unit * largest**2, TINY), max(least * largest**2, TINY)
