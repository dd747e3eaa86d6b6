"""The `backtest` command on each type of file, at two sizes, against a River loop on CSV."""

import csv
import gzip
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from itertools import islice
from pathlib import Path
from statistics import median

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from river import anomaly, preprocessing

from benchmarks.speed.data import START_MS, feature_names, readings, samples
from benchmarks.speed.rig import print_table
from benchmarks.speed.shapes import flat, influx

SIZES = [300_000, 3_000_000]


def write_files(folder, rows):
    columns = dict(zip(feature_names(16), readings(0, rows, 1, 16).T, strict=True))
    table = pa.table({"ts": range(START_MS, START_MS + rows * 1000, 1000), **columns})
    pyarrow.csv.write_csv(table, folder / "a.csv")
    pyarrow.parquet.write_table(table, folder / "a.parquet")
    with (folder / "a.csv").open("rb") as plain, gzip.open(folder / "a.csv.gz", "wb", 1) as packed:
        shutil.copyfileobj(plain, packed)
    for name, write in [("a.jsonl", flat), ("a.lp", influx)]:
        with (folder / name).open("wb") as file:
            for first in range(0, rows, 100_000):
                file.writelines(write(0, *s)[0] + b"\n" for s in samples(first, 100_000, 1))


def backtest_seconds(*arguments):
    started = time.monotonic()
    command = [sys.executable, "-m", "worker", "backtest", *arguments]
    subprocess.run(command, check=True, capture_output=True)
    return time.monotonic() - started


def river_rate(path, rows=200_000):
    model = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0)
    started = time.monotonic()
    with path.open() as file:
        for line in islice(csv.DictReader(file), rows):
            row = {name: float(value) for name, value in line.items() if name != "ts"}
            model.score_one(row)
            model.learn_one(row)
    return rows / (time.monotonic() - started)


def main():
    rates = defaultdict(list)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cases = {
            "CSV": [folder / "a.csv"],
            "CSV, with `--scores`": [folder / "a.csv", "--scores", folder / "scores.csv"],
            "CSV, gzip": [folder / "a.csv.gz"],
            "Parquet": [folder / "a.parquet"],
            "JSON Lines": [folder / "a.jsonl"],
            "Line protocol": [folder / "a.lp"],
        }
        for rows in SIZES:
            write_files(folder, rows)
            runs, river_runs = defaultdict(list), []
            for _ in range(3):  # In turn, as a machine's speed drifts.
                river_runs.append(river_rate(folder / "a.csv"))
                for case, arguments in cases.items():
                    runs[case].append(rows / backtest_seconds(*arguments))
            for case, found in runs.items():
                rates[case].append(median(found))
    river = median(river_runs)
    print_table(
        ["File", *(f"{rows:,} rows" for rows in SIZES), "Against River"],
        [
            [case, *(f"{round(rate, -3):,.0f}" for rate in found), f"{found[-1] / river:.0f}x"]
            for case, found in rates.items()
        ],
    )
    print(f"River half-space trees: {river:,.0f} rows a second")


if __name__ == "__main__":
    main()
