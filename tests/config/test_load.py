import re
from pathlib import Path

import pytest

from worker.config import Settings, load_settings
from worker.config.load import setting_names
from worker.errors import UserError

ROOT = Path(__file__).parents[2]
CLEAN = "kafka:\n  group_id: pumps\ninput:\n  features: [a, b]\n  entity: host\n"


@pytest.fixture
def load(tmp_path):
    def from_text(text, *overrides):
        path = tmp_path / "settings.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_settings(path, overrides)

    return from_text


@pytest.mark.parametrize(
    "variant",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        f"---\n{CLEAN}...\n",
        CLEAN + "model:\n  # window: 5\n",
        CLEAN.replace(" [a, b]", "\n    - a\n    - b"),
        '{"kafka": {"group_id": "pumps"}, "input": {"features": ["a", "b"], "entity": "host"}}',
    ],
)
def test_ordinary_variants_give_the_clean_result(load, variant):
    assert load(variant) == load(CLEAN)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("model:\n  windw: 5", "model.windw: unknown setting; did you mean model.window?"),
        ("modle:\n  window: 5", "did you mean model?"),
        ("kafka:\n  topic: a", "did you mean input.topic?"),
        ("model:\n  percentile: 100", "model.percentile"),
        ("model:\n  window: 5000\n  window: 6000", "line 3: not valid YAML: window is set twice"),
        ("input:\n  entity: @key", "line 2: not valid YAML: unexpected character (put a value"),
        ("input:\n\tentity: host", "indent with spaces"),
        ("input: metrics", "input: expected indented"),
        ("input:\n  topic:", "input.topic: needs a value"),
        ("input:\n  topic:\u00a0a\n  entity: b", "a plain space"),
        ("- a", "expected sections"),
        ("input:\n  topic: a b", "no topic name"),
        ("output:\n  alerts_topic: metrics", "also an output topic"),
        ("kafka:\n  group_id: ${NOT_SET_ANYWHERE}", "${NOT_SET_ANYWHERE}, which is not set"),
        ("kafka: &a\n  options: *a", "refers to itself"),
        ("kafka:\n  tls: {ca_file: /no/such/file}", "kafka.tls.ca_file"),
        (b"input:\n  topic: \xff", "UTF-8"),
    ],
)
def test_mistakes_are_named(load, text, complaint):
    with pytest.raises(UserError, match=re.escape(complaint)):
        load(text)


def test_references_are_expanded_once_and_stay_text(load, monkeypatch, tmp_path):
    monkeypatch.setenv("PORT", "1234")
    (tmp_path / "secret").write_text("a: ${PORT} #b\n")
    settings = load(
        "metrics:\n  port: ${PORT}\nkafka:\n  group_id: ${UNSET:-x}-$${PORT}\n  sasl:\n"
        f"    mechanism: PLAIN\n    username: 7\n    password: ${{file:{tmp_path}/secret}}"
    )
    assert settings.metrics.port == 1234
    assert settings.kafka.group_id == "x-${PORT}"
    assert settings.kafka.sasl.password.get_secret_value() == "a: ${PORT} #b"


def test_overrides_are_yaml_and_reach_keys_with_dots(load):
    overrides = ["input.entity=@key", "output.alerts_topic=null", "kafka.options.linger.ms=5"]
    settings = load(CLEAN, *overrides, "input.features=[c]")
    assert (settings.input.entity, settings.input.features) == ("@key", ["c"])
    assert settings.output.alerts_topic is None
    assert settings.kafka.options == {"linger.ms": 5}


@pytest.mark.parametrize(
    "text",
    [
        "kafka:\n  sasl: {mechanism: plain, password: hunter2}",
        "kafka:\n  sasl: {mechanism: PLAIN, username: a, pasword: hunter2}",
        "kafka:\n  sasl:\n    password: 'hunter2",
        "kafka:\n  sasl:\n    password: *hunter2",
        "kafka:\n  sasl:\n    password: !hunter2",
        "kafka:\n  sasl:\n    password: [hunter2]",
    ],
)
def test_errors_never_quote_a_secret(load, text):
    with pytest.raises(UserError) as caught:
        load(text)
    assert "hunter2" not in str(caught.value)


def test_the_minimal_example_is_enough_to_run():
    settings = load_settings(ROOT / "config/minimal.yaml")
    assert settings.input.features
    assert settings.input.entity


def test_the_full_example_shows_every_setting_at_its_default():
    text = (ROOT / "config/full.yaml").read_text()
    keys = {name.rpartition(".")[2] for name in setting_names()}
    assert {key for key in keys if not re.search(rf"\b{key}:", text)} == set()
    assert load_settings(ROOT / "config/full.yaml", ["input.features=[]"]) == Settings()
