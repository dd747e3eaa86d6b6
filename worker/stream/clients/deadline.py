"""A time limit for client calls that have none, or that can outlast their own."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from worker.errors import Unavailable

T = TypeVar("T")


def within(seconds: float, doing: str, call: Callable[[], T]) -> T:
    """Makes the call on a thread, which is abandoned if it hangs."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        return outcome.result(seconds)
    except TimeoutError:
        raise Unavailable(f"cannot {doing}: no answer in {seconds:g} s") from None
