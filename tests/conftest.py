import os
from contextlib import contextmanager

import pytest

from tests.kafka_broker import Cluster, KafkaMissing
from tests.kafka_tools import Kafka

# As the worker does: the last bit of a wide model depends on the number of threads.
os.environ["OPENBLAS_NUM_THREADS"] = "1"


@contextmanager
def _running(**options):
    try:
        cluster = Cluster(**options)
    except KafkaMissing as reason:
        pytest.skip(str(reason))
    with cluster:
        yield cluster


@pytest.fixture(scope="session")
def start_cluster():
    """A context manager for tests that need a cluster of their own."""
    return _running


@pytest.fixture(scope="session")
def kafka():
    """Real Kafka, shared by all tests. TEST_KAFKA_ADDRESS names one that is already running."""
    if address := os.environ.get("TEST_KAFKA_ADDRESS"):
        yield Kafka(address)
    else:
        with _running() as cluster:
            yield Kafka(cluster.address)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"A skip is a failure in CI. {report.longrepr}"
    return report
