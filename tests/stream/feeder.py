"""Input that keeps coming while a test does its worst."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle, islice

from confluent_kafka import Producer

from tests.stream.fleet import fleet


@contextmanager
def feeding(job, hosts):
    """Sends about 1,000 records a second, with recurring faults, after enough to warm up on."""
    records = cycle(fleet(hosts, rows=4000))
    job.send(islice(records, hosts * 600))
    options = {"enable.idempotence": True, "partitioner": "murmur2_random"}
    producer = Producer(job.kafka.config | options | {"queue.buffering.max.messages": 0})
    stop = threading.Event()

    def feed():
        while not stop.wait(0.1):
            for key, value in islice(records, 100):
                producer.produce(job.topic, value, key)
            producer.poll(0)

    with ThreadPoolExecutor(1) as pool:
        feeder = pool.submit(feed)
        try:
            yield
        finally:
            stop.set()
        feeder.result()
    assert producer.flush(120) == 0
