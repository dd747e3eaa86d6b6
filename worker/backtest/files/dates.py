"""Dates and times as tables spell them. Those without an offset are taken as UTC."""

import re
from collections.abc import Sequence
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from worker.detect.verdicts import Floats
from worker.errors import UserError

ISO = "ISO 8601"
_DAY_NUMBER_OF_1970 = 25_569
_INSTANT = pa.timestamp("us")
_DAY = re.compile(
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.](\d\d?|[a-z]{3,9})[-/.](\d\d){1,2}"
    r"|\d\d? [a-z]{3,9} \d{4}|[a-z]{3,9} \d\d?,? \d{4}",
    re.IGNORECASE,
)
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d([.,]\d+)?)?( [AP]M)?", re.IGNORECASE)
_LOOKS_LIKE_DATE = re.compile(f"({_DAY.pattern})([T ,].*)?", re.IGNORECASE)
# Two-digit years come first, as %Y would read 26 as the year 26.
_DAYS = (
    *("%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d-%b-%y", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y"),
    *("%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y", "%d %b %Y", "%b %d, %Y", "%b %d %Y"),
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d"),
)
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p", " %H:%M:%S%z", " %H:%M:%S %z")
_FRACTION = r"(?P<seconds>:\d\d)[.,](?P<digits>\d+)"


def is_date(cell: str) -> bool:
    return _LOOKS_LIKE_DATE.fullmatch(cell) is not None


def clock_beside(sample: pa.Table, time: str | None) -> tuple[str, str] | None:
    """The columns of days and of times of day, if a table has its time in two."""

    def first_with(pattern: re.Pattern[str]) -> str | None:
        for name, cells in zip(sample.column_names, sample.columns, strict=True):
            cell = cells[0].as_py()
            if isinstance(cell, str) and pattern.fullmatch(cell.strip()):
                return str(name)
        return None

    day, clock = first_with(_DAY), first_with(_CLOCK)
    if day and clock and time in (None, day):
        is_adjacent = abs(sample.column_names.index(day) - sample.column_names.index(clock)) == 1
        return (day, clock) if is_adjacent else None
    return None


def date_formats(name: str, sample: pa.Array) -> list[str]:
    """The formats that read a sample of a column. Refuses to guess what 01/02/2026 means."""
    sample = pc.utf8_trim_whitespace(sample.drop_null())
    if _iso(sample) is not None:
        return [ISO]
    shapes = pc.replace_substring_regex(sample, r"\d", "0")
    examples = sample.take(pc.index_in(pc.unique(shapes)[:100], shapes))
    fitting = {
        day: [day + clock for clock in _CLOCKS if _count(examples, [day + clock])] for day in _DAYS
    }
    counts = {day: _count(sample, formats) for day, formats in fitting.items() if formats}
    if not counts:
        raise UserError(
            f"cannot read the times in column {name}, such as {sample[0].as_py()!r}. "
            "Give their format, such as --time-format '%d/%m/%Y %H:%M:%S'"
        )
    best = [fitting[day] for day, count in counts.items() if count == max(counts.values())]
    for first, second in product(best, best):
        if first[0].startswith("%d") and second[0].startswith("%m"):
            raise UserError(
                f"{sample[0].as_py()!r} in column {name} may have the day or the month first. "
                f"Say which: --time-format '{first[0]}' or --time-format '{second[0]}'"
            )
    # Spreadsheets leave out the clock at midnight, however late in the file that comes.
    return list(dict.fromkeys([*best[0], _day_of(best[0][0])]))


def parse_dates(cells: pa.Array, formats: Sequence[str]) -> pa.Array:
    """Microsecond timestamps; null where no format fits."""
    if ISO in formats:
        if (instants := _iso(cells)) is not None:
            return instants
        formats = ["%Y-%m-%d" + clock for clock in _CLOCKS]
    cells = pc.utf8_trim_whitespace(cells)
    cells = pc.replace_substring_regex(cells, r"(\d)(T|, )(\d\d?:)", r"\1 \3")
    cells = pc.replace_substring_regex(cells, " (UTC|GMT)$", "")
    # Arrow's strptime has no %f.
    digits = pc.struct_field(pc.extract_regex(cells, _FRACTION), "digits").fill_null("")
    fraction = pc.utf8_slice_codeunits(pc.utf8_rpad(digits, 6, "0"), 0, 6).cast(pa.int64())
    whole = pc.replace_substring_regex(cells, _FRACTION, r"\1")
    instants = pa.nulls(len(cells), _INSTANT)
    for spelling in formats:
        if instants.null_count > cells.null_count:
            spelling = re.sub("[.,]%f", "", spelling).replace("T%H", " %H")
            parsed = pc.strptime(whole, spelling, "us", error_is_null=True)
            instants = pc.coalesce(instants, parsed.cast(_INSTANT))
    return pc.add(instants, fraction.cast(pa.duration("us")))


def are_day_numbers(name: str, numbers: Floats) -> bool:
    """Whether a column holds a spreadsheet's dates, saved without their format."""
    return "date" in name.lower() and bool(np.all((numbers > 20_000) & (numbers < 80_000)))


def from_day_numbers(days: Floats) -> Floats:
    """Seconds since 1970, to the millisecond."""
    return np.round((days - _DAY_NUMBER_OF_1970) * 86_400, 3)


def _iso(cells: pa.Array) -> pa.Array | None:
    for zone in ("UTC", None):
        try:
            cells[:16].cast(pa.timestamp("us", zone))  # A cast that fails is slow.
            return cells.cast(pa.timestamp("us", zone)).cast(_INSTANT)
        except pa.ArrowInvalid:
            continue
    return None


def _count(cells: pa.Array, formats: Sequence[str]) -> int:
    return len(parse_dates(cells, formats).drop_null())


def _day_of(spelling: str) -> str:
    return re.sub(" %[HI].*", "", spelling)
