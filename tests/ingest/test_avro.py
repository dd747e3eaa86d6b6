"""Confluent's own client, against a stand-in for the registry's HTTP interface."""

import io
import json
import logging
import ssl
import uuid
from base64 import b64encode
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import fastavro
import pytest
import trustme
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.ingest.registry import serving
from tests.ingest.support import START, builder, codes, matrix, records, summary
from worker.cli import main
from worker.config import load_settings
from worker.errors import Unavailable, UserError

GUID = uuid.UUID(int=7)
DECIMAL = {"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2}


def record(name, **fields):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": n, "type": t} for n, t in fields.items()],
    }


READING = record(
    "Reading",
    asset="string",
    temp_c=DECIMAL,
    rpm=["null", "long"],
    ts={"type": "long", "logicalType": "timestamp-millis"},
)
ANSWERS = {
    "/schemas/ids/1": {"schema": json.dumps(READING)},
    f"/schemas/guids/{GUID}": {"schema": json.dumps(READING)},
    "/schemas/ids/2": {"schema": "{}", "schemaType": "JSON"},
    "/schemas/ids/3": {"schema": '"string"'},
    "/schemas/ids/4": {
        "schema": json.dumps(record("Change", after="Reading", op="string")),
        "references": [{"name": "Reading", "subject": "reading", "version": 1}],
    },
    "/subjects/reading/versions/1": {"schema": json.dumps(READING), "id": 1, "version": 1},
    "/schemas/ids/5": {"schema": json.dumps(record("Chain", next=["null", "Chain"]))},
    "/schemas/ids/6": {"schema": "message M {}", "schemaType": "PROTOBUF"},
}
FEATURES = {"format": "avro", "features": ["rpm", "temp_c"], "entity": "asset", "time": "ts"}


@pytest.fixture
def registry():
    with serving(ANSWERS) as server:
        yield server


def body(rpm=1480):
    stream, time = io.BytesIO(), datetime.fromtimestamp(START, UTC)
    reading = {"asset": "p7", "temp_c": Decimal("71.25"), "rpm": rpm, "ts": time}
    fastavro.schemaless_writer(stream, READING, reading)
    return stream.getvalue()


def framed(schema_id, content):
    return b"\0" + schema_id.to_bytes(4) + content


def test_the_example_reads_each_framing(registry, monkeypatch):
    monkeypatch.setenv("SCHEMA_REGISTRY_URL", registry.url)
    example = load_settings(Path(__file__).parents[2] / "config" / "avro.yaml")
    made = builder(**example.input.model_dump(), registry=example.schema_registry.model_dump())
    as_json = json.dumps({"asset": "p7", "temp_c": 71.25, "rpm": 1480, "ts": START}).encode()
    values = [framed(1, body()), b"\1" + GUID.bytes + body(), framed(2, as_json)]
    result = made.from_records(records([*values, framed(4, body() + b"\2c")]))
    assert matrix(result) == [[1480, 71.25]] * 4
    assert (set(result.rows.entities), set(result.rows.times[:])) == ({"p7"}, {START * 10**6})
    in_header = records([body(None)], headers=[("__value_schema_id", b"\1" + GUID.bytes)])
    assert matrix(made.from_records(in_header)) == [[None, 71.25]]


def test_keys_are_decoded_too(registry):
    made = builder(**FEATURES | {"entity": "@key"}, registry={"url": registry.url})
    result = made.from_records(records([framed(1, body())] * 2, [framed(3, b"\4p7"), b"p7"]))
    assert list(result.rows.entities) == ["p7", "p7"]


def test_unreadable_records_are_rejected(registry):
    values = [b"{}", framed(1, body()[:-2]), framed(1, body() + b"x"), framed(99, body())]
    values += [framed(6, b"\0"), framed(5, b"\2" * 10**6), framed(1, body())]
    result = builder(**FEATURES, registry={"url": registry.url}).from_records(records(values))
    expected = ["invalid_avro"] * 3 + ["unknown_schema"] * 2 + ["too_deep"]
    assert (list(codes(result).values()), result.rows.offsets.tolist()) == (expected, [6])


def doubling(levels):
    """2 ** levels empty records, in no bytes."""
    schema = record("L0")
    for level in range(1, levels + 1):
        schema = record(f"L{level}", left=schema, right=f"L{level - 1}")
    return schema


def with_extra(kind):
    schema = record("Reading", rpm="long", extra=kind)
    return serving({"/schemas/ids/1": {"schema": json.dumps(schema)}})


@pytest.mark.timeout(20)
@pytest.mark.parametrize(
    "kind",
    [
        {"type": "array", "items": "null"},
        {"type": "array", "items": {"type": "null"}},
        {"type": "array", "items": record("Empty")},
        {"type": "map", "values": ["null", {"type": "array", "items": record("Null", a="null")}]},
        doubling(28),
    ],
)
def test_a_schema_that_lets_a_few_bytes_stand_for_endless_values_is_refused(kind):
    endless = b"\xfe" + b"\xff" * 7 + b"\x7f"
    with with_extra(kind) as server:
        made = builder(format="avro", features=["rpm"], registry={"url": server.url})
        [refused] = made.from_records(records([framed(1, b"\2" + endless)])).rejections
    assert (refused.code, "take no bytes" in refused.reason) == ("unknown_schema", True)


@pytest.mark.parametrize(
    ("kind", "written"),
    [("null", b""), (record("Empty"), b""), ({"type": "array", "items": ["null"]}, b"\2\0\0")],
)
def test_values_without_bytes_are_read_where_they_cannot_repeat(kind, written):
    with with_extra(kind) as server:
        made = builder(format="avro", features=["rpm"], registry={"url": server.url})
        assert matrix(made.from_records(records([framed(1, b"\2" + written)]))) == [[1]]


def test_no_bytes_crash_the_reader(registry):
    made = builder(**FEATURES, registry={"url": registry.url})

    @settings(derandomize=True, deadline=None, max_examples=200)
    @given(st.integers(0, len(body())), st.binary(max_size=12), st.sampled_from([1, 3, 4]))
    def damage(place, patch, schema):
        junk = framed(schema, body()[:place] + patch + body()[place + len(patch) :])
        result = made.from_records(records([junk, framed(1, body(5))]))
        assert (matrix(result)[-1], result.rows.offsets[-1]) == ([5, 71.25], 1)

    damage()


@pytest.mark.parametrize("features", [["rpm", "temp_c"], ["*"]])
@pytest.mark.parametrize("status", [503, 404, 403])
def test_an_outage_loses_and_rejects_nothing(registry, status, features):
    given = FEATURES | {"features": features, "counters": ["rpm"], "time": None, "exclude": ["ts"]}
    made, undisturbed = (builder(**given, registry={"url": registry.url}) for _ in range(2))
    values = [framed(1, body(n)) for n in range(30)] + [framed(4, body(50) + b"\2c")]
    for each in made, undisturbed:
        each.from_records(records(values[:5]))
    registry.failure, before = status, made.dump()
    with pytest.raises(Unavailable, match=f"127.0.0.1:{registry.server_port}: HTTP {status}"):
        made.from_records(records(values[5:], first=5))
    assert made.dump() == before
    registry.failure = None
    result, expected = (
        each.from_records(records(values[5:], first=5)) for each in (made, undisturbed)
    )
    assert summary(result) == summary(expected)
    assert matrix(result)[-1] == [21, 71.25]


@pytest.mark.parametrize("in_url", [False, True])
def test_logs_in_and_never_shows_the_password(registry, caplog, in_url):
    caplog.set_level(logging.DEBUG)
    given = {"url": registry.url, "username": "me", "password": "hunter2"}
    if in_url:
        given = {"url": registry.url.replace("//", "//me:hunter2@")}
    made, batch = builder(**FEATURES, registry=given), records([framed(1, body())])
    registry.login = "another"
    with pytest.raises(Unavailable, match="HTTP 401") as refusal:
        made.from_records(batch)
    registry.login = f"Basic {b64encode(b'me:hunter2').decode()}"
    assert made.from_records(batch).accepted == 1
    assert "hunter2" not in str(refusal.value) + caplog.text


@pytest.mark.parametrize(
    "url", ["me:hunter2@host", "http://me:hunter2/x@host", "http://me:1/hunter2@h"]
)
def test_a_malformed_address_is_not_quoted(url):
    with pytest.raises(UserError, match=r"schema_registry\.url") as refusal:
        load_settings(None, [f"schema_registry.url={url}"])
    assert "hunter2" not in str(refusal.value)


def test_mutual_tls(tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    client = authority.issue_cert("worker")
    files = {"ca_file": authority.cert_pem, "certificate_file": client.cert_chain_pems[0]}
    files["key_file"] = client.private_key_pem
    for name, content in files.items():
        content.write_to_path(tmp_path / name)
    batch = records([framed(1, body())])
    with serving(ANSWERS, context) as server:
        with pytest.raises(Unavailable, match="not trusted"):
            builder(**FEATURES, registry={"url": server.url}).from_records(batch)
        given = {"url": server.url} | {name: tmp_path / name for name in files}
        assert builder(**FEATURES, registry=given).from_records(batch).accepted == 1


def test_check_asks_for_the_registry_and_then_suggests_avro(kafka, registry, capsys):
    topic = kafka.create_topic()
    kafka.send(topic, [(b"p7", framed(1, body(n * 7 % 11))) for n in range(5)])
    command = [
        "check",
        f"--set=kafka.bootstrap_servers={kafka.address}",
        f"--set=input.topic={topic}",
    ]
    assert main(command) == 2
    assert "schema_registry.url" in capsys.readouterr().err
    assert main([*command, f"--set=schema_registry.url={registry.url}"]) == 0
    assert yaml.safe_load(capsys.readouterr().out)["input"] == FEATURES | {"topic": topic}
