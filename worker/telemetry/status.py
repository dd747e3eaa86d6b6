"""What the worker's loop reports."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from worker.detect.verdicts import Overview


@dataclass
class Tally:
    """Work done since the last commit. It is counted only once that commit succeeds."""

    records: Counter[str] = field(default_factory=Counter)  # accepted, rejected, tombstone, ...
    rejections: Counter[str] = field(default_factory=Counter)  # By Rejection.code.
    rows: Counter[str] = field(default_factory=Counter)  # By RowStatus name, in lower case.
    error_ratios: list[NDArray[np.float64]] = field(default_factory=list)  # NaN if not scored.
    fragments: int = 0
    alerts: int = 0
    incidents_opened: int = 0
    incidents_resolved: Counter[str] = field(default_factory=Counter)  # By reason.
    refit_seconds: list[float] = field(default_factory=list)
    failed_refits: int = 0
    evicted: int = 0
    lost_offsets: int = 0  # Input that aged out before it was read.
    state_bytes: int = 0


@dataclass(frozen=True)
class PartitionStatus:
    partition: int
    restoring: bool  # Loading state or replaying input; nothing is published yet.
    lag: int | None  # Records; None until known.
    delay_seconds: float  # Age of the last record read, or 0 when caught up.
    open_incidents: dict[str, dict[str, float]]  # As published: entity -> feature -> share.
    overview: Overview | None  # None until there is a detector.
