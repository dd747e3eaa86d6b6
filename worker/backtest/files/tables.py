"""From tables of cells to the arrays that the row builder takes."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from worker.backtest.files.columns import Column, Kind, is_numeric, profile, to_floats
from worker.backtest.files.dates import (
    are_day_numbers,
    clock_beside,
    date_formats,
    from_day_numbers,
    parse_dates,
)
from worker.backtest.files.numbers import DecimalMark, decimal_mark, parse_numbers
from worker.backtest.files.roles import HOLDS_TEXT, assign_roles, require_columns
from worker.backtest.files.types import Block, Dialect
from worker.backtest.types import Stream, Table
from worker.errors import UserError
from worker.ingest import values
from worker.ingest.settings import InputSettings

_CELLS_SAMPLED = 10_000
_COLUMNS_PER_FEATURE = 5
_SECONDS_UNTIL_1973 = 1e8


def read_table(
    stream: Stream, blocks: Iterator[Block], label: str | None, dialect: Dialect, separator: str
) -> tuple[Stream, Iterator[Table]]:
    """The first block decides what each column is for."""
    first = next(blocks, None)
    if first is None or not len(first.table):
        ragged = [f"; row {at} {why}" for at, why in first.unreadable.items()] if first else []
        raise UserError("holds no data rows" + "".join(ragged[:1]))
    if first.table.num_columns > (most := _COLUMNS_PER_FEATURE * stream.settings.limits.features):
        raise UserError(f"has over {most:,} columns ({_COLUMNS_PER_FEATURE} times limits.features)")
    require_columns(stream.settings.input, label, first.table.column_names)
    if parts := clock_beside(first.table, stream.settings.input.time):
        stream.columns[parts[1]] = f"the time of day, joined to {parts[0]}"
        first, blocks = _joined(first, *parts), (_joined(block, *parts) for block in blocks)
    converter = _Converter(stream, first.table, label, dialect, separator)
    return converter.stream, map(converter.convert, chain([first], blocks))


def _joined(block: Block, day: str, clock: str) -> Block:
    halves = (pc.utf8_trim_whitespace(block.table[name]) for name in (day, clock))
    times = pc.binary_join_element_wise(*halves, " ")
    return replace(block, table=block.table.drop_columns([day, clock]).add_column(0, day, times))


class _Converter:
    def __init__(
        self, stream: Stream, sample: pa.Table, label: str | None, dialect: Dialect, separator: str
    ) -> None:
        self._separator = separator
        self._mark = dialect.decimal or _find_mark(sample, separator)
        columns = [profile(name, cells, self._mark or ".") for name, cells in _columns(sample)]
        self.stream = assign_roles(stream, columns, label)
        chosen = self.stream.settings.input
        self._label = label
        self._as_text = _named_columns(chosen)
        self._numeric = {c.name for c in columns if c.kind in (Kind.NUMBERS, Kind.NOTHING)}
        self._numeric |= {*chosen.features, *filter(None, [label])}
        self._unused_text = {name for name, why in stream.columns.items() if why == HOLDS_TEXT}
        self._unused_text -= self._numeric
        self._time_formats = [dialect.time_format] if dialect.time_format else []
        self._has_day_numbers = False
        for column in columns:
            if column.name == chosen.time and not self._time_formats:
                self._study_time(column)

    def _study_time(self, time: Column) -> None:
        if time.kind == Kind.DATES and pa.types.is_string(time.sample.type):
            self._time_formats = date_formats(time.name, time.sample)
        elif time.kind == Kind.NUMBERS and are_day_numbers(time.name, time.numbers):
            self._has_day_numbers = True
            self.stream.notes.append(f"{time.name} was read as a spreadsheet's day numbers.")
        elif time.kind == Kind.NUMBERS and np.all(time.numbers < _SECONDS_UNTIL_1973):
            self.stream.notes.append(f"{time.name} was read as seconds since 1970.")

    def convert(self, block: Block) -> Table:
        if self._mark is None and self._separator != ",":
            self._mark = _find_mark(block.table, self._separator)
        columns = {name: self._array(name, cells) for name, cells in _columns(block.table)}
        if self._has_day_numbers and (time := self.stream.settings.input.time):
            columns[time] = from_day_numbers(values.numbers(columns[time])[0])
        for name in sorted(self._unused_text):
            self._watch_for_numbers(name, block)
        return Table(columns, block.offsets, block.unreadable)

    def _array(self, name: str, cells: pa.Array) -> NDArray[np.generic]:
        if name in self._as_text:
            return _numpy(pc.utf8_trim_whitespace(cells.cast(pa.string())))
        if is_numeric(cells.type):
            return _numpy(to_floats(cells))
        if not pa.types.is_string(cells.type):
            return _numpy(cells.cast(pa.timestamp("us"), safe=False))
        if name == self.stream.settings.input.time and self._time_formats:
            instants = parse_dates(cells, self._time_formats)
            if instants.null_count > cells.null_count:
                self._note_bad_time(cells.filter(instants.is_null()).drop_null()[0].as_py())
            return _numpy(instants)
        if name not in self._numeric:
            return _numpy(pc.utf8_trim_whitespace(cells))
        floats, words = parse_numbers(cells, self._mark or ".")
        if words is None:
            return _numpy(floats)
        if name == self._label:
            raise UserError(
                f"--labels {name} must hold 0 or 1, not {cells.filter(words)[0].as_py()!r}"
            )
        mixed = _numpy(floats).astype(object)
        mixed[np.flatnonzero(_numpy(words))] = cells.filter(words).to_pylist()
        return mixed

    def _note_bad_time(self, example: str) -> None:
        start = "Some times could not be read, and their rows have none"
        if not any(note.startswith(start) for note in self.stream.notes):
            self.stream.notes.append(f"{start}; the first is {example[:60]!r}.")

    def _watch_for_numbers(self, name: str, block: Block) -> None:
        cells = block.table[name].combine_chunks()
        if profile(name, cells, self._mark or ".").kind == Kind.NUMBERS:
            self._unused_text.remove(name)
            self.stream.columns[name] = (
                "holds text at first and numbers later; to use it, name it in input.features"
            )


def _named_columns(chosen: InputSettings) -> set[str | None]:
    """Those whose cells are names, in which 007 is not 7."""
    pivot = [chosen.pivot.name, *chosen.pivot.labels] if chosen.pivot else []
    filters = [path for path, wanted in chosen.where.items() if type(wanted) not in (int, float)]
    return {chosen.entity, *pivot, *filters}


def _columns(table: pa.Table) -> Iterator[tuple[str, pa.Array]]:
    for name, column in zip(table.column_names, table.columns, strict=True):
        yield name, column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _numpy(cells: pa.Array) -> NDArray[np.generic]:
    array: NDArray[np.generic] = cells.to_numpy(zero_copy_only=False)
    return array


def _find_mark(table: pa.Table, separator: str) -> DecimalMark | None:
    texts = [cells for _, cells in _columns(table) if pa.types.is_string(cells.type)]
    marked = [cells.filter(pc.match_substring(cells, mark)) for cells in texts for mark in ".,"]
    each = min(200, 1 + _CELLS_SAMPLED // max(1, len(texts)))
    sample = chain.from_iterable(cells[:each].to_pylist() for cells in marked)
    return decimal_mark(map(str.strip, sample), separator)
