"""What a backtest reads, and what it finds."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from worker.config import Settings
from worker.detect import Detector
from worker.events import Incident
from worker.ingest.types import Integers
from worker.pipeline import Scored

NONE = -1  # In place of the number of an entity, an incident or a row.
NOT_SELECTED = "left out by input.features or input.exclude"


@dataclass(frozen=True)
class Table:
    """A batch of rows from a file that has columns."""

    columns: dict[str, NDArray[np.generic]]
    offsets: Integers
    unreadable: dict[int, str] = field(default_factory=dict)  # Reasons, by offset.


@dataclass(frozen=True)
class Stream:
    """A file or a partition. Its reader may add to `columns` and `notes` until it ends."""

    name: str
    partition: int
    settings: Settings  # With whatever was worked out from the file filled in.
    partitions: int | None = None  # How many its topic has. None for a file.
    columns: dict[str, str] = field(default_factory=dict)  # Why each is no feature, if it is none.
    notes: list[str] = field(default_factory=list)

    def with_input(self, **changes: object) -> "Stream":
        changed = self.settings.input.model_copy(update=changes)
        return replace(self, settings=self.settings.model_copy(update={"input": changed}))


@dataclass
class Episode:
    """An incident, from the row that opened it to the one that closed it."""

    message: Incident  # As last published.
    first_row: int
    closing_row: int | None = None


@dataclass
class Result:
    """The totals of one stream."""

    stream: Stream
    features: tuple[str, ...] = ()
    missing: Counter[str] = field(default_factory=Counter)  # Values, by feature.
    entities: list[str] = field(default_factory=list)
    outcomes: Counter[str] = field(default_factory=Counter)
    first_rejections: list[str] = field(default_factory=list)
    alerts: int = 0
    episodes: list[Episode] = field(default_factory=list)
    rows: int = 0  # Those that reached the detector.
    unlabelled: int = 0
    incidents_by_sensitivity: Counter[float] = field(default_factory=Counter)  # For a report.
    detector: Detector | None = None  # For a report.


@dataclass(frozen=True)
class Judged:
    """A batch of scored rows. Each row's offset is its number in the scores file."""

    scored: Scored
    entities: Integers  # Positions in Result.entities.
    episodes: Integers  # Positions in Result.episodes, or NONE.

    @property
    def evidence(self) -> NDArray[np.float64]:
        """Zero where there is no verdict."""
        return np.nan_to_num(self.scored.verdicts.evidence)


@dataclass(frozen=True)
class Lines:
    """The next lines of the scores file: the rows of a batch, and the input that gave no row."""

    numbers: Integers
    rows: Integers  # Positions in the batch, or NONE.
