from contextlib import ExitStack, closing

import pytest

from tests.stream.job import Job


def print_logs(job):
    for worker in job.workers:
        print(f"--- worker, exit status {worker.process.poll()}\n{worker.log[-4000:]}")


@pytest.fixture(params=["kafka-python", "confluent"])
def client_name(request):
    return request.param


@pytest.fixture
def new_job(request, client_name, tmp_path):
    """Makes jobs, on the shared broker unless given another. Runs a test once for each client."""
    with ExitStack() as stack:

        def make(kafka=None, **options):
            kafka = kafka or request.getfixturevalue("kafka")
            job = stack.enter_context(closing(Job(kafka, client_name, tmp_path, **options)))
            stack.callback(print_logs, job)
            return job

        yield make
