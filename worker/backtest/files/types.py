"""What the readers are given, and what they give back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pyarrow as pa

from worker.backtest.files.numbers import DecimalMark
from worker.backtest.types import Stream, Table
from worker.ingest.types import Integers, Records


@dataclass(frozen=True)
class Dialect:
    """What a file cannot always say about itself."""

    encoding: str = "utf-8"
    decimal: DecimalMark | None = None
    time_format: str | None = None


@dataclass(frozen=True)
class Block:
    table: pa.Table
    offsets: Integers
    unreadable: dict[int, str]  # Reasons, by offset.


@dataclass(frozen=True)
class Opened:
    stream: Stream
    batches: Iterator[Table | Records]
    share_read: Callable[[], float | None]
