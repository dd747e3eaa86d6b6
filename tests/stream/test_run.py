"""The `run` command on real Kafka, with nothing going wrong but the input."""

import json
import subprocess
import sys

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import NewPartitions

from tests.kafka_broker import free_port
from tests.kafka_tools import unique, wait_for
from tests.stream.fleet import as_record, fleet, readings


def command(*arguments):
    run = [sys.executable, "-m", "worker", *map(str, arguments)]
    return subprocess.run(run, capture_output=True, text=True)


def without_times(message):
    return {key: value for key, value in message.items() if key not in {"time", "started", "ended"}}


def test_publishes_what_backtest_finds_in_the_same_rows(new_job, tmp_path):
    job = new_job(partitions=1)
    records = fleet(hosts=3, rows=1500)
    job.send(records)
    worker = job.start()
    job.await_caught_up()
    alerts, incidents = job.messages("alerts"), job.messages("incidents")
    wait_for(lambda: worker.metric("records_total") == len(records), "every record to be counted")
    assert worker.metric("alerts_total") == len(alerts)
    assert worker.metric("incidents_total") == sum(i["status"] == "firing" for i in incidents) > 0
    assert all(m.key().decode() == json.loads(m.value())["entity"] for m in job.read("alerts"))
    worker.stop()

    source, events = tmp_path / "rows.jsonl", tmp_path / "events.jsonl"
    source.write_bytes(b"\n".join(value for _, value in records))
    assert command("backtest", source, "--config", job.config, "--events", events).returncode == 0
    expected = [json.loads(line) for line in events.read_text().splitlines()]

    def essence(messages, kind):
        return [
            without_times(m) | {"id": m["id"].split(":")[-1], "source": m["source"]["offset"]}
            for m in messages
            if m["type"] == kind
        ]

    assert essence(alerts, "alert") == essence(expected, "alert")
    assert essence(incidents, "incident") == essence(expected, "incident")


def test_bad_records_become_dead_letters_and_shift_nothing(new_job):
    job = new_job(partitions=1)
    records = fleet(hosts=2, rows=800)
    bad = {100: b'{"host": "a", "f0"', 700: b"\xff\x00", 1200: b"", 1300: b"x" * 900_000}
    for offset, value in [*bad.items(), (1400, None)]:
        records.insert(offset, (b"bad", value))
    job.send(records)
    worker = job.start()
    job.await_caught_up()
    wait_for(lambda: worker.metric("records_total") == len(records), "every record to be counted")
    assert worker.metric("records_total", outcome="tombstone") == 1
    letters = job.read("rejected")
    assert {int(dict(m.headers())["anomaly.offset"]): m.value() for m in letters} == bad
    assert all(m.key() == b"bad" and dict(m.headers())["anomaly.reason"] for m in letters)
    job.assert_exactly_once()


def test_a_dead_letter_too_large_for_its_topic_is_cut_short(new_job):
    job = new_job(partitions=1)
    job.kafka.create_topic(name=f"{job.topic}.rejected", config={"max.message.bytes": "3000"})
    job.send([(b"key", b"y" * 50_000)] + [(b"key", b"small")] * 100)
    job.run()
    large, *small = job.read("rejected")
    assert len(small) == 100
    assert 1000 < len(large.value()) < 3000
    assert dict(large.headers())["anomaly.original_size"] == b"50000"


def test_a_misspelt_feature_is_named_with_the_closest_field(new_job):
    job = new_job(partitions=1)
    job.send([(b"a", b'{"host": "a", "rpm": 1, "temp_c": 2}')] * 5)
    job.start("input.features=[rpm, tmp_c]").await_log("tmp_c.*temp_c")


def test_aborted_input_is_ignored(new_job):
    job = new_job(partitions=1)
    producer = Producer({**job.kafka.config, "transactional.id": unique("input")})
    producer.init_transactions()
    records = fleet(hosts=1, rows=1000)
    for batch, end in [
        (records, producer.commit_transaction),
        ([as_record("host-0", [1e6] * 6)] * 50, producer.abort_transaction),
    ]:
        producer.begin_transaction()
        for key, value in batch:
            producer.produce(job.topic, value, key)
        producer.flush()
        end()
    job.run()
    assert max(alert["source"]["offset"] for alert in job.messages("alerts")) < len(records)
    job.assert_exactly_once()


def test_added_partitions_are_read_from_their_start(new_job):
    job = new_job(partitions=1)
    worker = job.start("input.start=latest")
    worker.await_log("partition 0: scoring")
    job.kafka.admin.create_partitions([NewPartitions(job.topic, 2)])[job.topic].result()
    wait_for(lambda: len(job.kafka.partitions(job.topic)) == 2, "the new partition")
    job.send(fleet(hosts=1, rows=1000), partition=1)
    job.await_caught_up()
    job.assert_exactly_once()


@pytest.mark.parametrize(("start", "caught"), [("warm", True), ("latest", False)])
def test_history_is_never_alerted_on_and_warm_learns_from_it(new_job, start, caught):
    job = new_job(partitions=1)
    job.send(fleet(hosts=1, rows=1000))
    job.start(f"input.start={start}").await_log("scoring from offset 1000")
    job.send([as_record("host-0", [50, 0, 0, 0, 0, 0])])
    job.await_caught_up()
    assert [alert["source"]["offset"] for alert in job.messages("alerts")] == [1000] * caught
    assert all(incident["source"]["offset"] == 1000 for incident in job.messages("incidents"))


def test_silence_in_an_incident_gives_no_data_once(new_job):
    job = new_job(partitions=1)
    job.send(fleet(hosts=1, rows=700, faults=[(650, 700)]))
    worker = job.start("incidents.no_data_seconds=3")
    worker.await_log("no_data")
    worker.kill()
    job.send([as_record("other", values) for values in readings(10)])
    job.run("incidents.no_data_seconds=0.1")
    firing, resolved = job.messages("incidents")
    assert (resolved["id"], resolved["reason"]) == (firing["id"], "no_data")


def test_an_unreachable_broker_is_one_line(client_name):
    address = f"127.0.0.1:{free_port()}"
    overrides = [f"kafka.bootstrap_servers={address}", f"kafka.client={client_name}"]
    overrides += ["input.features=[a]", "input.entity=null", "metrics.port=null"]
    result = command("run", *(f"--set={override}" for override in overrides))
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert f"cannot reach Kafka at {address}" in line


@pytest.mark.parametrize(
    ("given", "missing"),
    [("input.features=[a]", "input.entity"), ("input.entity=null", "input.features")],
)
def test_features_and_entity_must_be_written(given, missing):
    result = command("run", "--set", given)
    assert result.returncode == 2
    assert missing in result.stderr


def test_waits_for_a_missing_topic_and_names_the_closest(new_job):
    job = new_job()
    worker = job.start(f"input.topic={job.topic}x")
    worker.await_log(f"does not exist.*did you mean {job.topic}")
    job.kafka.create_topic(name=f"{job.topic}x")
    worker.await_log("scoring from")
    worker.stop()
