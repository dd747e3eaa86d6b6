"""Whatever befalls workers, a read_committed reader sees the output of an undisturbed run."""

import json
import random
import signal
import time
from itertools import pairwise

import pytest

from tests.ingest.registry import serving
from tests.kafka_tools import wait_for
from tests.stream.feeder import feeding
from tests.stream.fleet import fleet

OFTEN = "state.input_ratio=0.2"  # So that many commits carry a checkpoint.

COMMIT_STEPS = ["begin,2", "_send_chunks,2", "flush,2", "add_offsets,2", "commit,2"]


def identities(messages):
    return {(m["type"], m["id"], m.get("status")) for m in map(json.loads, messages)}


def test_sigkill_at_each_step_of_a_commit_and_a_restore(new_job):
    job = new_job()
    with feeding(job, hosts=8):
        for step in [*COMMIT_STEPS, "absorb,1"]:
            assert job.start(OFTEN, strike=f"SIGKILL,{step}").await_exit() == -signal.SIGKILL
        rarely = "state.input_ratio=1000"
        for step in ["settle,10", "_replay,1"]:
            assert job.start(rarely, strike=f"SIGKILL,{step}").await_exit() == -signal.SIGKILL
    job.run()
    job.assert_exactly_once()


def test_without_transactions_nothing_is_lost_and_duplicates_keep_their_ids(new_job):
    job = new_job()
    plain = "kafka.delivery=at_least_once"
    with feeding(job, hosts=8):
        # Each commit flushes twice: after chunks and output, and after progress.
        for step in ["_send_chunks,3", "flush,5", "flush,6", "commit_offsets,3"]:
            worker = job.start(plain, OFTEN, strike=f"SIGKILL,{step}")
            assert worker.await_exit() == -signal.SIGKILL
    job.run(plain)
    assert identities(job.published()) == identities(job.undisturbed())


@pytest.mark.parametrize("kills", [3, pytest.param(50, marks=pytest.mark.slow)])
@pytest.mark.timeout(1800)
def test_sigkill_at_random(new_job, kills):
    chance = random.Random(kills)
    job = new_job()
    with feeding(job, hosts=8):
        for _ in range(kills):
            worker = job.start(f"state.input_ratio={chance.choice([0.1, 1, 5])}")
            worker.await_log("assigned")
            time.sleep(chance.uniform(0, 2))
            worker.kill()
    job.run()
    job.assert_exactly_once()


@pytest.mark.parametrize("step", ["_score,20", "flush,3"])
def test_a_zombie_publishes_nothing(new_job, step):
    job = new_job()
    with feeding(job, hosts=8):
        zombie = job.start(OFTEN, strike=f"SIGSTOP,{step}")
        zombie.await_log("struck")
        job.start(OFTEN).await_log("scoring from")
        job.await_caught_up()
        zombie.process.send_signal(signal.SIGCONT)
        zombie.await_log("(?s)struck.*scoring from")
    job.await_caught_up()
    job.assert_exactly_once()


def test_a_zombie_without_transactions_cannot_damage_the_state(new_job):
    job = new_job()
    plain = ("kafka.delivery=at_least_once", OFTEN)
    with feeding(job, hosts=8):
        zombie = job.start(*plain, strike="SIGSTOP,_send_chunks,4")
        zombie.await_log("struck")
        successor = job.start(*plain)
        successor.await_log("scoring from")
        job.await_caught_up()
        successor.stop()
        zombie.process.send_signal(signal.SIGCONT)
        zombie.await_log("(?s)struck.*scoring from")
    job.await_caught_up()
    assert identities(job.published()) == identities(job.undisturbed())


def test_one_to_four_to_two_workers_with_one_joining_during_a_restore(new_job):
    job = new_job(partitions=8)
    with feeding(job, hosts=24):
        first = job.start(OFTEN)
        wait_for(lambda: first.log.count("scoring from") == 8, "all partitions")
        job.await_caught_up()
        restoring = job.start("kafka.session_timeout_seconds=60", strike="SIGSTOP,absorb,1")
        restoring.await_log("struck")
        others = [job.start(OFTEN), job.start()]
        for worker in others:
            worker.await_log("reading topic")
        time.sleep(1)
        restoring.process.send_signal(signal.SIGCONT)
        for worker in [restoring, *others]:
            worker.await_log("scoring from")
        first.stop()
        others[0].kill()
    job.await_caught_up()
    job.assert_exactly_once()


def oldest_progress(job):
    return min(m.offset() for m in job.kafka.read(job.state_topic) if b"/progress/" in m.key())


def test_a_restore_after_compaction(new_job):
    job = new_job(partitions=1)
    eager = {"cleanup.policy": "compact", "segment.ms": "100", "delete.retention.ms": "100"}
    eager["min.cleanable.dirty.ratio"] = "0.01"
    job.kafka.create_topic(name=job.state_topic, config=eager)
    with feeding(job, hosts=8):
        worker = job.start(OFTEN)
        worker.await_log("firing")
        wait_for(lambda: oldest_progress(job) > 50, "compaction")
        worker.kill()
    job.run()
    job.assert_exactly_once()


def test_a_storm_in_which_every_message_alerts(new_job):
    job = new_job()
    job.send(fleet(hosts=40, rows=1500, faults=[(500, 1500)]))
    never = "incidents.hold=never"
    assert job.start(never, strike="SIGKILL,flush,2").await_exit() == -signal.SIGKILL
    job.run(never)
    assert len(job.read("alerts")) > 0.95 * 40 * 1000
    job.assert_exactly_once(never)


def test_a_static_member_that_is_replaced_exits(new_job, client_name):
    job = new_job()
    option = "group.instance.id" if client_name == "confluent" else "group_instance_id"
    static = f"kafka.options.{option}=pod-0"
    with feeding(job, hosts=8):
        replaced = job.start(static)
        replaced.await_log("firing")
        job.start(static)
        assert replaced.await_exit() == 1
        assert "another worker uses" in replaced.log
    job.await_caught_up()
    job.assert_exactly_once()


def test_partial_pivot_rows_counters_and_discovered_features_survive_kills(new_job):
    job = new_job(partitions=1)
    settings = ["input.features=[f*, total]", "input.counters=[total]", "input.time=ts"]
    settings += ["input.pivot={name: name, value: value, interval_seconds: 10}"]
    records = []
    for row, (key, value) in enumerate(fleet(hosts=2, rows=800)):
        fields = json.loads(value) | {"total": 5 * row + row % 7}
        place = {"host": fields.pop("host"), "ts": 1_800_000_000 + row // 2 * 10}
        records += [(key, json.dumps(place | {"name": n, "value": v})) for n, v in fields.items()]
    for start, stop in pairwise([0, 10, 4003, 7501]):
        job.send(records[start:stop])
        worker = job.start(*settings, "state.input_ratio=0")
        job.await_caught_up()
        worker.kill()
    job.send(records[7501:])
    job.run(*settings)
    job.assert_exactly_once(*settings)


def test_a_registry_outage_holds_records_back_and_rejects_none(new_job):
    job = new_job(partitions=1)
    job.send((key, b"\0\0\0\0\1" + value) for key, value in fleet(hosts=1, rows=800))
    with serving({"/schemas/ids/1": {"schema": "{}", "schemaType": "JSON"}}) as registry:
        settings = ["input.format=avro", f"schema_registry.url={registry.url}"]
        registry.failure = 503
        job.start(*settings).await_log("partition 0 waits")
        registry.failure = None
        job.await_caught_up()
        job.assert_exactly_once(*settings)
    assert job.read("rejected") == []
