"""Small conversions between batches."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import msgspec
import numpy as np

from worker.ingest.types import Column, Ingested, Integers, Records, Rows
from worker.ingest.values import as_list


def no_rows(width: int, has_labels: bool) -> Rows:
    none = np.empty(0, np.int64)
    return Rows(np.empty((0, width)), [], none, none, none, np.empty(0) if has_labels else None)


def blank_records(offsets: Integers) -> Records:
    """The rows of a table have no key, bytes or timestamp."""
    nothing = [None] * len(offsets)
    return Records(offsets, nothing, nothing, np.full(len(offsets), -1))


def as_json_records(columns: Mapping[str, Column], offsets: Integers) -> Records:
    lines = zip(*map(as_list, columns.values()), strict=True)
    encode = msgspec.json.Encoder(enc_hook=str, decimal_format="string").encode
    values = [encode(dict(zip(columns, line, strict=True))) for line in lines]
    return replace(blank_records(offsets), values=values if columns else [b"{}"] * len(offsets))


def combined(results: list[Ingested]) -> Ingested:
    """Consecutive results as one, with the senders of the last."""
    if len(results) == 1:
        return results[0]
    parts = [result.rows for result in results if len(result.rows)] or [results[-1].rows]
    labels = [part.labels for part in parts if part.labels is not None]
    rows = Rows(
        np.concatenate([part.values for part in parts]),
        [entity for part in parts for entity in part.entities],
        np.concatenate([part.times for part in parts]),
        np.concatenate([part.offsets for part in parts]),
        np.concatenate([part.parts for part in parts]),
        np.concatenate(labels) if labels else None,
    )
    rejections = [rejection for result in results for rejection in result.rejections]
    return Ingested(
        rows,
        sum(result.accepted for result in results),
        dict(sum((Counter(result.skipped) for result in results), Counter())),
        sorted(rejections, key=lambda rejection: rejection.offset),
        [notice for result in results for notice in result.notices],
        sum(result.fragments for result in results),
        results[-1].senders,
    )
