"""Whatever befalls brokers, the worker resumes by itself and loses nothing."""

import signal
import time

import pytest

from tests.kafka_tools import Kafka, wait_for
from tests.stream.feeder import feeding
from tests.stream.fleet import fleet


def megabytes(worker):
    return worker.metric("process_resident_memory_bytes") / 2**20


@pytest.mark.parametrize(
    ("how", "seconds"),
    [(signal.SIGTERM, 0), pytest.param(signal.SIGKILL, 120, marks=pytest.mark.slow)],
)
def test_a_broker_that_goes_away_and_returns(start_cluster, new_job, how, seconds):
    with start_cluster() as cluster:
        job = new_job(Kafka(cluster.address))
        with feeding(job, hosts=8):
            worker = job.start()
            worker.await_log("firing")
            before = megabytes(worker)
            cluster.stop(0, how)
            for _ in range(seconds // 5):
                time.sleep(5)
                worker.get("/healthz")
                assert 0 < megabytes(worker) < before + 100
            cluster.start(0)
        job.await_caught_up()
        job.assert_exactly_once()
        worker.stop()


def test_sigterm_during_an_outage_still_exits_with_0(start_cluster, new_job):
    with start_cluster() as cluster:
        job = new_job(Kafka(cluster.address))
        job.send(fleet(hosts=2, rows=300))
        worker = job.start()
        job.await_caught_up()
        cluster.stop(0, signal.SIGKILL)
        worker.stop()


@pytest.mark.slow
def test_losing_the_leader_of_three_nodes(start_cluster, new_job):
    with start_cluster(nodes=3, properties={"min.insync.replicas": 2}) as cluster:
        job = new_job(Kafka(cluster.address), partitions=3, replicas=3)
        with feeding(job, hosts=9):
            worker = job.start("state.input_ratio=0.2")
            worker.await_log("firing")
            leader = job.kafka.partitions(job.state_topic)[0].leader
            cluster.stop(leader, signal.SIGKILL)
            job.kafka = Kafka(cluster.address)
            wait_for(
                lambda: all(
                    partition.leader not in (leader, -1)
                    for topic in (job.topic, job.state_topic)
                    for partition in job.kafka.partitions(topic).values()
                ),
                "new leaders",
            )
            time.sleep(5)
        job.await_caught_up()
        job.assert_exactly_once()
        worker.stop()
