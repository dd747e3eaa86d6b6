"""Prints the tables of docs/detection-benchmark.md and docs/detection.md, in Markdown."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from threadpoolctl import threadpool_limits

from benchmarks.detection import product, recordings
from benchmarks.detection.tables import TABLES, Bench


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.detection", description=__doc__)
    parser.add_argument("folder", type=Path, help="holds manifest.csv, causes.csv and the data")
    parser.add_argument("--table", action="append", choices=TABLES, help="default: all")
    parser.add_argument("--cache", type=Path, help="a folder in which to keep the peers' scores")
    options = parser.parse_args()
    if not (options.folder / "manifest.csv").is_file():
        parser.error(f"{options.folder} has no manifest.csv; see docs/detection-benchmark.md")

    with TemporaryDirectory() as scratch, threadpool_limits(1):
        bench = Bench(
            recordings.load(options.folder), Path(scratch), options.cache or Path(scratch)
        )
        bench.cache.mkdir(parents=True, exist_ok=True)
        product.write_inputs(bench.recordings, bench.inputs)
        for name in options.table or TABLES:
            print(f"\n## {name.capitalize()}\n")
            for number, cells in enumerate(TABLES[name](bench)):
                print(f"| {' | '.join(cells)} |", flush=True)
                if number == 0:
                    print("|---" * len(cells) + "|")


if __name__ == "__main__":
    main()
