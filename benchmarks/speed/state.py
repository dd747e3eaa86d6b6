"""What saved state costs, and how soon scoring resumes: 1,000 entities of 16 features."""

import re
import sys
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


def run_through(job, client, total, *overrides):
    """Messages a second, bytes of state written, and the group, whose worker is then killed."""
    group = unique("group")
    worker = rig.start_worker(job, client, group, QUICK_TAKEOVER, *overrides)
    marks, _ = rig.follow(job, worker.process.pid, total, 0, steady_seconds=3600)
    time.sleep(0.5)
    written = worker.metric("state_written_bytes_total")
    worker.kill()
    return rig.rate(marks)[0], written, group


def main():
    parser = rig.parser(__doc__)
    parser.add_argument("--messages", type=int, default=12_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=rig.CLIENTS, default=rig.CLIENTS)
    options = parser.parse_args()
    total = options.messages
    input_bytes = total * np.mean([len(value) for _, value in records(0, 10_000, ENTITIES)])
    rows = []
    with rig.new_job(options.kafka) as job:
        rig.preload(job, total, ENTITIES)
        for client in options.only:
            runs = []
            for _ in range(options.runs):
                without, _, _ = run_through(job, client, total, "state.input_ratio=1000000000")
                saving, written, group = run_through(job, client, total)
                resumed = resume_seconds(job, client, group)
                runs.append([1 - saving / without, written / input_bytes, resumed])
                print(client, f"{saving:,.0f} against {without:,.0f}", runs[-1], file=sys.stderr)
            cost, traffic, resumed = np.median(runs, axis=0)
            rows.append([client, f"{cost:.0%}", f"{traffic:.0%}", f"{resumed:.1f} s"])
    header = ["Client", "Throughput spent on state", "State over input bytes", "Resumes in"]
    rig.print_table(header, rows)


if __name__ == "__main__":
    main()
