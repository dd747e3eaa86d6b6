"""A healthy fleet: sensors driven by a few hidden loads, as 340-byte JSON messages."""

import numpy as np
import orjson

START_MS = 1_798_761_600_000


def feature_names(width):
    return [f"sensor_{number:02}" for number in range(width)]


def readings(first, count, entities, width):
    """Rows first to first + count - 1 of one endless stream. Row r belongs to r % entities."""
    loads = max(1, width // 5)
    mixing = np.random.default_rng(0).normal(size=(loads, width))
    random = np.random.default_rng([1, first])
    rows = np.arange(first, first + count)
    periods = np.linspace(23, 97, loads)
    slow = np.sin((rows // entities + rows % entities * 7)[:, None] / periods * 2 * np.pi)
    hidden = slow + random.normal(0, 0.3, (count, loads))
    return np.round(50 + 5 * hidden @ mixing + random.normal(0, 0.5, (count, width)), 3)


def samples(first, count, entities=100, width=16):
    """(entity, time in milliseconds, {feature: value}) for each row."""
    names = feature_names(width)
    for row, values in enumerate(readings(first, count, entities, width).tolist(), first):
        time = START_MS + row // entities * 1000
        yield f"host-{row % entities}", time, dict(zip(names, values, strict=True))


def records(first, count, entities=100, width=16):
    return [
        (host.encode(), orjson.dumps({"host": host, "ts": time, **fields}))
        for host, time, fields in samples(first, count, entities, width)
    ]
