"""What a sample of each column holds."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from worker.backtest.files.dates import is_date
from worker.backtest.files.numbers import (
    MISSING,
    DecimalMark,
    is_number,
    parse_numbers,
    plain_floats,
)
from worker.detect.verdicts import Floats

_DISTINCT_SAMPLED = 200


class Kind(StrEnum):
    NUMBERS = "numbers"
    DATES = "dates"
    TEXT = "text"
    NOTHING = "nothing"


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    sample: pa.Array  # Floats if the kind is NUMBERS.

    @property
    def numbers(self) -> Floats:
        values: Floats = self.sample.to_numpy(zero_copy_only=False)
        return values[np.isfinite(values)]


def is_numeric(kind: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(test(kind) for test in tests)


def to_floats(cells: pa.Array) -> pa.Array:
    # By way of text, a decimal is rounded as the same digits in a message would be.
    exact = cells.cast(pa.string()) if pa.types.is_decimal(cells.type) else cells
    return exact.cast(pa.float64(), safe=False)


def profile(name: str, cells: pa.Array, mark: DecimalMark = ".") -> Column:
    if is_numeric(cells.type):
        return Column(name, Kind.NUMBERS, to_floats(cells))
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return Column(name, Kind.DATES, cells)
    if cells.null_count < len(cells) and plain_floats(cells) is not None:
        return Column(name, Kind.NUMBERS, parse_numbers(cells, mark)[0])
    # Distinct values vote, so that a long run of "offline" does not outvote the readings.
    distinct = pc.unique(cells.drop_null())[:_DISTINCT_SAMPLED].to_pylist()
    filled = [cell.strip() for cell in distinct if cell.strip().lower() not in MISSING]
    if not filled:
        return Column(name, Kind.NOTHING, cells)
    if 2 * sum(map(is_number, filled)) >= len(filled):
        return Column(name, Kind.NUMBERS, parse_numbers(cells, mark)[0])
    is_dates = 2 * sum(map(is_date, filled)) >= len(filled)
    return Column(name, Kind.DATES if is_dates else Kind.TEXT, cells)
