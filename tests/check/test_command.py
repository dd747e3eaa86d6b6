"""`check` against real Kafka."""

import re
import shlex
import socket
from pathlib import Path

import numpy as np
import pytest
import yaml

from tests.ingest.producers import PRODUCERS, clean_rows, messages, rows_of
from tests.ingest.support import START, encode
from worker.cli import main
from worker.config import load_settings


@pytest.fixture
def check(kafka, capsys):
    def run(topic, *overrides):
        given = [f"kafka.bootstrap_servers={kafka.address}", f"input.topic={topic}", *overrides]
        status = main(["check", *(part for each in given for part in ("--set", each))])
        return status, *capsys.readouterr()

    return run


def topic_of(kafka, values, keys=None):
    topic = kafka.create_topic()
    kafka.send(topic, zip(keys or [None] * len(values), map(encode, values), strict=True))
    return topic


def pumps(**extra):
    random = np.random.default_rng(1)
    return [
        {"pump": f"p{n % 2}", "ts": START + 10 * (n // 2), "temp": random.normal(70), "site": 3}
        | {"rpm": random.normal(900), "row_id": n, "litres": 50 * n + random.uniform(), **extra}
        for n in range(100)
    ]


@pytest.mark.parametrize("producer", PRODUCERS)
def test_the_suggestion_gives_the_clean_rows(kafka, check, tmp_path, producer):
    keys, values = messages(producer)
    status, out, err = check(topic_of(kafka, values, keys))
    assert status == 0
    assert "None found." in err
    (tmp_path / "worker.yaml").write_text(out)
    settings = load_settings(tmp_path / "worker.yaml")
    assert settings.kafka.bootstrap_servers == kafka.address
    assert rows_of(settings, producer) == clean_rows(producer)


def test_the_suggestion_leaves_out_what_is_no_measurement(kafka, check):
    _, out, _ = check(topic_of(kafka, pumps(mode="auto")))
    suggested = yaml.safe_load(out)["input"]
    assert suggested["features"] == ["litres", "rpm", "temp"]
    assert (suggested["counters"], suggested["entity"], suggested["time"]) == (
        ["litres"],
        "pump",
        "ts",
    )
    assert "# Not used: row_id (an id)\n# Not used: site (constant)\n" in out


def test_names_likely_mistakes_and_the_pace(kafka, check):
    topic = topic_of(kafka, [*pumps(), b"{oops"])
    features = "input.features=[temp, rmp, site, row_id, litres, ts]"
    status, out, _ = check(topic, features, "input.entity=pump", "input.time=ts")
    assert status == 0
    for expected in (
        "'rmp'; the closest field is 'rpm'",
        "'site' is constant",
        "'row_id' looks like an id",
        "'ts' looks like a time",
        "'litres' only goes up",
        "1 invalid_json, such as offset 100",
        "warm-up (200 rows) takes 33.3 minutes",
        "window (10,000 rows) covers 27.8 hours",
    ):
        assert expected in out
    assert "'temp'" not in out.partition("Likely mistakes")[2]


def test_names_an_entity_that_is_spread_over_partitions(kafka, check):
    topic = kafka.create_topic(partitions=2)
    for partition in (0, 1):
        kafka.send(topic, [(None, encode(value)) for value in pumps()], partition)
    _, out, _ = check(topic, "input.features=[temp, rpm]", "input.entity=pump")
    assert "'p0' is on partitions 0 and 1" in out
    assert "Key the topic by entity" in out


def test_settings_that_give_no_rows_fail(kafka, check):
    status, out, err = check(topic_of(kafka, pumps()), "input.features=[temp]", "input.entity=pmp")
    assert (status, "give no rows" in err) == (2, True)
    assert "the closest field is 'pump'" in out


def test_writes_nothing(kafka, check):
    topic = topic_of(kafka, pumps())
    outputs = [f"output.{name}_topic={topic}-{name}" for name in ("alerts", "state")]
    assert check(topic, f"kafka.group_id={topic}", *outputs)[0] == 0
    status, _, err = check(f"{topic}x")
    assert (status, err.count("\n")) == (2, 1)
    assert f"did you mean {topic}?" in err
    assert [name for name in kafka.admin.list_topics(timeout=60).topics if topic in name] == [topic]
    assert topic not in [
        group.group_id for group in kafka.admin.list_consumer_groups().result().valid
    ]


def test_an_empty_topic_passes_but_suggests_nothing(kafka, check):
    topic = kafka.create_topic()
    assert check(topic, "input.features=[a, b]", "input.entity=null")[0] == 0
    status, out, err = check(topic)
    assert (status, out, "no records" in err) == (2, "", True)


def test_an_unreachable_broker_gives_one_line(capsys):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        assert main(["check", "--set", f"kafka.bootstrap_servers={address}"]) != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert address in line


def test_secrets_become_references(kafka, check, monkeypatch):
    monkeypatch.setenv("MINE", "hunter2")
    topic = topic_of(kafka, pumps())
    _, out, err = check(topic, "schema_registry.url=http://me:hunter2@127.0.0.1:1")
    assert "hunter2" not in out + err
    assert "url: ${SCHEMA_REGISTRY_URL}" in out
    _, out, err = check(topic, "schema_registry.username=me", "schema_registry.password=${MINE}")
    assert "hunter2" not in out + err
    assert "password: ${MINE}" in out


def test_text_from_the_topic_stays_text(kafka, check, tmp_path):
    odd = "\x1b[2J[bold]${HOME}\nx: 1"
    values = [value | {odd: value["temp"], f"{odd}!": 1, "pump": odd} for value in pumps()]
    _, out, err = check(topic_of(kafka, values))
    assert "\x1b" not in out + err
    assert "[bold]" in err
    (tmp_path / "worker.yaml").write_text(out)
    assert odd in load_settings(tmp_path / "worker.yaml").input.features


def test_getting_started_shows_what_check_prints(kafka, capsys):
    page = (Path(__file__).parents[2] / "docs" / "getting-started.md").read_text()
    command = re.search(r"^anomaly-worker (check .*) > worker.yaml", page, re.MULTILINE)[1]
    topic = topic_of(kafka, pumps())

    def here(text):
        return text.replace("localhost:9092", kafka.address).replace("pumps", topic)

    assert main(shlex.split(here(command))) == 0
    assert capsys.readouterr().out == here(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
