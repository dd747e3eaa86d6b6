"""From a fault in Kafka to the pager, through the Compose stack's own settings, all on loopback."""

import json
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from urllib.parse import urlencode

import pytest
import yaml

from tests.deploy.programs import DASHBOARD, DEPLOY, RULES, find, run
from tests.kafka_tools import unique, wait_for
from worker.demo.fleet import PUMPS, Fault, Fleet

COMPOSE = DEPLOY / "compose"


def free_ports(count):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in held]


def get(port, path):
    with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        try:
            connection.request("GET", path)
        except ConnectionRefusedError:
            return None
        response = connection.getresponse()
        return response.read().decode() if response.status == 200 else None


class Stack:
    def __init__(self, kafka, folder, cleanup):
        self.kafka, self.folder, self.cleanup = kafka, folder, cleanup
        self.pager, self.alertmanager, self.prometheus, *self.workers = free_ports(5)
        self.topic = kafka.create_topic(partitions=2)
        self.group = unique("paging")
        self.fleet, self.tick, self.epoch = Fleet(), 0, datetime.now(UTC)
        self.start("pager", sys.executable, "-u", COMPOSE / "pager.py", "127.0.0.1", self.pager)
        self.start_alertmanager()
        self.start_prometheus()

    def start(self, name, *command):
        log = self.cleanup.enter_context((self.folder / f"{name}.log").open("w"))
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log)
        self.cleanup.callback(process.wait)
        self.cleanup.callback(process.kill)
        return process

    def start_alertmanager(self):
        config = yaml.safe_load((COMPOSE / "alertmanager.yaml").read_text())
        config["route"] |= {"group_wait": "0s", "group_interval": "1s"}
        config["receivers"][0]["webhook_configs"][0]["url"] = f"http://127.0.0.1:{self.pager}/"
        (self.folder / "alertmanager.yaml").write_text(yaml.safe_dump(config))
        self.start(
            "alertmanager",
            find("prometheus-alertmanager"),
            f"--config.file={self.folder}/alertmanager.yaml",
            f"--storage.path={self.folder}/alertmanager",
            f"--web.listen-address=127.0.0.1:{self.alertmanager}",
            "--cluster.listen-address=",
        )

    def start_prometheus(self):
        def targets(*ports):
            return [{"targets": [f"127.0.0.1:{port}" for port in ports]}]

        config = yaml.safe_load((COMPOSE / "prometheus.yaml").read_text())
        config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
        config["rule_files"] = [str(RULES)]
        config["alerting"]["alertmanagers"][0]["static_configs"] = targets(self.alertmanager)
        del config["scrape_configs"][0]["dns_sd_configs"]
        config["scrape_configs"][0]["static_configs"] = targets(*self.workers)
        (self.folder / "prometheus.yaml").write_text(yaml.safe_dump(config))
        self.start(
            "prometheus",
            find("prometheus"),
            f"--config.file={self.folder}/prometheus.yaml",
            f"--storage.tsdb.path={self.folder}/prometheus",
            f"--web.listen-address=127.0.0.1:{self.prometheus}",
        )

    def start_worker(self, number):
        overrides = {
            "kafka.bootstrap_servers": self.kafka.address,
            "kafka.group_id": self.group,
            "input.topic": self.topic,
            "output.alerts_topic": f"{self.group}.alerts",
            "output.incidents_topic": f"{self.group}.incidents",
            "output.dead_letter_topic": f"{self.group}.rejected",
            "metrics.host": "127.0.0.1",
            "metrics.port": self.workers[number],
        }
        command = [sys.executable, "-m", "worker", "run", "--config", COMPOSE / "worker.yaml"]
        return self.start(
            f"worker-{number}", *command, *(f"--set={k}={v}" for k, v in overrides.items())
        )

    def send(self, count, fault=None):
        ticks = range(self.tick, self.tick + count)
        self.tick = ticks.stop
        fault = fault and Fault(*fault, ticks)
        times = {tick: self.epoch + timedelta(milliseconds=tick) for tick in ticks}
        messages = [m for tick in ticks for m in self.fleet.messages(tick, times[tick], fault)]
        self.kafka.send(self.topic, messages)

    def query(self, expression):
        answer = get(self.prometheus, "/api/v1/query?" + urlencode({"query": expression}))
        results = json.loads(answer)["data"]["result"] if answer else []
        return [result for result in results if result["value"][1] != "NaN"]

    def pages(self):
        lines = (self.folder / "pager.log").read_text().split("\n")[:-1]
        return [json.loads(line) for line in lines]


@pytest.fixture
def stack(kafka, tmp_path):
    with ExitStack() as cleanup:
        yield Stack(kafka, tmp_path, cleanup)


def dashboard_queries():
    variables = {"$namespace": ".*", "$job": "anomaly-worker", "$__rate_interval": "5m"}
    for panel in json.loads(DASHBOARD.read_text())["panels"]:
        for target in panel.get("targets", []):
            query = target["expr"]
            for name, value in variables.items():
                query = query.replace(name, value)
            yield query


def test_a_fault_pages_once_across_a_change_of_worker_and_resolves(stack):
    first = stack.start_worker(0)
    wait_for(lambda: stack.query("anomaly_worker_connected == 1"), "the first scrape")
    stack.send(1000)
    wait_for(
        lambda: stack.query(f'anomaly_worker_models{{state="ready"}} == {len(PUMPS)}'),
        "warm models",
    )

    stack.send(30, ("pump-3", "blocked fan"))
    [page] = wait_for(stack.pages, "the page")
    assert (page["alertname"], page["entity"]) == ("AnomalyIncident", "pump-3")
    assert page["description"].startswith("To blame: motor_c (")

    run("promtool", "check", "metrics", input=get(stack.workers[0], "/metrics"))
    queries = list(dashboard_queries())
    assert queries
    assert [query for query in queries if not stack.query(query)] == []

    first.terminate()
    assert first.wait() == 0
    wait_for(lambda: not stack.query("anomaly_worker_build_info"), "the worker's series to go")
    stack.start_worker(1)
    wait_for(lambda: stack.query("anomaly_worker_incident_open"), "the next worker to restore")
    time.sleep(2)  # Time for a wrong notification to arrive.
    assert stack.pages() == [page]

    stack.send(200)
    wait_for(lambda: len(stack.pages()) > 1, "the resolution")
    assert [(page["status"], page["entity"]) for page in stack.pages()] == [
        ("firing", "pump-3"),
        ("resolved", "pump-3"),
    ]
