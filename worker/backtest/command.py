"""anomaly-worker backtest"""

import argparse
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from worker.backtest import outputs
from worker.backtest.cleanup import cleaning_up
from worker.backtest.files.types import Dialect
from worker.backtest.measures import Scorecard
from worker.backtest.progress import progress_bar
from worker.backtest.replay import FitOn, Job, Observer
from worker.backtest.report.spool import Spool
from worker.backtest.sources import replay_files, replay_topic
from worker.backtest.summary import summarise
from worker.backtest.writers import EventsWriter, ScoresWriter
from worker.config import Settings, load_settings
from worker.errors import UserError


def main(options: argparse.Namespace) -> None:
    settings = load_settings(options.config, options.overrides)
    paths = _output_paths(options)
    try:
        summary = _run(options, settings, paths)
    except OSError as error:
        raise UserError(f"cannot write the output: {error.strerror}") from None
    is_taken = any(map(outputs.is_standard_output, paths.values()))
    screen = sys.stderr if is_taken else sys.stdout
    encoding = screen.encoding or "utf-8"
    print(summary.encode(encoding, "backslashreplace").decode(encoding), file=screen)


def _run(options: argparse.Namespace, settings: Settings, paths: dict[str, Path]) -> str:
    with ExitStack() as stack:
        files = {option: stack.enter_context(outputs.create(p)) for option, p in paths.items()}
        scorecard = Scorecard(options.labels) if options.labels else None
        observers: list[Observer] = [scorecard] if scorecard else []
        spool = None
        if "--scores" in files:
            observers.append(stack.enter_context(closing(ScoresWriter(files["--scores"]))))
        if "--events" in files:
            observers.append(EventsWriter(files["--events"]))
        if "--report" in files:
            folder = TemporaryDirectory(prefix="backtest-")
            stack.enter_context(cleaning_up(folder.cleanup))
            spool = Spool(Path(folder.name))
            observers.append(spool)
        job = Job(options.labels, _fit_on(options.fit_on), spool is not None, observers)
        dialect = Dialect(options.encoding, options.decimal, options.time_format)
        with progress_bar() as progress:
            if options.files:
                results = replay_files(options.files, dialect, settings, job, progress)
            else:
                results = replay_topic(settings, job, progress)
        measures = scorecard.measures() if scorecard else None
        if spool is not None:
            from worker.backtest.report.page import write_page  # Jinja is slow to import.

            write_page(files["--report"], results, measures, spool)
        return summarise(results, measures)


def _output_paths(options: argparse.Namespace) -> dict[str, Path]:
    given = {f"--{name}": getattr(options, name) for name in ("scores", "events", "report")}
    paths = {option: path for option, path in given.items() if path is not None}
    if options.files.count(outputs.STANDARD_STREAM) > 1:
        raise UserError("standard input can be read only once")
    outputs.check_apart(paths, [Path(path) for path in (*options.files, options.config) if path])
    return paths


def _fit_on(text: str | None) -> FitOn:
    if text is None:
        return None
    if text == "all":
        return "all"
    if text.isdecimal() and len(text) < 19 and int(text) >= 2:
        return int(text)
    raise UserError(f"--fit-on takes all, or a number of rows from 2 up, not {text!r}")
