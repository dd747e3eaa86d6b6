"""Principal component analysis of the correlation matrix."""

from dataclasses import dataclass
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from worker.detect import tuning
from worker.detect.settings import Measure, check_components
from worker.detect.verdicts import Floats

# Bounds that keep every square, and sums of them, finite.
MAX_VALUE = 1e150
MAX_DEVIATIONS = 1e100
ROUNDING = 1e-14  # A deviation below this share of the mean is no variation at all.
NO_VARIANCE = 1e-12  # Likewise for a variance of standardised values.


@dataclass(frozen=True)
class CorrelationPCA:
    """A fitted model of d features that keeps k components.

    Methods take one row (d,) or many (n, d), in the user's units.
    """

    measure: Measure
    mean: Floats  # (d,)
    deviation: Floats  # (d,); tiny but positive for a constant feature.
    variances: Floats  # (d,): the eigenvalues, in falling order.
    components: Floats  # (k, d): the kept eigenvectors. Their signs are arbitrary.
    gain: Floats  # (d,): multiplies the reconstruction; 1 without `rescale`.
    precision: Floats  # (d, d): the inverse correlation matrix, with a floor under each variance.
    cap: Floats  # (d,): standardised values are clipped to this.
    slack: Floats  # (d,): standardised residuals up to this count as none.

    @classmethod
    def fit(
        cls,
        values: ArrayLike,
        components: int | float = 0.9,
        *,
        error: Measure = "standardized",
        rescale: bool = False,
    ) -> "CorrelationPCA":
        """Fit on (n, d) complete rows. `components` is a count, or a share of variance."""
        rows = np.asarray(values, dtype=np.float64)
        if rows.ndim != 2 or len(rows) < 2 or rows.shape[1] == 0:
            raise ValueError(f"need a table of at least two rows; got shape {rows.shape}")
        if not (np.abs(rows) <= MAX_VALUE).all():
            raise ValueError(f"values must not be missing, nor beyond {MAX_VALUE:g}")
        if error not in get_args(Measure):
            raise ValueError(f"error must be one of {', '.join(get_args(Measure))}")
        if check_components(components) > rows.shape[1]:
            raise ValueError(f"cannot keep {components} components of {rows.shape[1]} features")
        no_minimum = np.zeros(rows.shape[1])
        return fit_moments(Moments.of(rows), no_minimum, components, error, rescale)

    @property
    def variance_kept(self) -> float:
        """The share of all variance that the kept components explain."""
        total = self.variances.sum()
        return float(self.variances[: len(self.components)].sum() / total) if total > 0 else 0.0

    def standardize(self, values: ArrayLike) -> Floats:
        rows = np.asarray(values, dtype=np.float64)
        if rows.shape[-1:] != self.mean.shape:
            raise ValueError(f"need rows of {len(self.mean)} features; got shape {rows.shape}")
        with np.errstate(over="ignore"):
            return np.clip((rows - self.mean) / self.deviation, -self.cap, self.cap)

    def project(self, values: ArrayLike) -> Floats:
        """Coordinates along the kept components."""
        return self.standardize(values) @ self.components.T

    def reconstruct(self, values: ArrayLike) -> Floats:
        """What the kept components make of each row, in the user's units."""
        return self._reconstruct_standardized(values) * self.deviation + self.mean

    def error(self, values: ArrayLike) -> Floats:
        """Each row's reconstruction error, by the measure chosen at `fit`."""
        z = self.standardize(values)
        if self.measure == "weighted":
            residual, weighted = z, z @ self.precision
        elif self.measure == "standardized":
            residual = z - self._reconstruct_standardized(values)
            residual = weighted = _beyond(residual, self.slack)
        else:
            residual = np.asarray(values) - self.reconstruct(values)
            residual = weighted = _beyond(residual, self.slack * self.deviation)
        total: Floats = (residual * weighted).sum(axis=-1)
        return np.sqrt(total) if self.measure == "euclidean" else total

    def _reconstruct_standardized(self, values: ArrayLike) -> Floats:
        return self.project(values) @ self.components * self.gain


@dataclass(frozen=True)
class Moments:
    count: int
    mean: Floats
    covariance: Floats

    @classmethod
    def of(cls, rows: Floats) -> "Moments":
        shifted = rows - rows[0]  # Makes a constant feature exactly 0.
        offset = shifted.mean(axis=0)
        shifted -= offset
        return cls(len(rows), rows[0] + offset, shifted.T @ shifted / (len(rows) - 1))

    def first(self, width: int) -> "Moments":
        return Moments(self.count, self.mean[:width], self.covariance[:width, :width])


def fit_moments(
    moments: Moments,
    min_deviation: Floats,
    components: int | float,
    measure: Measure,
    rescale: bool,
    *,
    leave_residual: bool = False,
    kept_before: int = 0,
) -> CorrelationPCA:
    """With `leave_residual`, even a count of components stops short of reconstructing all."""
    spread = np.sqrt(np.abs(moments.covariance.diagonal()))
    rounding = np.abs(moments.mean) * ROUNDING + 1 / MAX_VALUE
    varies = spread > rounding
    deviation = np.maximum(np.maximum(spread, rounding), min_deviation)
    scale = varies / deviation
    correlation = moments.covariance * scale * scale[:, None]

    rising, vectors = np.linalg.eigh(correlation)
    variances = np.maximum(rising[::-1], 0)
    count = _count_components(variances, components, int(varies.sum()), leave_residual, kept_before)
    kept = vectors.T[::-1][:count]

    constant = deviation == rounding
    slack = min_deviation / deviation
    padding = variance_floor(variances, moments.count) + slack**2 + constant
    return CorrelationPCA(
        measure=measure,
        mean=moments.mean,
        deviation=deviation,
        variances=variances,
        components=kept,
        gain=_rescaling(variances[:count], kept) if rescale else np.ones(len(variances)),
        precision=padded_inverse(correlation, padding),
        cap=np.where(constant, tuning.CONSTANT_MOVE, MAX_DEVIATIONS),
        slack=slack,
    )


def noise_variance(variances: Floats, rows: int) -> float:
    """The median variance of the components that have any."""
    count = min(int(np.count_nonzero(variances > NO_VARIANCE)), rows - 1)
    return float(variances[max(count - 1, 0) // 2])


def variance_floor(variances: Floats, rows: int) -> float:
    """What is added to each variance, so that no direction is trusted without limit.

    Few rows understate the smallest variances, so the floor rises with features per row.
    """
    noise = noise_variance(variances, rows)
    floor = min(tuning.VARIANCE_FLOOR, tuning.FLOOR_SHARE_OF_NOISE * noise)
    return max(floor, 1e-6) + min(noise, 1.0) * min(len(variances) / rows, 1.0) ** 4


def padded_inverse(matrix: Floats, padding: Floats | float) -> Floats:
    """The inverse of the matrix with `padding` added to its diagonal."""
    padded = matrix.copy()
    padded.reshape(-1)[:: len(padded) + 1] += padding
    return np.asarray(np.linalg.inv(padded), dtype=np.float64)


def _count_components(
    variances: Floats, components: int | float, varying: int, leave_residual: bool, kept_before: int
) -> int:
    # An eigenvector without variance is arbitrary, and would hide a move in its direction.
    most = int(np.count_nonzero(variances > NO_VARIANCE))
    if components < 1 or leave_residual:
        most = min(most, max(varying - 1, 0))
    if components < 1:
        explained = variances.cumsum()
        # A count that went to and fro between refits would never have a threshold of its own.
        ample = 1 - (1 - components) * tuning.SHEDDING
        needed, justified = (
            explained.searchsorted(np.array([components, ample]) * explained[-1]) + 1
        )
        components = int(max(needed, min(kept_before, justified)))
    return int(min(components, most))


def _rescaling(variances: Floats, components: Floats) -> Floats:
    reconstructed = variances @ components**2
    return 1 / np.sqrt(np.where(reconstructed > NO_VARIANCE, reconstructed, 1.0))


def _beyond(residual: Floats, slack: Floats) -> Floats:
    return np.clip(np.abs(residual) - slack, 0, MAX_VALUE)
