"""Opens a file of any supported kind. Its content says which; its name only breaks ties."""

import io
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Literal

from worker.backtest.files import delimited
from worker.backtest.files.layout import find_layout
from worker.backtest.files.records import read_records
from worker.backtest.files.tables import read_table
from worker.backtest.files.text import Text, to_utf8
from worker.backtest.files.types import Dialect, Opened
from worker.backtest.types import Stream, Table
from worker.errors import UserError
from worker.ingest.types import Records

Batches = Iterator[Table | Records]

_UNSUPPORTED = {
    b"PK\x03\x04": "is a workbook or a zip archive; save the table as CSV",
    b"\xd0\xcf\x11\xe0": "is an Excel workbook; save the table as CSV",
    b"Obj\x01": "is an Avro container file, which backtest does not read",
    b"\x28\xb5\x2f\xfd": "is compressed with zstd; pipe it through zstdcat",
    b"\xfd7zXZ": "is compressed with xz; pipe it through xzcat",
}
_JSON = re.compile(r'\s*(\{\s*("|$)|\[\s*(\{|$))')
_LINE_PROTOCOL = re.compile(r'[^\s#"](\\.|[^\s\\])* (\\.|[^\s\\=,;])+=[-+\d."tTfF].*')


def stream_name(path: str) -> str:
    return "standard input" if path == "-" else path


@contextmanager
def open_stream(path: str, stream: Stream, label: str | None, dialect: Dialect) -> Iterator[Opened]:
    with ExitStack() as stack:
        file = stack.enter_context(_open(path))
        magic = file.peek(8)
        for start, problem in _UNSUPPORTED.items():
            if magic.startswith(start):
                raise UserError(problem)
        if magic.startswith(b"PAR1\x15"):
            from worker.backtest.files import parquet  # Slow to import.

            blocks = parquet.read_blocks(file if file.seekable() else _copy(file, stack), stream)
            yield Opened(*read_table(stream, blocks, label, dialect, ","), lambda: _share(file))
        else:
            text = Text(file, dialect.encoding)
            yield Opened(*_read_text(stream, text, label, dialect), lambda: _share(file))


def _read_text(
    stream: Stream, text: Text, label: str | None, dialect: Dialect
) -> tuple[Stream, Batches]:
    head = text.block().removeprefix("\ufeff")
    if form := _record_format(stream.name, head):
        return read_records(stream, text, head, form, label)
    to_utf8(head)  # A wrong encoding must be named before it shows as a strange header.
    layout = find_layout(head)
    stream.notes.extend(layout.notes)
    blocks = delimited.read_blocks(text, head, layout, stream)
    return read_table(stream, blocks, label, dialect, layout.separator)


def _record_format(name: str, head: str) -> Literal["json", "influx"] | None:
    lines = [line for line in head[: 2**20].splitlines()[:20] if line.strip() and line[0] != "#"]
    if head[:100].count("\0") > len(head[:100]) / 4:
        raise UserError("is not UTF-8 text. If it is UTF-16, add --encoding utf-16")
    suffixes = {suffix.lower() for suffix in Path(name).suffixes[-2:]}
    if lines and _JSON.match(lines[0]):
        return "json"
    if 2 * sum(bool(_LINE_PROTOCOL.match(line)) for line in lines) > len(lines):
        return "influx"
    is_json = suffixes & {".jsonl", ".ndjson"} or 2 * sum(map(bool, map(_JSON.match, lines))) > len(
        lines
    )
    return "json" if is_json else None


def _open(path: str) -> io.BufferedReader:
    try:
        if path == "-":
            return open(sys.stdin.fileno(), "rb", closefd=False)
        return Path(path).open("rb")
    except OSError as error:
        raise UserError(f"cannot be read: {error.strerror}") from None


def _copy(pipe: io.BufferedReader, stack: ExitStack) -> io.BufferedRandom:
    """Parquet has its index at the end."""
    copy = stack.enter_context(TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(pipe, copy)
    return copy


def _share(file: io.BufferedReader) -> float | None:
    size = os.fstat(file.fileno()).st_size
    return file.tell() / size if size and file.seekable() else None
