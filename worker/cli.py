"""The command line. Each command imports what it needs, so that --help is quick."""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType

from worker.errors import FatalError, Unavailable, UserError


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    # Before numpy loads: the matrices are small, and spinning BLAS threads starve the consumer.
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    try:
        _load(options.module).main(options)
        sys.stdout.flush()
    except (UserError, FatalError, Unavailable) as error:
        print(f"anomaly-worker: {error}", file=sys.stderr)
        return 2 if isinstance(error, UserError) else 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # A reader such as `head` has left. Python flushes again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return 0


def _load(name: str) -> ModuleType:
    # Collecting garbage would double the time that imports take, and later batches make
    # thousands of short-lived objects but no cycles.
    gc.set_threshold(100_000)
    module = import_module(name)
    gc.freeze()
    atexit.register(gc.freeze)  # The collection at exit would go through all of numba.
    return module


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="anomaly-worker", description="Streaming anomaly detection for Kafka."
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, module: str, summary: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary)
        added.set_defaults(module=module)
        return added

    demo = command("demo", "worker.demo.command", "Watch the worker on a simulated fleet.")
    demo.add_argument("--seconds", type=_positive, default=60, metavar="N", help="default: 60")

    run = command("run", "worker.stream.command", "Score a topic until SIGTERM or Ctrl-C.")
    _add_settings(run)

    check = command("check", "worker.check.command", "Try settings on a sample of the topic.")
    _add_settings(check)

    backtest = command("backtest", "worker.backtest.command", "Run the detector over files.")
    _add_settings(backtest)
    _add_backtest_options(backtest)

    simulate = command("simulate", "worker.demo.simulate", "Feed a simulated fleet to a topic.")
    _add_settings(simulate)
    simulate.add_argument("--seconds", type=_positive, metavar="N", help="default: until stopped")
    return parser


def _add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, metavar="FILE", help="settings, in YAML")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        dest="overrides",
        metavar="SECTION.KEY=VALUE",
        help="override one setting with a YAML value; may be repeated",
    )


def _add_backtest_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "files",
        nargs="*",
        metavar="FILE",
        help="CSV, TSV, JSON Lines, line protocol or Parquet; - for standard input; "
        "none to replay the config's topic",
    )
    add("--labels", metavar="COLUMN", help="a 0/1 column; adds detection figures to the summary")
    add("--fit-on", metavar="N|all", help="fit once on the first N rows, then score every row")
    add("--scores", type=Path, metavar="OUT.csv", help="write one line for each row")
    add("--events", type=Path, metavar="OUT.jsonl", help="write the alert and incident messages")
    add("--report", type=Path, metavar="OUT.html", help="write plots, in one page")
    add("--encoding", default="utf-8", metavar="NAME", help="of text files; default: utf-8")
    add("--decimal", choices=(".", ","), metavar="MARK", help="a table's decimal mark: . or ,")
    add("--time-format", metavar="FORMAT", help="of a table's times, such as %%d/%%m/%%Y %%H:%%M")


def _positive(text: str) -> float:
    try:
        if 0 < float(text) < float("inf"):
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")
