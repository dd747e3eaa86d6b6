"""Simulated readings, and the command as a function."""

import csv
import io
import json
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np

from worker import cli

NAMES = ["current", "flow", "pressure", "temp"]
START = datetime(2026, 1, 13, tzinfo=UTC)


def readings(count, *, fault=None, seed=0, seconds=1, **constants):
    """Four sensors driven by one load. In the rows of `fault`, temp is too high."""
    random = np.random.default_rng(seed)
    values = 50 + random.normal(size=(count, 1)) * [3, 2, 1, 4] + random.normal(0, 0.1, (count, 4))
    if fault:
        values[fault, 3] += 6
    return [
        {
            "time": f"{START + timedelta(seconds=row * seconds):%Y-%m-%dT%H:%M:%SZ}",
            **constants,
            **dict(zip(NAMES, line, strict=True)),
        }
        for row, line in enumerate(values.tolist())
    ]


def interleaved(*streams):
    return [row for rows in zip(*streams, strict=True) for row in rows]


def as_csv(rows, separator=","):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), delimiter=separator, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def as_json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def column(scores, name):
    return [line[name] for line in scores]


@dataclass
class Run:
    status: int
    summary: str  # On one line, as are the errors.
    errors: str
    scores: list[dict]
    events: list[dict]


class Backtest:
    def __init__(self, folder):
        self.folder = folder

    def file(self, content, name="input.csv"):
        path = self.folder / name
        content = as_csv(content) if isinstance(content, list) else content
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def attempt(self, *arguments):
        scores, events = self.folder / "scores.csv", self.folder / "events.jsonl"
        out, errors = io.StringIO(), io.StringIO()
        with redirect_stdout(out), redirect_stderr(errors):
            given = ["--scores", scores, "--events", events, *arguments]
            status = cli.main(["backtest", *map(str, given)])
        run = Run(status, *(" ".join(text.getvalue().split()) for text in (out, errors)), [], [])
        if status == 0:
            with scores.open(newline="", encoding="utf-8") as file:
                run.scores = list(csv.DictReader(file))
            run.events = [json.loads(line) for line in events.read_bytes().splitlines()]
        return run

    def __call__(self, content, *arguments, name="input.csv"):
        run = self.attempt(self.file(content, name), *arguments)
        assert (run.status, run.errors) == (0, "")
        return run

    def refusal(self, content, *arguments, name="input.csv"):
        run = self.attempt(self.file(content, name), *arguments)
        assert run.status == 2
        return run.errors
