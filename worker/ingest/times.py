"""What a value means as a time."""

import math
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from itertools import repeat
from operator import sub
from typing import Annotated, Any

import msgspec
import numpy as np

from worker.ingest.types import NO_TIME, Column, Floats, Integers
from worker.ingest.values import as_list, number, numbers

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
EARLIEST = int(datetime(1, 1, 2, tzinfo=UTC).timestamp()) * 10**6
_LATEST = datetime(9999, 12, 31, tzinfo=UTC).timestamp() * 1e6
_WITH_ZONE = list[Annotated[datetime, msgspec.Meta(tz=True)]]
_WITHOUT_ZONE = list[Annotated[datetime, msgspec.Meta(tz=False)]]

# An epoch time's size gives its unit away: 1e11 is the year 5138 in seconds, and 1973 in ms.
_UNIT_BOUNDS = np.array([1e11, 1e14, 1e17])
_MICROSECONDS_PER_UNIT = np.array([1e6, 1e3, 1, 1e-3])


def times(column: Column) -> Integers:
    """Microseconds since 1970, or NO_TIME. A time with no zone is in UTC."""
    if isinstance(column, np.ndarray) and column.dtype.kind in "fiu":
        return _bounded(_from_epoch(column.astype(np.float64)))
    if isinstance(column, np.ndarray) and column.dtype.kind == "M":
        return _bounded(column.astype("M8[us]").astype(np.int64).astype(np.float64))
    items = as_list(column)
    if set(map(type, items)) <= {int, float, type(None)}:
        return _bounded(_from_epoch(numbers(items)[0]))
    return _bounded(_from_dates(items))


def record_times(milliseconds: Integers) -> Integers:
    is_time = (milliseconds >= 0) & (milliseconds <= _LATEST / 1000)
    return np.where(is_time, milliseconds * 1000, NO_TIME)


def _from_epoch(counts: Floats) -> Floats:
    units: Floats = _MICROSECONDS_PER_UNIT[_UNIT_BOUNDS.searchsorted(np.abs(counts), "right")]
    return counts * units


def _from_dates(items: Any) -> Floats:
    for kind, epoch in ((_WITH_ZONE, _EPOCH), (_WITHOUT_ZONE, _EPOCH.replace(tzinfo=None))):
        with suppress(ValueError):
            spans = map(sub, msgspec.convert(items, kind), repeat(epoch))
            return np.fromiter(map(timedelta.total_seconds, spans), np.float64, len(items)) * 1e6
    counts = np.array([None if type(item) is bool else number(item) for item in items], np.float64)
    microseconds = _from_epoch(counts)
    others = np.flatnonzero(np.isnan(counts))
    microseconds[others] = [_seconds(items[line]) * 1e6 for line in others.tolist()]
    return microseconds


def _seconds(value: Any) -> float:
    if isinstance(value, date):
        value = value.isoformat()
    try:
        moment = msgspec.convert(value, datetime)
    except ValueError:
        try:
            moment = datetime.fromisoformat(value.strip().removesuffix(" UTC"))
        except (ValueError, AttributeError, TypeError):
            return math.nan
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH).total_seconds()


def _bounded(microseconds: Floats) -> Integers:
    is_time = (microseconds >= EARLIEST) & (microseconds <= _LATEST)
    return np.where(is_time, np.rint(microseconds), float(NO_TIME)).astype(np.int64)
