"""Stopping, changing something, and starting again."""

import json

import pytest
from confluent_kafka import TopicPartition

from tests.kafka_tools import wait_for
from tests.stream.feeder import feeding
from tests.stream.fleet import as_record, fleet, names, readings

OPEN_FAULT = {"hosts": 1, "rows": 900, "faults": [(650, 800)]}


def test_sigterm_saves_so_that_nothing_is_replayed_or_paged_twice(new_job):
    job = new_job(partitions=1)
    records = fleet(**OPEN_FAULT)
    job.send(records[:700])
    job.run()
    worker = job.start()
    worker.await_log("scoring from offset 700")
    wait_for(lambda: worker.metric("incident_open", entity="host-0") == 1, "the open incident")
    job.send(records[700:])
    job.await_caught_up()
    wait_for(lambda: worker.metric("records_total") == 200, "only the new records")
    job.assert_exactly_once()


def test_state_larger_than_a_kafka_message_is_restored(new_job):
    job = new_job(partitions=1, features=500)
    values = readings(1500, 500)
    values[1400:] += 30 * (values[0] > 0)
    records = [as_record("wide", row) for row in values]
    job.send(records[:1300])
    job.run()
    assert sum(len(message.value() or b"") for message in job.read("state")) > 2**21
    job.send(records[1300:])
    job.run()
    job.assert_exactly_once()


def test_other_features_relearn_and_resolve_open_incidents(new_job):
    job = new_job(partitions=1)
    records = fleet(**OPEN_FAULT)
    job.send(records[:700])
    job.run()
    job.send(records[700:850])
    assert "relearned" in job.run(f"input.features={names(4)}").log
    assert [i["reason"] for i in job.messages("incidents")] == [None, "rebaselined"]
    assert max(alert["source"]["offset"] for alert in job.messages("alerts")) < 700


def test_a_new_percentile_and_reordered_features_keep_the_models(new_job):
    job = new_job(partitions=1)
    records = fleet(**OPEN_FAULT)
    job.send(records[:640])
    job.run()
    job.send(records[640:700])
    job.run("model.percentile=99.5", f"input.features={names()[::-1]}")
    assert [incident["status"] for incident in job.messages("incidents")] == ["firing"]


def test_two_inputs_can_share_a_group_and_a_state_topic(new_job):
    first, second = jobs = [new_job(partitions=1, features=width) for width in (4, 6)]
    second.group = first.group
    shared = [f"output.state_topic={first.state_topic}", f"kafka.group_id={first.group}"]
    for part in (slice(700), slice(700, None)):
        workers = [job.start(*shared) for job in jobs]
        for job, width in zip(jobs, (4, 6), strict=True):
            job.send(fleet(**OPEN_FAULT, features=width)[part])
            job.await_caught_up()
        for worker in workers:
            worker.stop()
    for job in jobs:
        job.assert_exactly_once()


def test_a_rolling_switch_to_the_other_client(new_job, client_name):
    job = new_job(partitions=4)
    [other] = {"kafka-python", "confluent"} - {client_name}
    with feeding(job, hosts=12):
        old = job.start()
        old.await_log("firing")
        job.start(f"kafka.client={other}").await_log("scoring from")
        old.stop()
    job.await_caught_up()
    job.assert_exactly_once()


def test_input_that_aged_out_is_reported_and_the_models_stay(new_job):
    job = new_job(partitions=1)
    records = fleet(**OPEN_FAULT)
    job.send(records[:600])
    job.run()
    job.send(records[600:])
    [deletion] = job.kafka.admin.delete_records([TopicPartition(job.topic, 0, 640)]).values()
    deletion.result()
    assert "offsets 600 to 639 aged out" in job.run().log
    assert [i["reason"] for i in job.messages("incidents")] == [None, "recovered"]


def test_expired_group_offsets_fall_back_to_the_saved_progress(new_job):
    job = new_job(partitions=1)
    records = fleet(**OPEN_FAULT)
    job.send(records[:700])
    job.run()
    job.kafka.admin.delete_consumer_groups([job.group])[job.group].result()
    job.send(records[700:])
    job.run()
    job.assert_exactly_once()


@pytest.mark.parametrize(("moved_to", "read"), [(890, 10), (100, 800)])
def test_offsets_moved_by_an_operator_are_followed(new_job, moved_to, read):
    job = new_job(partitions=1)
    records = fleet(**OPEN_FAULT)
    job.send(records[:600])
    worker = job.start()
    job.await_caught_up()
    job.send(records[600:610])  # These are in no checkpoint, so a replay comes before the move.
    job.await_caught_up()
    worker.kill()
    job.send(records[610:])
    job.move_offsets({0: moved_to})
    worker = job.start()
    job.await_caught_up()
    wait_for(lambda: worker.metric("records_total", outcome="accepted") == read, "the records")


@pytest.mark.parametrize("kind", [b"/chunk/", b"/progress/"])
def test_damaged_state_stops_the_worker_and_is_left_as_it_is(new_job, kind):
    job = new_job(partitions=1)
    job.send(fleet(hosts=1, rows=400))
    job.run()
    key = [m.key() for m in job.read("state") if kind in m.key() and m.value()][-1]
    job.kafka.send(job.state_topic, [(key, b"garbage")])
    before = job.ends(job.state_topic)
    worker = job.start()
    assert worker.await_exit() == 1
    assert f"state in topic {job.state_topic}, partition 0: it is damaged" in worker.log
    assert "Traceback" not in worker.log
    assert job.ends(job.state_topic) == before


def test_a_state_topic_that_deletes_by_age_is_refused(new_job):
    job = new_job()
    job.kafka.create_topic(2, name=job.state_topic)
    worker = job.start()
    assert worker.await_exit() == 1
    assert "cleanup.policy=compact" in worker.log


def test_a_flood_of_one_off_ids_leaves_real_entities_alone(new_job):
    job = new_job(partitions=1)
    real = fleet(hosts=100, rows=500, faults=[(450, 480)])
    one_offs = (as_record(f"once-{number}", [1.0] * 6) for number in range(200_000))
    job.send(each for record in real for each in (record, *(next(one_offs) for _ in range(4))))
    assert "entities.max_per_partition" in job.run().log
    paged = {json.loads(message.value())["entity"] for message in job.read("incidents")}
    assert paged == {f"host-{number}" for number in range(100)}
