"""An input topic, its settings, and real worker processes on it."""

import json
import re
import signal
import subprocess
import sys
import urllib.request
from collections import Counter
from pathlib import Path

import yaml
from confluent_kafka import ConsumerGroupTopicPartitions, IsolationLevel, TopicPartition
from confluent_kafka.admin import OffsetSpec
from prometheus_client.parser import text_string_to_metric_families

from tests.kafka_broker import free_port
from tests.kafka_tools import wait_for
from tests.stream.fleet import names
from worker.config import load_settings
from worker.events import encode
from worker.pipeline import Pipeline
from worker.stream.sample import read_topic

ROOT = Path(__file__).parents[2]


class WorkerProcess:
    def __init__(self, command, log):
        self.port = free_port()
        self._log = log
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [sys.executable, *command, "--set", f"metrics.port={self.port}"],
                stdout=output,
                stderr=output,
                cwd=ROOT,
            )

    @property
    def log(self):
        return self._log.read_text()

    def await_log(self, pattern, seconds=90):
        def found():
            exited = self.process.poll() is not None
            match = re.search(pattern, self.log)
            assert match or not exited, self.log
            return match

        return wait_for(found, f"{pattern!r} in the log", seconds)

    def get(self, path):
        with urllib.request.urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=10) as reply:
            return reply.read().decode()

    def metric(self, name, **labels):
        return sum(
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics"))
            for sample in family.samples
            if sample.name == f"anomaly_worker_{name}" and labels.items() <= sample.labels.items()
        )

    def await_exit(self):
        return self.process.wait(120)

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.await_exit() == 0, self.log
        assert "Traceback" not in self.log

    def kill(self):
        self.process.kill()
        self.process.wait()


class Job:
    def __init__(self, kafka, client, folder, partitions=2, features=6, **topic_options):
        self.kafka = kafka
        self.topic = self.group = kafka.create_topic(partitions, **topic_options)
        self.state_topic = f"{self.topic}.state"
        self.workers = []
        self._folder = folder
        self.config = folder / f"{self.topic}.yaml"
        settings = {
            "kafka": {
                "bootstrap_servers": kafka.address,
                "group_id": self.group,
                "client": client,
                "session_timeout_seconds": 4,
            },
            "input": {"topic": self.topic, "features": names(features), "entity": "host"},
            "output": {
                "alerts_topic": f"{self.topic}.alerts",
                "incidents_topic": f"{self.topic}.incidents",
                "dead_letter_topic": f"{self.topic}.rejected",
                "state_topic": self.state_topic,
            },
            "metrics": {"host": "127.0.0.1"},
        }
        self.config.write_text(yaml.safe_dump(settings))

    def start(self, *overrides, strike=None):
        """`strike` makes the worker signal itself: see tests/stream/struck_worker.py."""
        module = ["-m", "tests.stream.struck_worker", strike] if strike else ["-m", "worker"]
        command = [*module, "run", "--config", str(self.config)]
        command += [argument for override in overrides for argument in ("--set", override)]
        log = self._folder / f"{self.topic}-{len(self.workers)}.log"
        self.workers.append(WorkerProcess(command, log))
        return self.workers[-1]

    def run(self, *overrides):
        """A worker that reads everything there is, then is stopped."""
        worker = self.start(*overrides)
        worker.await_log("scoring from")
        self.await_caught_up()
        worker.stop()
        return worker

    def close(self):
        for worker in self.workers:
            worker.kill()

    def send(self, records, **options):
        self.kafka.send(self.topic, records, **options)

    def committed(self):
        request = [ConsumerGroupTopicPartitions(self.group)]
        answer = self.kafka.admin.list_consumer_group_offsets(request)[self.group]
        if answer.exception():  # A coordinator is starting or moving.
            return {}
        found = answer.result()
        return {at.partition: at.offset for at in found.topic_partitions if at.topic == self.topic}

    def move_offsets(self, offsets):
        wanted = [TopicPartition(self.topic, *at) for at in offsets.items()]
        request = [ConsumerGroupTopicPartitions(self.group, wanted)]

        def accepted():  # Only once the group is empty.
            answer = self.kafka.admin.alter_consumer_group_offsets(request)[self.group]
            return not answer.exception() and not answer.result().topic_partitions[0].error

        wait_for(accepted, "the offsets to move")

    def ends(self, topic=None, isolation=IsolationLevel.READ_UNCOMMITTED):
        topic = topic or self.topic
        wanted = {
            TopicPartition(topic, p): OffsetSpec.latest() for p in self.kafka.partitions(topic)
        }
        found = self.kafka.admin.list_offsets(wanted, isolation_level=isolation) if wanted else {}
        return {key.partition: answer.result().offset for key, answer in found.items()}

    def await_caught_up(self, seconds=180):
        ends = self.ends()

        def caught_up():
            assert any(worker.process.poll() is None for worker in self.workers), "no worker runs"
            committed = self.committed()
            return all(committed.get(partition, 0) >= end for partition, end in ends.items())

        wait_for(caught_up, "the group to catch up", seconds)

    def read(self, suffix):
        topic = f"{self.topic}.{suffix}"
        ends = self.ends(topic)
        wait_for(
            lambda: all(
                stable >= ends[partition]
                for partition, stable in self.ends(topic, IsolationLevel.READ_COMMITTED).items()
                if partition in ends
            ),
            "open transactions to end",
        )
        return self.kafka.read(topic)

    def messages(self, suffix):
        return [json.loads(message.value()) for message in self.read(suffix)]

    def published(self):
        return Counter(m.value() for suffix in ("alerts", "incidents") for m in self.read(suffix))

    def undisturbed(self, *overrides):
        """What one detector for each partition says about the whole input."""
        settings = load_settings(self.config, [*overrides, "kafka.client=confluent"])
        pipelines, messages = {}, Counter()
        for partition, records in read_topic(settings):
            if partition not in pipelines:
                pipelines[partition] = Pipeline(
                    settings, self.topic, partition, partitions=len(self.ends())
                )
            rows = pipelines[partition].builder.from_records(records).rows
            if len(rows):
                scored = pipelines[partition].score(rows)
                messages.update(map(encode, [*scored.alerts(), *scored.incidents]))
        return messages

    def assert_exactly_once(self, *overrides):
        expected = self.undisturbed(*overrides)
        assert any(b'"type":"incident"' in message for message in expected)
        published = self.published()
        assert list(expected - published)[:3] == [], "lost"
        assert list(published - expected)[:3] == [], "extra"
