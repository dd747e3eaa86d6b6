"""From kafka-python's errors and endless waits to the worker's errors."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from kafka.errors import AuthorizationError, FencedInstanceIdError, KafkaError

from worker.errors import FatalError, Unavailable
from worker.stream.clients.deadline import within
from worker.stream.clients.interface import WRITE_SECONDS
from worker.stream.clients.options import not_allowed

T = TypeVar("T")


def translate(error: BaseException, doing: str) -> Exception:
    cause = str(error)[:300]
    # After a failure in a transaction, later calls raise a plain KafkaError that quotes the first.
    if isinstance(error, AuthorizationError) or "AuthorizationFailed" in cause:
        return not_allowed(doing, type(error).__name__)
    if isinstance(error, FencedInstanceIdError):
        return FatalError(f"cannot {doing}: another worker uses this group_instance_id")
    return Unavailable(f"cannot {doing}: {cause}")


@contextmanager
def translated(doing: str) -> Iterator[None]:
    try:
        yield
    except KafkaError as error:
        raise translate(error, doing) from None


def bounded(doing: str, call: Callable[[], T], seconds: float = WRITE_SECONDS) -> T:
    with translated(doing):
        return within(seconds, doing, call)
