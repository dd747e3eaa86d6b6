"""Pipelines fed without a broker."""

import numpy as np

from tests.stream.fleet import names
from worker.config import load_settings
from worker.ingest.types import Records
from worker.pipeline import Pipeline


def new_pipeline(*overrides):
    overrides = [f"input.features={names()}", "input.entity=host", *overrides]
    return Pipeline(load_settings(None, overrides), "metrics")


def feed(pipeline, records, start, stop):
    """The alerts and incidents for these offsets."""
    keys, values = zip(*records[start:stop], strict=True)
    offsets = np.arange(start, start + len(keys))
    rows = pipeline.builder.from_records(Records(offsets, keys, values, offsets * 1000)).rows
    scored = pipeline.score(rows)
    return [*scored.alerts(), *scored.incidents]
