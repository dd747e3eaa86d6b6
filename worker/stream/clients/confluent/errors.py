"""From librdkafka's errors to the worker's."""

from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import KafkaError, KafkaException

from worker.errors import FatalError, Unavailable
from worker.stream.clients.options import not_allowed


def translate(error: KafkaError, doing: str) -> Exception:
    if error.name().endswith("AUTHORIZATION_FAILED"):
        return not_allowed(doing, error.str())
    # A poll reports any fatal error under one code, and gives the cause only as text.
    fenced = error.code() == KafkaError._FATAL and "group.instance.id" in error.str()
    if fenced or error.code() == KafkaError.FENCED_INSTANCE_ID:
        return FatalError(f"cannot {doing}: another worker uses this group.instance.id")
    return Unavailable(f"cannot {doing}: {error.str()}")


@contextmanager
def translated(doing: str) -> Iterator[None]:
    try:
        yield
    except KafkaException as exception:
        raise translate(exception.args[0], doing) from None
    except TimeoutError:
        raise Unavailable(f"cannot {doing}: no answer") from None
