"""Reading and writing beside the detector. Arrow lets go of the interpreter while it works."""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")


def read_ahead(items: Iterator[Item]) -> Generator[Item, None, None]:
    """Makes each item while the caller works on the one before."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


class WriteBehind:
    """Runs one task at a time, in order. A task's error is raised by the next call."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(1)
        self._running: Future[None] = self._pool.submit(lambda: None)

    def run(self, task: Callable[[], None]) -> None:
        self._running.result()
        self._running = self._pool.submit(task)

    def close(self) -> None:
        self._pool.shutdown()
        self._running.result()
