"""Ending on request."""

import signal
import threading


def interruption() -> threading.Event:
    """An event that Ctrl-C or SIGTERM sets. A second signal ends the process at once."""
    interrupted = threading.Event()

    def handle(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        interrupted.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)
    return interrupted
