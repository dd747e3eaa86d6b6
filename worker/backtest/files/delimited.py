"""CSV and TSV, as tables of text. No type is guessed here, so none can turn out wrong later."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from worker.backtest.files.layout import Layout
from worker.backtest.files.text import Text, to_utf8
from worker.backtest.files.types import Block
from worker.backtest.types import Stream
from worker.errors import UserError

_MAX_LINES_IN_A_CELL = 10_000
_TOTAL = re.compile(r"\s*((grand )?totals?|sum|average|mean):?\s*", re.IGNORECASE)
_FENCE = re.compile(r"\s*(```\w*)?\s*")


def read_blocks(text: Text, head: str, layout: Layout, stream: Stream) -> Iterator[Block]:
    """`head` is the block that was read from `text` to find the layout."""
    lines = "".join(head.split("\n", layout.lines_before_data)[layout.lines_before_data :])
    names = [name or f"column{place}" for place, name in enumerate(layout.names, 1)]
    offset, unused = 0, None
    while lines:
        if layout.separator + ' "' in lines[:10_000]:
            lines = lines.replace(layout.separator + ' "', layout.separator + '"')
        table, ragged = _parse(_close_quotes(lines, text), layout.separator, names)
        if unused is None:  # Spreadsheets save empty columns to the right of the table.
            blank = [name for name in names if table[name].null_count == len(table)]
            unused = [name for name in blank if name not in layout.names]
        for name in unused:
            if table[name].null_count < len(table):
                stream.columns[name] = "has no name, and is empty at first"
        table = table.drop_columns(unused)
        lines = text.block()
        if not lines and (total := _total(table)):
            stream.notes.append(f"The last line was taken for a summary ({total}), not data.")
        block = _number_rows(table, ragged, offset, drop_last=not lines and bool(total))
        offset += len(block.offsets) + len(block.unreadable)
        yield block


def _close_quotes(lines: str, text: Text) -> str:
    """A block must not end inside a quoted cell."""
    parts = [lines]
    is_open = '"' in lines and lines.count('"') % 2 == 1
    while is_open and len(parts) < _MAX_LINES_IN_A_CELL and (line := text.line()):
        parts.append(line)
        is_open = line.count('"') % 2 == 0
    lines = "".join(parts)
    if is_open and not _ends_outside_quotes(lines):
        raise UserError("a quote that starts a cell is never closed")
    return lines


def _ends_outside_quotes(lines: str) -> bool:
    """True if the last quote is one within a cell, as in 5" pipe, or closes a cell."""
    return lines[: lines.rindex('"')][-1:] not in ("", "\n", ",", ";", "\t", "|")


def _parse(lines: str, separator: str, names: list[str]) -> tuple[pa.Table, dict[int, str | None]]:
    """The table, and by their positions the lines left out of it: why, or None if it is empty."""
    ragged: dict[int, str | None] = {}

    def set_aside(row: csv.InvalidRow) -> str:
        is_empty = _FENCE.fullmatch(row.text.replace(separator, ""))
        reason = f"has {row.actual_columns} cells, not {row.expected_columns}"
        if breaks := row.text.count("\n"):
            reason += f", and a quote that runs over {breaks + 1} lines"
        ragged[row.number - 1] = None if is_empty else reason
        return "skip"

    data = to_utf8(lines)
    table = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
        csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, invalid_row_handler=set_aside
        ),
        csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    return table, ragged


def _total(table: pa.Table) -> str | None:
    """The word that marks the last row as a spreadsheet's totals."""
    first = table.column(0)
    word = first[-1].as_py() or "" if len(first) else ""
    is_total = _TOTAL.fullmatch(word) and pc.sum(pc.equal(first, word)).as_py() == 1
    return word.strip() if is_total else None


def _number_rows(
    table: pa.Table, ragged: dict[int, str | None], offset: int, *, drop_last: bool
) -> Block:
    """Empty rows get no number. Ragged ones do, so that they shift no other row."""
    keep = ~_empty_rows(table)
    keep[len(keep) - drop_last :] = False
    in_table = np.delete(np.arange(len(table) + len(ragged)), list(ragged))
    reasons = {position: reason for position, reason in ragged.items() if reason}
    counts = np.zeros(len(table) + len(ragged), np.int64)
    counts[in_table[keep]] = counts[list(reasons)] = 1
    offsets = offset + np.cumsum(counts) - 1
    return Block(
        table if keep.all() else table.filter(keep),
        offsets[in_table[keep]],
        {int(offsets[position]): reason for position, reason in reasons.items()},
    )


def _empty_rows(table: pa.Table) -> np.typing.NDArray[np.bool_]:
    empty = np.ones(len(table), np.bool_)
    for column in table.columns:
        empty &= pc.utf8_is_space(column).fill_null(True).to_numpy()
        if not empty.any():
            break
    return empty
