"""The labelled files, and which of them the defaults were tuned on."""

import csv
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

LABEL = "anomaly"
NOT_FEATURES = (LABEL, "changepoint", "datetime")
SERVERS = ("smd", "asd")
TEP_TRAINING_ROWS = 500


@dataclass(frozen=True)
class Cause:
    first_row: int
    last_row: int
    features: frozenset[str]


@dataclass(frozen=True)
class Recording:
    """One run of a detector. Row numbers are those of the file."""

    group: str  # The data set, and how it is run.
    path: Path
    first_judged: int
    tuning: bool
    causes: tuple[Cause, ...]
    start: int = 0  # The detector sees no row before this.
    fit_on: int | None = None

    @property
    def name(self) -> str:
        return f"{self.group}-{self.path.parent.name}-{self.path.name}"

    def table(self) -> pa.Table:
        options = pyarrow.csv.ParseOptions(delimiter=";" if self.group == "skab" else ",")
        return pyarrow.csv.read_csv(self.path, parse_options=options)

    def features(self) -> pa.Table:
        """What a detector sees: no labels."""
        table = self.table().slice(self.start)
        return table.select([name for name in table.column_names if name not in NOT_FEATURES])

    def judged_labels(self) -> NDArray[np.bool_]:
        return self.table()[LABEL].to_numpy()[self.first_judged :] > 0


def load(folder: Path) -> list[Recording]:
    """Every run. In each set, the first, third, fifth... file with a fault is a tuning file."""
    causes = _causes(folder)
    recordings, counts = [], defaultdict(int)
    for line in _lines(folder / "manifest.csv"):
        group, path, first = line["set"], folder / line["file"], int(line["first_judged_row"])
        counts[group] += not is_healthy_tep(path)
        recording = Recording(group, path, first, counts[group] % 2 == 1, causes[line["file"]])
        recordings.append(recording)
        if group == "tep":
            recordings.append(replace(recording, group="tep frozen", fit_on=TEP_TRAINING_ROWS))
        if group in SERVERS:
            recordings.append(replace(recording, group=f"{group} cold", start=first))
    return recordings


def is_healthy_tep(path: Path) -> bool:
    return path.name.startswith("fault00")


def _causes(folder: Path) -> dict[str, tuple[Cause, ...]]:
    causes = defaultdict(tuple)
    for line in _lines(folder / "causes.csv"):
        features = frozenset(line["features"].split())
        causes[line["file"]] += (Cause(int(line["first_row"]), int(line["last_row"]), features),)
    return causes


def _lines(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines()))
