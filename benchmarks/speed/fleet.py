"""Speed and memory as entities grow in number and age, without a broker."""

import time

import numpy as np
import psutil

from benchmarks.speed.data import feature_names, readings, records
from worker.config import load_settings
from worker.detect import Detector
from worker.events import encode
from worker.ingest.types import Records
from worker.pipeline import Pipeline

FEATURES = feature_names(16)
WINDOW = 10_000
BATCH = 4000


def resident_kb():
    return psutil.Process().memory_info().rss / 1024


def memory(entities=500):
    """KB for each entity after 1 window and after 10."""
    Detector(FEATURES).process(readings(0, 3000, 1, 16))
    names = [f"host-{number}" for number in range(entities)] * (BATCH // entities)
    before, detector, sizes = resident_kb(), Detector(FEATURES), []
    for window in range(10):
        for first in range(window * WINDOW * entities, (window + 1) * WINDOW * entities, BATCH):
            detector.process(readings(first, BATCH, entities, 16), names)
        sizes.append((resident_kb() - before) / entities)
    return sizes[0], sizes[-1]


def warm_detector(entities):
    """Copies of one warm entity, as warming 10,000 would take 100 million rows."""
    detector = Detector(FEATURES)
    detector.process(readings(0, WINDOW + 2000, 1, 16))
    [(_, saved)] = detector.dump_changes()
    copies = ((f"host-{number}", saved) for number in range(entities))
    return Detector.load(detector.dump_header(), copies)[0]


def records_a_second(entities, rows_each):
    settings = load_settings(None, [f"input.features={FEATURES}", "input.entity=host"])
    pipeline = Pipeline(settings, "metrics")
    pipeline.detector = warm_detector(entities)
    # Every copy goes on with the stream that the original learned.
    later = records(WINDOW + 2000, rows_each, entities=1)
    names = [b"host-%d" % number for number in range(entities)]
    steps = max(1, BATCH // entities)
    spent = 0.0
    for step in range(0, rows_each, steps):
        values = [v.replace(b"host-0", n) for _, v in later[step : step + steps] for n in names]
        offsets = np.arange(len(values)) + step * entities
        everything = Records(offsets, [None] * len(values), values, offsets)
        for start in range(0, len(values), BATCH):
            batch = everything.between(start, start + BATCH)
            started = time.process_time()
            rows = pipeline.builder.from_records(batch).rows
            list(map(encode, pipeline.score(rows).alerts()))
            spent += time.process_time() - started
    return entities * rows_each / spent


def main():
    print("KB for each warm entity: {:.0f} after one window, {:.0f} after ten".format(*memory()))
    few, many = records_a_second(100, 20_000), records_a_second(10_000, 2000)
    print(f"Records a second: {few:,.0f} with 100 entities, {many:,.0f} with 10,000")
    print(f"Ratio: {many / few:.2f}")


if __name__ == "__main__":
    main()
