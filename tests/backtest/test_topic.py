"""Replaying a topic, on real Kafka."""

import json

import pytest

from tests.backtest.support import NAMES, as_csv, column, interleaved, readings
from tests.kafka_tools import unique


def options(kafka, topic, *more):
    settings = [
        f"kafka.bootstrap_servers={kafka.address}",
        f"input.topic={topic}",
        f"input.features={NAMES}",
        "input.entity=host",
        "input.time=time",
        *more,
    ]
    return [word for setting in settings for word in ("--set", setting)]


def messages(rows):
    return [(row["host"], json.dumps(row)) for row in rows]


@pytest.mark.parametrize("client", ["kafka-python", "confluent"])
def test_a_replay_equals_the_file_and_leaves_no_trace(backtest, kafka, client):
    rows = interleaved(readings(900, host="a", fault=slice(600, 700)), readings(900, host="b"))
    rows[1000]["temp"] = "broken"
    topic, own = kafka.create_topic(), unique("own")
    kafka.send(topic, messages(rows))
    outputs = [
        f"output.{name}_topic={own}.{name}" for name in ("alerts", "incidents", "dead_letter")
    ]
    given = options(kafka, topic, f"kafka.client={client}", f"kafka.group_id={own}", *outputs)

    replayed, from_file = backtest.attempt(*given), backtest(as_csv(rows), *given)

    assert {event["type"] for event in replayed.events} == {"alert", "incident"}
    assert (replayed.scores, replayed.events) == (from_file.scores, from_file.events)
    assert "1 rejected" in replayed.summary
    assert [name for name in kafka.admin.list_topics(timeout=60).topics if own in name] == []
    groups = kafka.admin.list_consumer_groups().result().valid
    assert [group.group_id for group in groups if own in group.group_id] == []


def test_each_partition_is_a_stream_and_a_spread_entity_is_pointed_out(backtest, kafka):
    topic = kafka.create_topic(partitions=3)
    kafka.send(topic, messages(readings(5, host="a")), partition=0)
    kafka.send(topic, [("a", None), *messages(readings(2, host="a"))], partition=2)
    run = backtest.attempt(*options(kafka, topic))
    assert sorted(column(run.scores, "row")) == list("00112234")
    assert "1 skipped (tombstone)" in run.summary
    assert "such as a, are also on another partition" in run.summary


def test_a_topic_that_is_empty_or_absent_is_a_mistake(backtest, kafka):
    for topic, cause in ((kafka.create_topic(), "no data rows"), (unique("x"), "does not exist")):
        run = backtest.attempt(*options(kafka, topic))
        assert run.status == 2
        assert cause in run.errors


def test_with_no_file_and_no_features_nothing_is_contacted(backtest):
    run = backtest.attempt()
    assert run.status == 2
    assert "name a FILE" in run.errors
