"""Each contender in turn on one preloaded topic: 16 features, JSON, 100 entities."""

import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.speed import rig
from benchmarks.speed.data import readings
from tests.kafka_tools import unique

PEERS = Path(__file__).with_name("peers.py")
# Those that are compared run next to each other, as a machine's speed drifts.
CONTENDERS = {
    "hand_batched": "Hand-batched confluent-kafka, orjson, numpy",
    "confluent": "Worker, `client: confluent`",
    "quix_numpy": "Quix Streams, fixed PCA in numpy",
    "quix_river": "Quix Streams, River half-space trees",
    "bare_confluent": "confluent-kafka, only `consume`",
    "kafka-python": "Worker, `client: kafka-python`",
    "bare_kafka_python": "kafka-python, only `poll`",
}
RATIOS = [
    ("confluent", "quix_numpy"),
    ("confluent", "quix_river"),
    ("confluent", "hand_batched"),
    ("kafka-python", "bare_kafka_python"),
]
ENTITIES = 100


def quix_python():
    subprocess.run(["uv", "sync", "--quiet", "--script", PEERS], check=True)
    return subprocess.check_output(["uv", "python", "find", "--script", PEERS], text=True).strip()


def measure(job, name, total, training):
    group = job.group = unique("group")
    if name in rig.CLIENTS:
        process = rig.start_worker(job, name, group).process
        warm_up = ENTITIES * 10_000  # Until every window is full.
    else:
        python = quix_python() if name.startswith("quix") else sys.executable
        arguments = [name, job.kafka.address, job.topic, group, training]
        process = subprocess.Popen([python, PEERS, *arguments])
        warm_up = 100_000
    try:
        marks, peak = rig.follow(job, process.pid, total, warm_up, steady_seconds=15)
    finally:
        process.kill()
        process.wait()
    first_steady = next(place for place, mark in enumerate(marks) if mark.messages >= warm_up)
    warming = rig.rate(marks[: first_steady + 1])[0] if name in rig.CLIENTS else np.nan
    return (*rig.rate(marks[first_steady:]), warming, peak / 2**20)


def main():
    parser = rig.parser(__doc__)
    parser.add_argument("--messages", type=int, default=6_000_000)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    options = parser.parse_args()
    results = defaultdict(list)
    with rig.new_job(options.kafka) as job:
        rig.preload(job, options.messages, ENTITIES)
        job.kafka.create_topic(name=f"{job.topic}.alerts")
        training = job.config.with_name("training.npy")
        np.save(training, readings(0, 100_000, ENTITIES, 16))
        for _ in range(options.runs):
            for name in options.only:
                results[name].append(measure(job, name, options.messages, training))
                print(f"{name}: {results[name][-1][0]:,.0f} a second", file=sys.stderr)
    medians = {name: np.median(runs, axis=0) for name, runs in results.items()}
    rig.print_table(
        ["Contender", "Messages a second", "CPU per message", "While warming up", "Peak memory"],
        [
            [
                CONTENDERS[name],
                f"{round(steady, -3):,.0f}",
                f"{cpu:.2f} µs",
                "" if np.isnan(warming) else f"{round(warming, -3):,.0f}",
                f"{memory:.0f} MB",
            ]
            for name, (steady, cpu, warming, memory) in medians.items()
        ],
    )
    for ours, theirs in RATIOS:
        if ours in medians and theirs in medians:
            ratio = medians[ours][0] / medians[theirs][0]
            rounds = np.array(results[ours])[:, 0] / np.array(results[theirs])[:, 0]
            print(f"{ours} against {theirs}: {ratio:.2f}x; round by round: {rounds.round(2)}")


if __name__ == "__main__":
    main()
