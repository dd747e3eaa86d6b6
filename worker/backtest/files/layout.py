"""Where the table is in a CSV file: its separator, its header and its first row of data."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice, pairwise

from worker.backtest.files.dates import is_date
from worker.backtest.files.numbers import MISSING, is_number
from worker.errors import UserError

_SAMPLE_LINES = 100
# The comma comes late because it also turns up in the numbers of the others.
_SEPARATORS = "\t;|,"


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]  # Empty for a column without a name.
    lines_before_data: int
    notes: list[str]


@dataclass(frozen=True)
class _Line:
    number: int  # Of its last physical line, from 1.
    cells: list[str]


def find_layout(head: str) -> Layout:
    sample = list(islice(io.StringIO(head), _SAMPLE_LINES))
    separator = _separator(sample)
    lines = _split(sample, separator)
    if not lines:
        raise UserError("holds no data")
    width = _usual_width(lines)
    full = [line for line in lines if len(line.cells) == width]
    typed = _typed_columns(full, width)
    first = next((line for line in full if _is_data(line, typed)), None)
    above = lines[: lines.index(first)] if first else lines[: lines.index(full[0]) + 1]
    filled = max(_filled_width(line) for line in full if line not in above) if first else 0
    # The header may lack a separator that the data has at its end, or have one too many.
    fitting = [line for line in above if len(line.cells) >= filled and _filled_width(line) <= width]
    header = _header(fitting, typed)
    if header is None:
        return _without_header(separator, above if first else [], first or full[0])
    return _with_header(separator, above, header, typed, width)


def _with_header(
    separator: str, above: list[_Line], header: _Line, typed: list[int], width: int
) -> Layout:
    notes = []
    if above.index(header):
        notes.append(f"The header is on line {header.number}; what is above it was not read.")
    if not any(map(_is_word, header.cells)):
        notes.append(f"Line {header.number} was taken for the numbers of the columns, not data.")
    last = header
    for line in above[above.index(header) + 1 :][:1]:
        if _is_units(line, typed):
            last = line
            notes.append(f"Line {line.number} was taken for units, not data.")
    return Layout(separator, _names(header, width), last.number, notes)


def _split(sample: list[str], separator: str) -> list[_Line]:
    reader = csv.reader(sample, delimiter=separator, skipinitialspace=separator != " ")
    try:
        lines = [_Line(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise UserError(f"line {reader.line_num} is not CSV: {error}") from None
    return [line for line in lines if any(line.cells)]


def _separator(sample: list[str]) -> str:
    for separator in _SEPARATORS:
        if any(separator in line for line in sample):
            lines = _split(sample, separator)
            if 2 * sum(len(line.cells) > 1 for line in lines) > len(lines):
                return separator
    last = "".join(sample[-1:]).split(" ")
    return " " if len(last) > 1 and all(is_number(cell.strip()) for cell in last) else ","


def _usual_width(lines: list[_Line]) -> int:
    widths = Counter(len(line.cells) for line in lines)
    return max(widths, key=lambda width: (widths[width], width))


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


def _is_word(cell: str) -> bool:
    return cell.lower() not in MISSING and not _is_value(cell)


def _typed_columns(lines: list[_Line], width: int) -> list[int]:
    """Those that hold numbers or dates."""
    last = lines[-20:]
    return [
        column
        for column in range(width)
        if sum(_is_value(line.cells[column]) for line in last)
        >= max(1, sum(_is_word(line.cells[column]) for line in last))
    ]


def _is_data(line: _Line, typed: list[int]) -> bool:
    cells = [line.cells[column] for column in typed]
    # pandas numbers the columns that have no names.
    numbered = [cell for cell in line.cells if cell]
    if len(numbered) > 1 and numbered == [str(n) for n in range(len(numbered))]:
        return line.number > 1
    # A title such as "Exported;2026-01-01;;;;" fills few of the columns.
    filled = sum(cell != "" for cell in cells)
    return 2 * filled > len(cells) and any(map(_is_value, cells)) and not any(map(_is_word, cells))


def _filled_width(line: _Line) -> int:
    return max(place for place, cell in enumerate(line.cells, 1) if cell)


def _header(lines: list[_Line], typed: list[int]) -> _Line | None:
    """The line with the most names, so neither a title nor a row of group names."""
    named = [line for line in lines if _names_a_column(line, typed)]
    for line, following in reversed(list(pairwise(named))):
        if following.number > line.number + 1 and not any(map(_is_value, following.cells)):
            named = named[named.index(following) :]  # An empty line ends a title.
            break
    return max(named, key=lambda line: len(set(filter(_is_word, line.cells))), default=None)


def _names_a_column(line: _Line, typed: list[int]) -> bool:
    cells = [cell for column, cell in enumerate(line.cells) if column in typed]
    return not typed or any(map(_is_word, cells)) or line.cells[-1] == str(len(line.cells) - 1)


def _is_units(line: _Line, typed: list[int]) -> bool:
    cells = [cell for column, cell in enumerate(line.cells) if column in typed]
    has_unit = any(cell == "-" or _is_word(cell) for cell in cells)
    return has_unit and not any(map(_is_value, line.cells))


def _names(header: _Line, width: int) -> list[str]:
    names = (header.cells + [""] * width)[:width]
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise UserError(f"the header on line {header.number} has {count} columns named {name}")
    return names


def _without_header(separator: str, above: list[_Line], first: _Line) -> Layout:
    width = len(first.cells)
    titles = [line for line in above if any(map(_is_word, line.cells))]
    if titles and not re.match("#|sep=", titles[-1].cells[0]):
        raise UserError(
            f"line {titles[-1].number} looks like a header of {len(titles[-1].cells)} columns, "
            f"but line {first.number} has {width}"
        )
    note = f"There is no header, so the columns are called column1 to column{width}."
    return Layout(separator, [""] * width, titles[-1].number if titles else 0, [note])
