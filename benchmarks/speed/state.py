"""What saved state costs, and how soon scoring resumes: 1,000 entities of 16 features."""

import re
import time
from datetime import datetime

import numpy as np

from benchmarks.speed import rig
from benchmarks.speed.data import records
from tests.kafka_tools import unique

ENTITIES = 1000
QUICK_TAKEOVER = "kafka.session_timeout_seconds=4"


def log_times(worker, text):
    stamps = re.findall(rf"^(\S+) .*{text}", worker.log, re.M)
    return [datetime.fromisoformat(stamp).timestamp() for stamp in stamps]


def resume_seconds(job, client, group):
    """From assignment until all four partitions have loaded state and finished their replay."""
    worker = rig.start_worker(job, client, group, QUICK_TAKEOVER)
    worker.await_log("(?s)(scoring from.*){4}")
    worker.kill()
    return log_times(worker, "scoring from")[-1] - log_times(worker, "assigned")[0]


def measure(job, client, total, input_bytes):
    """The worker reads everything and is killed. Another then takes over."""
    group = unique("group")
    worker = rig.start_worker(job, client, group, QUICK_TAKEOVER)
    worker.await_log("scoring from")
    started = time.monotonic()
    job.await_caught_up(seconds=3600)
    committing = worker.metric("commit_seconds_total") / (time.monotonic() - started)
    traffic = worker.metric("state_written_bytes_total") / input_bytes
    worker.kill()
    return [
        client,
        f"{committing:.1%}",
        f"{traffic:.0%}",
        f"{resume_seconds(job, client, group):.1f} s",
    ]


def main():
    parser = rig.parser(__doc__)
    parser.add_argument("--messages", type=int, default=12_000_000)
    parser.add_argument("--only", nargs="+", choices=rig.CLIENTS, default=rig.CLIENTS)
    options = parser.parse_args()
    total = options.messages
    input_bytes = total * np.mean([len(value) for _, value in records(0, 10_000, ENTITIES)])
    with rig.new_job(options.kafka) as job:
        rig.preload(job, total, ENTITIES)
        rows = [measure(job, client, total, input_bytes) for client in options.only]
    rig.print_table(["Client", "Time in commits", "State over input bytes", "Resumes in"], rows)


if __name__ == "__main__":
    main()
