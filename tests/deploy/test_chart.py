import base64
import json
import re

import pytest
import yaml

from tests.deploy.programs import CHART, DASHBOARD, DEPLOY, ROOT, attempt, run
from worker.config import load_settings

FROM_FILE = ["--set-file", f"config={DEPLOY / 'compose/worker.yaml'}"]
CUSTOM_KINDS = {"ServiceMonitor", "PrometheusRule", "ScaledObject"}
EVERYTHING = {
    "config": {
        "kafka": {
            "bootstrap_servers": ["a:9092", "b:9092"],
            "sasl": {"mechanism": "PLAIN", "username": "worker", "password": "${PASSWORD}"},
        },
        "input": {"topic": "pumps", "entity": "@key", "features": ["*"]},
        "model": {"window": 2_000_000},
    },
    "secrets": {"PASSWORD": "hunter2: {{x}}"},
    "secretsAsEnv": ["registry"],
    "secretsAsFiles": ["kafka.ca"],
    "podAnnotations": {"team": "plant"},
    "tolerations": [{"key": "spot", "operator": "Exists"}],
    "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
    "rules": {"enabled": True, "runbookUrl": "https://wiki.example/runbook"},
    "dashboard": {"enabled": True},
    "keda": {"enabled": True, "lagThreshold": 5_000_000, "authenticationRef": "kafka"},
}


def render(*arguments, values=None):
    arguments = ["template", "pumps", CHART, "--namespace=plant", "--values=-", *arguments]
    documents = yaml.safe_load_all(run("helm", *arguments, input=json.dumps(values or {})))
    return {
        document["kind"]
        + document["metadata"]["name"].removeprefix("pumps-anomaly-worker"): document
        for document in documents
    }


def settings_of(release, folder):
    path = folder / "settings.yaml"
    path.write_text(release["ConfigMap"]["data"]["settings.yaml"])
    return load_settings(path)


@pytest.fixture(scope="module")
def full():
    return render(values=EVERYTHING)


def test_the_chart_lints():
    run("helm", "lint", "--strict", CHART, *FROM_FILE)


def test_the_documented_command_renders():
    [command] = re.findall(r"helm install ([^`]*)", (ROOT / "docs/deploy.md").read_text())
    release = run("helm", "template", *command.replace("\\", "").split(), cwd=ROOT)
    assert "kind: PrometheusRule" in release


def test_built_in_kinds_match_the_kubernetes_schemas(full, tmp_path):
    documents = [*render(*FROM_FILE).values(), *full.values()]
    path = tmp_path / "release.yaml"
    path.write_text(yaml.safe_dump_all(d for d in documents if d["kind"] not in CUSTOM_KINDS))
    run("kubernetes-validate", "--strict", path)


def test_a_settings_file_reaches_the_worker_unchanged(tmp_path):
    assert settings_of(render(*FROM_FILE), tmp_path) == load_settings(
        DEPLOY / "compose/worker.yaml"
    )


def test_a_secret_reaches_the_worker_and_no_other_object(full, tmp_path, monkeypatch):
    [container] = full["Deployment"]["spec"]["template"]["spec"]["containers"]
    assert {"secretRef": {"name": full["Secret"]["metadata"]["name"]}} in container["envFrom"]
    monkeypatch.setenv("PASSWORD", base64.b64decode(full["Secret"]["data"]["PASSWORD"]).decode())
    settings = settings_of(full, tmp_path)
    assert settings.kafka.sasl.password.get_secret_value() == "hunter2: {{x}}"
    assert settings.model.window == 2_000_000
    assert "hunter2" not in json.dumps(full)


def test_a_new_secret_replaces_the_pods(full):
    changed = render("--set=secrets.PASSWORD=other", values=EVERYTHING)
    assert changed["Deployment"]["spec"]["template"] != full["Deployment"]["spec"]["template"]


def test_the_monitor_finds_the_service_and_the_service_the_pods(full):
    pod = full["Deployment"]["spec"]["template"]
    service, monitor = full["Service"], full["ServiceMonitor"]["spec"]
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
    assert monitor["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]


def test_rules_see_only_their_own_release(full, tmp_path):
    spec = full["PrometheusRule"]["spec"]
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(spec))
    run("promtool", "check", "rules", tmp_path / "rules.yaml")
    queries = " ".join(rule["expr"] for rule in spec["groups"][0]["rules"])
    selectors = set(re.findall(r"anomaly_worker_[\w:]+(\{[^,]*,[^,}]*)?", queries))
    assert selectors == {'{namespace="plant",job="pumps-anomaly-worker"'}
    assert "https://wiki.example/runbook#anomalyincident" in json.dumps(spec)


def test_the_dashboard_is_shipped_whole(full):
    [shipped] = full["ConfigMap-dashboard"]["data"].values()
    assert json.loads(shipped) == json.loads(DASHBOARD.read_text())


def test_keda_follows_the_workers_group_and_owns_the_replicas(full):
    assert full["ScaledObject"]["spec"]["triggers"][0]["metadata"] == {
        "bootstrapServers": "a:9092,b:9092",
        "consumerGroup": load_settings(None).kafka.group_id,
        "topic": "pumps",
        "lagThreshold": "5000000",
    }
    assert "replicas" not in full["Deployment"]["spec"]


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ([], "--set-file config="),
        ([*FROM_FILE, "--set=secrets.PIN=12345678"], "--set-string"),
        (
            ["--set=keda.enabled=true", "--set-string=config.input.topic=${TOPIC}"],
            "keda.metadata.topic",
        ),
    ],
)
def test_a_mistake_in_the_values_names_its_remedy(arguments, remedy):
    result = attempt("helm", "template", CHART, *arguments)
    assert result.returncode != 0
    assert remedy in result.stderr
