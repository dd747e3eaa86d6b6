"""Guesses at what a numeric field is, from its name and from how it moves."""

import re
from collections.abc import Iterable
from typing import Literal

import numpy as np

from worker.ingest.times import times
from worker.ingest.types import Column, Floats

Kind = Literal["gauge", "counter", "constant", "id", "time"]

_ID_WORDS = {"id", "uuid", "seq", "sequence", "offset", "lsn", "pid", "serial", "version"}
_TIME_WORDS = {"time", "timestamp", "ts", "date", "datetime", "at", "epoch", "t"}
_PLAUSIBLE = np.array(["2005", "2060"], "M8[us]").astype(np.int64)
_LEAST_STEPS = 8


def words(path: str) -> list[str]:
    """Of host.deviceId: host, device, id."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", path)]


def is_named_as_id(path: str) -> bool:
    return not _ID_WORDS.isdisjoint(words(path)[-1:])


def is_named_as_time(path: str) -> bool:
    return not _TIME_WORDS.isdisjoint(words(path.rpartition(".")[2]))


def are_times(values: Column) -> bool:
    read = times(values)
    return bool(np.mean((read > _PLAUSIBLE[0]) & (read < _PLAUSIBLE[1])) > 0.9)


def kind_of(name: str, series: Iterable[Floats]) -> Kind:
    """`series` holds each entity's values, in order and without gaps."""
    series = list(series)
    values = np.concatenate(series)
    steps = np.concatenate([np.diff(each) for each in series])
    if is_named_as_time(name) and are_times(values):
        return "time"
    if is_named_as_id(name) and (values == np.round(values)).all():
        return "id"
    if len(steps) < _LEAST_STEPS:
        return "counter" if name.endswith("_total") else "gauge"
    if not steps.any():
        return "constant"
    if (steps == 1).all() and not name.endswith("_total"):
        return "id"
    # A counter falls only when it is reset, and then by most of its value.
    before = np.concatenate([each[:-1] for each in series])
    rises, falls = (steps > 0).sum(), steps < 0
    has_only_resets = (steps[falls] <= -before[falls] / 2).all() and falls.sum() <= rises / 20
    if has_only_resets and values.min() >= 0 and (rises >= _LEAST_STEPS or "total" in words(name)):
        return "counter"
    return "gauge"
