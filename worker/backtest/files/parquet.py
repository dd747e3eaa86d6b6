"""Parquet, as tables of numbers, times and text."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from worker.backtest.files.columns import is_numeric
from worker.backtest.files.types import Block
from worker.backtest.types import Stream
from worker.errors import UserError

_CELLS_IN_A_BLOCK = 2**19
_BUFFER_BYTES = 2**16  # For each column, so that a huge row group is not read at once.


def read_blocks(file: BinaryIO, stream: Stream) -> Iterator[Block]:
    try:
        reader = parquet.ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        rows = 1 + _CELLS_IN_A_BLOCK // max(1, reader.metadata.num_columns)
        offset = 0
        for batch in reader.iter_batches(rows, use_threads=False):
            table = _plain(pa.Table.from_batches([batch]), stream)
            yield Block(table, np.arange(offset, offset + len(batch)), {})
            offset += len(batch)
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"is damaged or unsupported Parquet: {error}") from None


def _plain(table: pa.Table, stream: Stream) -> pa.Table:
    """Nested fields get dotted names, as in messages."""
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    columns = {}
    for name, cells in zip(table.column_names, table.columns, strict=True):
        if name in columns:
            raise UserError(f"has two columns named {name}")
        kind = cells.type
        if is_numeric(kind) or pa.types.is_timestamp(kind) or pa.types.is_date(kind):
            columns[name] = cells
            continue
        try:
            columns[name] = cells.cast(pa.string())
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            stream.columns[name] = f"holds {kind}"
    return pa.table(columns)
