"""Start-up time, idle CPU, and time from record to visible alert at 10,000 records a second."""

import json
import subprocess
import sys
import time

import numpy as np
import psutil
from confluent_kafka import Consumer, Producer, TopicPartition

from benchmarks.speed import rig
from benchmarks.speed.data import records
from tests.kafka_tools import unique

RATE = 10_000
HISTORY = 300_000
SECONDS = 30


def help_seconds():
    started = time.monotonic()
    subprocess.run([sys.executable, "-m", "worker", "--help"], capture_output=True, check=True)
    return time.monotonic() - started


def idle_share(worker):
    process = psutil.Process(worker.process.pid)
    time.sleep(3)
    process.cpu_percent()
    time.sleep(15)
    return process.cpu_percent()


def alert_delays(job, upcoming):
    """Milliseconds from each record's own timestamp until a read_committed reader has its alert."""
    topic = f"{job.topic}.alerts"
    reader = Consumer(job.kafka.config | {"group.id": "unused", "fetch.wait.max.ms": 10})
    reader.assign([TopicPartition(topic, *end) for end in job.ends(topic).items()])
    producer = Producer(job.kafka.config | {"partitioner": "murmur2_random"})
    delays, sent, started = [], 0, time.monotonic()
    while (elapsed := time.monotonic() - started) < SECONDS + 2:
        due = int(elapsed * RATE)
        for key, value in upcoming[sent:due]:
            producer.produce(job.topic, value, key)
        sent = due
        producer.poll(0)
        for message in reader.consume(1000, 0.002):
            made = np.datetime64(json.loads(message.value())["time"].rstrip("Z"), "ms")
            delays.append(time.time() * 1000 - made.astype(np.int64))
    reader.close()
    return delays


def main():
    address = rig.parser(__doc__).parse_args().kafka
    rows = []
    for client in rig.CLIENTS:
        with rig.new_job(address) as job:
            rig.preload(job, HISTORY, entities=100)
            group = unique("group")
            worker = rig.start_worker(job, client, group)
            job.await_caught_up()
            idle = idle_share(worker)
            delays = alert_delays(job, records(HISTORY, RATE * SECONDS))
            worker.stop()
            started = time.monotonic()
            worker = rig.start_worker(job, client, group)
            worker.await_log("scoring from")
            start_up = time.monotonic() - started
            worker.stop()
        middle, tail = np.percentile(delays, [50, 99])
        rows.append(
            [client, f"{middle:.0f} ms", f"{tail:.0f} ms", f"{idle:.1f}%", f"{start_up:.1f} s"]
        )
    rig.print_table(["Client", "Alert, median", "Alert, p99", "Idle CPU", "Start to scoring"], rows)
    print(f"--help: {np.median([help_seconds() for _ in range(5)]):.2f} s")


if __name__ == "__main__":
    main()
