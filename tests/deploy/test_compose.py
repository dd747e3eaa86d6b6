import json
from pathlib import Path

import pytest
import yaml

from tests.deploy.programs import DEPLOY, run
from worker.config import load_settings
from worker.demo import fleet


@pytest.fixture(scope="module")
def services():
    arguments = ["--file", DEPLOY / "compose.yaml", "config", "--format=json"]
    return json.loads(run("docker-compose", *arguments))["services"]


def test_ports_are_open_to_this_machine_only(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}


def test_every_mounted_file_exists(services):
    sources = [mount["source"] for s in services.values() for mount in s.get("volumes", [])]
    assert sources
    assert [source for source in sources if not Path(source).is_file()] == []


def test_the_worker_reads_what_the_fleet_sends_from_the_stacks_broker(services):
    settings = load_settings(DEPLOY / "compose/worker.yaml")
    assert settings.input.model_dump(include=set(fleet.INPUT)) == fleet.INPUT
    listeners = services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    assert f"STACK://{settings.kafka.bootstrap_servers}" in listeners


def test_grafana_looks_where_the_dashboard_is_mounted(services):
    [provider] = yaml.safe_load((DEPLOY / "compose/grafana-dashboards.yaml").read_text())[
        "providers"
    ]
    home = services["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    assert home in [mount["target"] for mount in services["grafana"]["volumes"]]
    assert Path(home).parent == Path(provider["options"]["path"])


def test_prometheus_and_alertmanager_accept_their_settings():
    run("promtool", "check", "config", "--syntax-only", DEPLOY / "compose/prometheus.yaml")
    run("amtool", "check-config", DEPLOY / "compose/alertmanager.yaml")
