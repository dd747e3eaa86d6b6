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
SECONDS = 35
LEAD_IN_SECONDS = 5  # A new broker is slow on its first small requests.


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
    """Milliseconds from each record's own timestamp until a read_committed reader has its alert.

    One list for the lead-in, and one for the rest.
    """
    topic = f"{job.topic}.alerts"
    reader = Consumer(job.kafka.config | {"group.id": "unused", "fetch.wait.max.ms": 10})
    reader.assign([TopicPartition(topic, *end) for end in job.ends(topic).items()])
    producer = Producer(job.kafka.config | {"partitioner": "murmur2_random"})
    early, steady, sent, started = [], [], 0, time.monotonic()
    while (elapsed := time.monotonic() - started) < SECONDS + 2:
        due = int(elapsed * RATE)
        for key, value in upcoming[sent:due]:
            producer.produce(job.topic, value, key)
        sent = due
        producer.poll(0)
        delays = early if elapsed < LEAD_IN_SECONDS else steady
        for message in reader.consume(1000, 0.002):
            made = np.datetime64(json.loads(message.value())["time"].rstrip("Z"), "ms")
            delays.append(time.time() * 1000 - made.astype(np.int64))
    reader.close()
    return early, steady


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
            early, steady = alert_delays(job, records(HISTORY, RATE * SECONDS))
            worker.stop()
            started = time.monotonic()
            worker = rig.start_worker(job, client, group)
            worker.await_log("scoring from")
            start_up = time.monotonic() - started
            worker.stop()
        delays = [*np.percentile(steady, [50, 99]), np.percentile(early, 99)]
        rows.append([client, *(f"{d:.0f} ms" for d in delays), f"{idle:.1f}%", f"{start_up:.1f} s"])
    alerts = ["Alert, median", "Alert, p99", f"p99 in the first {LEAD_IN_SECONDS} s"]
    rig.print_table(["Client", *alerts, "Idle CPU", "Start to scoring"], rows)
    print(f"--help: {np.median([help_seconds() for _ in range(5)]):.2f} s")


if __name__ == "__main__":
    main()
