"""A broker, workers on it, and a way to time any consumer from outside."""

import argparse
import platform
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.speed.data import feature_names, records
from tests.kafka_broker import Cluster
from tests.kafka_tools import Kafka
from tests.stream.job import Job

CLIENTS = ["confluent", "kafka-python"]
AS_USERS_RUN_IT = [
    f"input.features={feature_names(16)}",
    "kafka.session_timeout_seconds=45",
]


def parser(description):
    made = argparse.ArgumentParser(description=description)
    made.add_argument("--kafka", metavar="HOST:PORT", help="a running broker; default: start one")
    return made


@contextmanager
def new_job(address):
    """A job on a topic of four partitions."""
    print(f"{psutil.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    with ExitStack() as stack:
        address = address or stack.enter_context(Cluster(tuned=True)).address
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        job = stack.enter_context(closing(Job(Kafka(address), "confluent", folder, partitions=4)))
        yield job
        topics = [t for t in job.kafka.admin.list_topics().topics if t.startswith(job.topic)]
        for deletion in job.kafka.admin.delete_topics(topics).values():
            deletion.result()


def preload(job, count, entities, first=0):
    for start in range(first, first + count, 250_000):
        job.send(records(start, min(250_000, first + count - start), entities))


def start_worker(job, client, group, *overrides):
    job.group = group
    own = [f"kafka.client={client}", f"kafka.group_id={group}"]
    own += [f"output.state_topic={job.topic}.{group}"]
    return job.start(*AS_USERS_RUN_IT, *own, *overrides)


@dataclass(frozen=True)
class Mark:
    messages: int
    seconds: float
    cpu_seconds: float


def follow(job, pid, total, warm_up, steady_seconds):
    """Marks at each commit of job.group, and peak memory. Commits are the one common clock."""
    process = psutil.Process(pid)
    marks, peak, steady_since = [], 0, None
    while steady_since is None or time.monotonic() - steady_since < steady_seconds:
        assert process.status() != psutil.STATUS_ZOMBIE, "the contender has died"
        done = sum(max(0, offset) for offset in job.committed().values())
        peak = max(peak, process.memory_info().rss)
        if done >= total:  # The last commit waits on an empty topic, so it says nothing of speed.
            break
        if done > (marks[-1].messages if marks else 0):
            marks.append(Mark(done, time.monotonic(), sum(process.cpu_times()[:2])))
            if steady_since is None and done >= warm_up:
                steady_since = time.monotonic()
        time.sleep(0.025)
    return marks, peak


def rate(marks):
    """Messages a second, and microseconds of CPU for each."""
    if len(marks) < 2:
        return float("nan"), float("nan")
    first, last = marks[0], marks[-1]
    messages = last.messages - first.messages
    return messages / (last.seconds - first.seconds), (
        (last.cpu_seconds - first.cpu_seconds) / messages * 1e6
    )


def print_table(header, rows):
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(row) + " |", flush=True)
