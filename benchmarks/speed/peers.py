# /// script
# requires-python = ">=3.11"
# dependencies = ["numpy", "quixstreams==3.28.1", "river"]
# ///
"""Other ways to do the job. Quix Streams pins an older client, so it gets its own environment.

All are given the easier task: no refits, no saved state, at-least-once delivery.

    peers.py NAME ADDRESS TOPIC GROUP TRAINING.npy
"""

import gc
import sys
import time
from operator import itemgetter
from pathlib import Path

import numpy as np
import orjson

name, address, topic, group, training_file = sys.argv[1:]
training = np.load(training_file)
features = [f"sensor_{number:02}" for number in range(training.shape[1])]
values_of = itemgetter(*features)
alerts_topic = f"{topic}.alerts"
FAST_FETCH = {
    "fetch.queue.backoff.ms": 5,
    "queued.max.messages.kbytes": 16_384,
    "max.partition.fetch.bytes": 4 * 2**20,
}
COMMIT_SECONDS = 0.5

mean, deviation = training.mean(0), training.std(0, ddof=1)
variances, vectors = np.linalg.eigh(np.corrcoef(training.T))
discarded = vectors[:, np.cumsum(variances) < 0.1 * variances.sum()] / deviation[:, None]
threshold = np.percentile((((training - mean) @ discarded) ** 2).sum(1), 99)


def quix(alert_for):
    from quixstreams import Application

    app = Application(
        broker_address=address,
        consumer_group=group,
        auto_offset_reset="earliest",
        commit_interval=1.0,
        consumer_extra_config=FAST_FETCH,
        state_dir=Path(training_file).parent,
        loglevel="ERROR",
    )
    alerts = app.dataframe(app.topic(topic)).apply(alert_for).filter(bool)
    alerts.to_topic(app.topic(alerts_topic))
    app.run()


def quix_numpy():
    def alert_for(record):
        residual = (np.array(values_of(record)) - mean) @ discarded
        error = residual @ residual
        return {"entity": record["host"], "error": float(error)} if error > threshold else None

    quix(alert_for)


def quix_river():
    from river.anomaly import HalfSpaceTrees

    limits = {f: (min(v), max(v)) for f, v in zip(features, training.T.tolist(), strict=True)}
    model = HalfSpaceTrees(limits=limits, seed=0)

    def alert_for(record):
        row = dict(zip(features, values_of(record), strict=True))
        score = model.score_one(row)
        model.learn_one(row)
        return {"entity": record["host"], "error": score} if score > 0.99 else None

    quix(alert_for)


def confluent_loop(handle):
    from confluent_kafka import Consumer

    options = {"auto.offset.reset": "earliest", "auto.commit.interval.ms": 250, **FAST_FETCH}
    consumer = Consumer({"bootstrap.servers": address, "group.id": group, **options})
    consumer.subscribe([topic])
    while True:
        if messages := consumer.consume(4096, 0.1):
            handle(messages)


def hand_batched():
    from confluent_kafka import Producer

    producer = Producer({"bootstrap.servers": address})

    def handle(messages):
        rows = np.array([values_of(orjson.loads(message.value())) for message in messages])
        errors = (((rows - mean) @ discarded) ** 2).sum(1)
        for row in np.flatnonzero(errors > threshold).tolist():
            key = messages[row].key()
            alert = {"entity": key.decode(), "error": float(errors[row])}
            producer.produce(alerts_topic, orjson.dumps(alert), key)
        producer.poll(0)

    confluent_loop(handle)


def bare_confluent():
    confluent_loop(len)


def bare_kafka_python():
    from kafka import KafkaConsumer

    consumer = KafkaConsumer(
        topic,
        bootstrap_servers=address,
        group_id=group,
        auto_offset_reset="earliest",
        enable_auto_commit=False,
        metrics_enabled=False,
    )
    committed = time.monotonic()
    while True:
        consumer.poll(5000, 4096)
        if time.monotonic() - committed > COMMIT_SECONDS:
            consumer.commit()
            committed = time.monotonic()


gc.set_threshold(100_000)  # As the worker does for itself.
globals()[name]()
