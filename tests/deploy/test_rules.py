import re
import runpy
from pathlib import Path

import yaml

from tests.deploy.programs import DASHBOARD, DEPLOY, ROOT, RULES, run
from worker.config import Settings
from worker.telemetry import Metrics

CASES = Path(__file__).with_name("rules_test.yaml")
[GROUP] = yaml.safe_load(RULES.read_text())["groups"]
ALERTS = [rule for rule in GROUP["rules"] if "alert" in rule]


def exported():
    suffixes = {"counter": "_total", "info": "_info"}
    families = Metrics(Settings()).registry.collect()
    return {family.name + suffixes.get(family.type, "") for family in families}


def test_rules_fire_when_they_should():
    run("promtool", "check", "rules", "--lint-fatal", RULES)
    run("promtool", "test", "rules", CASES)


def test_each_alert_has_cases_and_a_runbook_entry():
    names = [rule["alert"] for rule in ALERTS]
    assert set(re.findall(r"alertname: (\w+)", CASES.read_text())) == set(names)
    assert re.findall(r"^## (Anomaly\w+)", (ROOT / "docs/runbook.md").read_text(), re.M) == names
    for rule in ALERTS:
        assert rule["annotations"]["runbook_url"] == f"docs/runbook.md#{rule['alert'].lower()}"


def test_rules_use_only_metrics_that_the_worker_exports():
    assert set(re.findall(r"(?<!:)anomaly_worker_\w+", RULES.read_text())) <= exported()


def test_the_docs_list_exactly_the_metrics_that_the_worker_exports():
    listed = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/metrics.md").read_text(), re.M)
    names = {name.removeprefix("anomaly_worker_") for name in exported()}
    assert set(listed) == {name for name in names if not name.startswith("process_")}


def test_the_docs_explain_every_outcome():
    [records] = (
        Metrics(Settings()).registry.restricted_registry(["anomaly_worker_records_total"]).collect()
    )
    explained = re.findall(r"\*\*(\w+)\*\*", (ROOT / "docs/metrics.md").read_text())
    assert set(explained) == {sample.labels["outcome"] for sample in records.samples}


def test_the_dashboard_is_what_the_sdk_builds():
    built = runpy.run_path(str(DEPLOY / "build_dashboard.py"))["build"]()
    assert DASHBOARD.read_text() == built, "run deploy/build_dashboard.py"
