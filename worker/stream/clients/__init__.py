"""Two Kafka clients behind one interface."""

from worker.config import KafkaSettings
from worker.stream.clients.interface import Client


def connect(settings: KafkaSettings) -> Client:
    """A client that has reached the cluster; otherwise one error that says why not."""
    if settings.client == "confluent":
        from worker.stream.clients.confluent.client import ConfluentClient

        return ConfluentClient(settings)
    from worker.stream.clients.kafka_python.client import KafkaPythonClient

    return KafkaPythonClient(settings)
