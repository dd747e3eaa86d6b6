"""Runs `anomaly-worker backtest`, and reads what it wrote."""

import io
import json
import multiprocessing
import os
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.detection.measures import Outcome
from benchmarks.detection.recordings import Recording
from worker import cli
from worker.backtest.types import NONE
from worker.detect import tuning


@dataclass(frozen=True)
class Variant:
    """The product, with some settings or some constants of worker/detect/tuning.py changed."""

    name: str
    settings: tuple[str, ...] = ()
    constants: dict[str, float] = field(default_factory=dict)


def write_inputs(recordings: Sequence[Recording], folder: Path) -> None:
    """Without labels, so that they cannot leak."""
    for recording in recordings:
        pyarrow.parquet.write_table(recording.features(), _input(recording, folder))


def run(variant: Variant, recordings: Sequence[Recording], folder: Path) -> list[Outcome]:
    if not variant.constants:
        return _run(variant, recordings, folder)
    # Constants are compiled in, so this needs a process and a numba cache of its own.
    spawn = multiprocessing.get_context("spawn")
    with (
        TemporaryDirectory() as cache,
        patch.dict(os.environ, NUMBA_CACHE_DIR=cache),
        ProcessPoolExecutor(1, spawn) as process,
    ):
        return process.submit(_run_changed, variant, recordings, folder).result()


def _run_changed(variant: Variant, recordings: Sequence[Recording], folder: Path) -> list[Outcome]:
    for name, value in variant.constants.items():
        getattr(tuning, name)  # A constant that has been renamed must not pass for one changed.
        setattr(tuning, name, value)
    return _run(variant, recordings, folder)


def _run(variant: Variant, recordings: Sequence[Recording], folder: Path) -> list[Outcome]:
    outcomes = []
    for recording in recordings:
        scores, events = backtest(recording, folder, variant.settings)
        ids = {message["id"]: NONE + 1 + number for number, message in enumerate(events)}
        blamed = {ids[m["id"]]: [feature["name"] for feature in m["features"]] for m in events}
        episodes = np.array([ids[id_] if id_ else NONE for id_ in scores["incident"].to_pylist()])
        evidence = scores["evidence"].fill_null(0).to_numpy()
        outcomes.append(Outcome.of(recording, evidence, episodes, blamed))
    return outcomes


def backtest(
    recording: Recording, folder: Path, settings: Sequence[str]
) -> tuple[pa.Table, list[dict]]:
    """The scores file, and the incident messages in order."""
    scores, events = folder / "scores.csv", folder / "events.jsonl"
    arguments = ["backtest", _input(recording, folder), "--scores", scores, "--events", events]
    arguments += [f"--set={setting}" for setting in settings]
    if recording.fit_on:
        arguments += ["--fit-on", recording.fit_on]
    with redirect_stdout(io.StringIO()):
        if cli.main([str(argument) for argument in arguments]):
            raise RuntimeError(f"the backtest of {recording.path} failed")
    types = {"error": pa.float64(), "evidence": pa.float64(), "incident": pa.string()}
    options = pyarrow.csv.ConvertOptions(column_types=types, include_columns=list(types))
    messages = map(json.loads, events.read_text().splitlines())
    return (
        pyarrow.csv.read_csv(scores, convert_options=options),
        [message for message in messages if message["type"] == "incident"],
    )


def _input(recording: Recording, folder: Path) -> Path:
    return folder / f"{recording.name}.parquet"
