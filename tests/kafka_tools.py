"""What tests do to a broker, through a client of their own."""

import time
import uuid

from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic


def unique(prefix):
    return f"{prefix}-{uuid.uuid4().hex[:8]}"


def wait_for(condition, what, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.1)
    return result


class Kafka:
    def __init__(self, address):
        self.address = address
        self.config = {"bootstrap.servers": address, "log_level": 0}
        self.admin = AdminClient(self.config)

    def partitions(self, topic):
        found = self.admin.list_topics(timeout=60).topics.get(topic)
        return dict(found.partitions) if found else {}

    def create_topic(self, partitions=1, name=None, config=None, replicas=1):
        name = name or unique("topic")
        self.admin.create_topics([NewTopic(name, partitions, replicas, config=config or {})])[
            name
        ].result()
        wait_for(lambda: len(self.partitions(name)) == partitions, f"topic {name}")
        return name

    def send(self, topic, records, partition=None, **options):
        """Sends (key, value) pairs, and waits until the broker has them all."""
        failures = []
        producer = Producer(
            {
                **self.config,
                "enable.idempotence": True,
                "queue.buffering.max.messages": 0,
                "partitioner": "murmur2_random",
                "delivery.report.only.error": True,
                "on_delivery": lambda error, _: failures.append(error),
                **options,
            }
        )
        for key, value in records:
            producer.produce(topic, value, key, -1 if partition is None else partition)
        assert producer.flush(120) == 0
        assert not failures

    def read(self, topic, isolation="read_committed"):
        """Every message of the topic that is visible now."""
        unfinished = set(self.partitions(topic))
        settings = {"group.id": "unused", "enable.partition.eof": True, "fetch.wait.max.ms": 20}
        settings |= {"enable.auto.commit": False, "isolation.level": isolation}
        consumer = Consumer(self.config | settings | {"fetch.queue.backoff.ms": 10})
        consumer.assign([TopicPartition(topic, partition, -2) for partition in unfinished])
        messages = []
        while unfinished:
            for message in consumer.consume(10_000, 0.05):
                if not message.error():
                    messages.append(message)
                elif message.error().code() == KafkaError._PARTITION_EOF:
                    unfinished.discard(message.partition())
        consumer.close()
        return messages
