"""Builders and records, in few words."""

import json

import numpy as np

from worker.ingest import Records, RowBuilder
from worker.ingest.batches import combined
from worker.ingest.settings import InputSettings, LimitSettings, RegistrySettings

START = 1_767_225_600  # 2026-01-01T00:00:00Z


def builder(limits=None, registry=None, partitions=1, label=None, **settings):
    return RowBuilder(
        InputSettings(**settings),
        RegistrySettings(**registry or {}),
        LimitSettings(**limits or {}),
        partitions=partitions,
        label=label,
    )


def encode(value):
    return value if value is None or isinstance(value, bytes) else json.dumps(value).encode()


def records(values, keys=None, first=0, headers=()):
    """One a second from START."""
    offsets = np.arange(first, first + len(values))
    keys = keys or [None] * len(values)
    stamps = (START + offsets) * 1000
    return Records(offsets, keys, list(map(encode, values)), stamps, lambda _: list(headers))


def read(values, keys=None, **settings):
    """Everything that a new builder makes of these values."""
    made = builder(**settings)
    return combined([made.from_records(records(values, keys)), made.finish()])


def matrix(result):
    """With None for NaN, so that it can be compared."""
    return [[None if np.isnan(x) else x for x in row] for row in result.rows.values.tolist()]


def codes(result):
    return {rejection.offset: rejection.code for rejection in result.rejections}


def summary(result):
    rows = result.rows
    return {
        "values": matrix(result),
        "entities": list(rows.entities),
        "times": rows.times[:].tolist(),
        "sources": list(zip(rows.offsets.tolist(), rows.parts.tolist(), strict=True)),
        "accepted": result.accepted,
        "skipped": result.skipped,
        "rejections": result.rejections,
        "fragments": result.fragments,
    }
