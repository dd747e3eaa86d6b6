"""Made-up sensor readings, with faults, as Kafka records."""

import json

import numpy as np


def readings(rows, features=6, seed=0):
    """Sensors driven by two hidden loads, with noise of 0.1."""
    random = np.random.default_rng(seed)
    mixing = random.uniform(0.5, 1.5, (2, features)) * random.choice([-1, 1], (2, features))
    return random.normal(size=(rows, 2)) @ mixing + random.normal(0, 0.1, (rows, features))


def names(features=6):
    return [f"f{number}" for number in range(features)]


def as_record(host, values):
    fields = dict(zip(names(len(values)), np.round(values, 4).tolist(), strict=True))
    return host.encode(), json.dumps({"host": host, **fields}).encode()


def fleet(hosts, rows, features=6, faults=None):
    """Interleaved records. By default each host has a fault of 100 rows in every 700."""
    series = [readings(rows, features, seed=host) for host in range(hosts)]
    for host, values in enumerate(series):
        recurring = [(at, at + 100) for at in range(500 + 37 * host % 300, rows, 700)]
        for start, stop in recurring if faults is None else faults:
            values[start:stop, host % features] += 4
    return [as_record(f"host-{h}", series[h][row]) for row in range(rows) for h in range(hosts)]
