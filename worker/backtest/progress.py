"""A progress bar, on terminals only."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from worker.backtest.summary import printable
from worker.backtest.types import Result

Progress = Callable[[Result, float | None], None]  # With the share that is read, if known.


@contextmanager
def progress_bar() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield lambda _result, _share: None
        return
    from rich import console, progress  # Slow to import.

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("Starting", total=None)

        def show(result: Result, share: float | None) -> None:
            text = f"{printable(result.stream.name)}: {result.rows:,} rows"
            bar.update(task, description=text, completed=share, total=None if share is None else 1)

        yield show
