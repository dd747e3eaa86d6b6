"""What the detector says about rows and entities."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Reason = Literal["recovered", "rebaselined", "no_data"]


class RowStatus(IntEnum):
    SCORED = 0
    WARMING = 1
    UNSCORABLE = 2  # Too few of the model's features are present.
    OVERFLOW = 3  # The entity did not fit under the cap.


@dataclass(frozen=True)
class Blame:
    """Arrays of shape (cases, features), in the user's units. A missing value is NaN."""

    values: Floats
    expected: Floats
    shares: Floats  # Each case's shares sum to 1.


@dataclass(frozen=True)
class Transition:
    """An incident opens (no reason) or closes."""

    row: int  # Position in the batch; -1 when no row caused it.
    entity: str
    reason: Reason | None
    peak_evidence: float
    blame: Blame  # One case.


@dataclass(frozen=True)
class Verdicts:
    """One entry for each row of a batch. Scores are finite where scored and NaN elsewhere."""

    status: NDArray[np.int8]  # RowStatus
    error: Floats
    threshold: Floats
    evidence: Floats  # Above 1 is unusual.
    in_incident: NDArray[np.bool_]  # From the row that opens one up to, not with, the closing row.
    alert_rows: NDArray[np.intp]  # Rows whose error exceeds the threshold, ascending.
    alert_blame: Blame  # One case for each of alert_rows.
    transitions: list[Transition]  # In row order.
    refit_seconds: list[float]  # One for each refit, by the detector's timer.
    failed_refits: int
    evicted: int
    reconstructed: Floats | None = None  # (rows, features); only with `detail`.
    predicted: Floats | None = None


@dataclass(frozen=True)
class EntityView:
    entity: str
    evidence: float  # Of its latest row.
    error_ratio: float  # Latest error over its threshold.
    blame: dict[str, float]  # Main features and their shares, largest first.
    dead_features: list[str]  # Once reported, now missing for long.


@dataclass(frozen=True)
class Overview:
    """A cheap summary of all entities, for metrics."""

    warming: int
    ready: int
    mean_components: float  # Over ready models; 0 without any.
    mean_variance_kept: float
    with_dead_features: int
    most_unusual: list[EntityView]
