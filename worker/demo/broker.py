"""The mock cluster that comes inside librdkafka. It speaks the Kafka protocol, on loopback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from confluent_kafka import Producer

PARTITIONS = 4  # Of every topic; the cluster offers no other number.


@contextmanager
def embedded_broker(topics: Iterable[str]) -> Iterator[str]:
    """Yields its address. The cluster lives as long as the client that asked for it."""
    owner = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    try:
        # It has no request for creating a topic, but makes any that it is asked about.
        for topic in topics:
            owner.list_topics(topic, timeout=30)
        [broker] = owner.list_topics(timeout=30).brokers.values()
        yield f"{broker.host}:{broker.port}"
    finally:
        owner.close()
