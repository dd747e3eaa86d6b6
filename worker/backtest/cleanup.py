"""Temporary files go however a backtest ends."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def cleaning_up(remove: Callable[[], None]) -> Iterator[None]:
    """Calls `remove` after the block, or before SIGTERM ends the process."""

    # Not by raising, as unwinding would wait for a reader that may be blocked on a pipe.
    def on_signal(number: int, _frame: object) -> None:
        remove()
        signal.signal(number, previous)
        signal.raise_signal(number)

    previous = signal.signal(signal.SIGTERM, on_signal)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
        remove()
