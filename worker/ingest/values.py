"""What a value means as a number or as a name. Every format and file goes through here."""

import math
import re
import reprlib
from base64 import b64decode
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from worker.ingest.types import Column, Floats

_WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(
    ("", "-", "null", "none", "nil", "na", "n/a", "#n/a"), math.nan
)
_BASE64 = re.compile(r"([A-Za-z0-9+/]{4}){0,8}[A-Za-z0-9+/]{2}([A-Za-z0-9+/][A-Za-z0-9+/=]|==)")
_BRIEF = reprlib.Repr()
_BRIEF.maxstring, _BRIEF.maxlevel = 80, 1


def number(value: Any) -> float | None:
    """NaN for a value that is missing or not finite; None for one that is no number at all."""
    try:
        result = float(value)
    except OverflowError:
        return math.nan
    except (TypeError, ValueError):
        if isinstance(value, str):
            return _WORDS.get(value.strip().lower())
        return math.nan if value is None else None
    return result if math.isfinite(result) else math.nan


def numbers(column: Column) -> tuple[Floats, list[int]]:
    """`number` for a column, though infinities may remain, and the lines that hold no number."""
    if isinstance(column, np.ndarray) and column.dtype.kind in "fiub":
        return column.astype(np.float64, copy=False), []
    items = as_list(column)
    try:
        return np.fromiter(items, np.float64, len(items)), []
    except (TypeError, ValueError, OverflowError):
        read = [item if type(item) is float else number(item) for item in items]
        return np.array(read, np.float64), [i for i, item in enumerate(read) if item is None]


def text(value: Any) -> str | None:
    """A value as a name, so that 7, 7.0 and "7" are the same. None if it cannot be one."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return None if math.isnan(value) else str(int(value) if value.is_integer() else value)
    return None if value is None or isinstance(value, dict | list | bytes) else str(value)


def texts(column: Column) -> Sequence[Any]:
    """`text` for a column."""
    items = as_list(column)
    try:
        "".join(items)  # The quickest test that all are text already.
    except TypeError:
        return list(map(str if set(map(type, items)) == {int} else text, items))
    return items


def as_list(column: Column) -> Sequence[Any]:
    if not isinstance(column, np.ndarray):
        return column
    # Finer than microseconds, numpy would give integers in place of datetimes.
    items: list[Any] = (column.astype("M8[us]") if column.dtype.kind == "M" else column).tolist()
    return items


def scaled_decimal(encoded: Any, scale: Any) -> Any:
    """Kafka Connect's decimal: a big-endian integer, in base64. Anything else is left as it is."""
    try:
        raw = b64decode(encoded, validate=True) if isinstance(encoded, str) else encoded
        if not isinstance(raw, bytes) or not 0 < len(raw) <= 128:
            return encoded
        return float(Decimal(int.from_bytes(raw, signed=True)).scaleb(-int(scale)))
    except (ValueError, TypeError, ArithmeticError):
        return encoded


def is_encoded_decimal(value: Any) -> bool:
    """Whether this looks more like base64 than like a word."""
    if not isinstance(value, str) or not _BASE64.fullmatch(value):
        return False
    return value.endswith("=") or not (value.islower() or value.istitle() or value.isupper())


def why_no_number(name: str, value: Any) -> str:
    reason = f"{quoted(name)} is {quoted(value)}, not a number"
    if is_encoded_decimal(value):
        return (
            f"{reason}; if it is a base64 decimal, its scale is missing: set "
            "decimal.format=NUMERIC or schemas.enable=true on the converter, "
            "or decimal.handling.mode=double in Debezium"
        )
    return reason


def quoted(value: Any) -> str:
    """A value from the input, short and free of control characters."""
    return _BRIEF.repr(value)
