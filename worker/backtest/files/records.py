"""JSON Lines and line protocol. Each line is a record, as if it had come from a topic."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, repeat
from typing import Literal

import numpy as np
import pyarrow as pa

from worker.backtest.files.columns import Column, Kind, profile
from worker.backtest.files.roles import COUNTS_ROWS, assign_roles
from worker.backtest.files.text import Text
from worker.backtest.types import Stream
from worker.config import Settings
from worker.errors import UserError
from worker.ingest import values
from worker.ingest.decode import Decoder
from worker.ingest.envelopes import Envelopes
from worker.ingest.fates import Fates
from worker.ingest.paths import leaves
from worker.ingest.selection import Selection
from worker.ingest.types import Records

Format = Literal["json", "influx"]
_RECORDS_SAMPLED = 1000
_FRAME = {b"", b"[", b"]"}
_COMMENT_MARKS = frozenset(b"#/`")


def read_records(
    stream: Stream, text: Text, head: str, form: Format, label: str | None
) -> tuple[Stream, Iterator[Records]]:
    batches = _batches(chain([head], iter(text.block, "")))
    first = next(batches)
    if len(first) > 1 and first.values[0] in (b"{", b"[{"):
        raise UserError("is JSON, not JSON Lines. Put each record on one line, as jq -c does")
    stream = stream.with_input(format=form)
    given = stream.settings.input
    columns = _columns(first, stream.settings, label)
    if not columns:  # The row builder will say what is wrong with the records.
        return stream, chain([first], batches)
    stream = assign_roles(stream, columns, label)
    if not given.features and given.pivot is None:
        # With a pattern, the row builder reports the fields that turn up after the sample.
        pattern = "*" if form == "json" else "fields.*"
        indexes = [name for name, why in stream.columns.items() if why == COUNTS_ROWS]
        features = [*stream.settings.input.features, pattern]
        stream = stream.with_input(features=features, exclude=[*given.exclude, *indexes])
    return stream, chain([first], batches)


def _batches(blocks: Iterator[str]) -> Iterator[Records]:
    offset = 0
    for block in blocks:
        split = block.encode(errors="surrogateescape").split(b"\n")
        lines = map(bytes.strip, split, repeat(b" \t,"))  # Commas part the lines of a JSON array.
        kept = [line for line in lines if line not in _FRAME and line[0] not in _COMMENT_MARKS]
        offsets = np.arange(offset, offset + len(kept))
        yield Records(offsets, [None] * len(kept), kept, np.full(len(kept), -1))
        offset += len(kept)


def _columns(records: Records, settings: Settings, label: str | None) -> list[Column]:
    envelopes = Envelopes(Selection(settings.input, label).paths, settings.input.snapshots)
    decoder = Decoder(settings.input.format, envelopes, settings.schema_registry, settings.limits)
    sampled = range(min(len(records), _RECORDS_SAMPLED))
    documents = decoder.documents(Fates(records), sampled).items[:_RECORDS_SAMPLED]
    cells: dict[str, list[str | None]] = defaultdict(lambda: [None] * len(documents))
    for line, document in enumerate(documents):
        for path, value in leaves(document):
            if path in cells or len(cells) <= 2 * settings.limits.features:
                cells[path][line] = values.text(value)
    columns = []
    for path, column in cells.items():
        array = pa.array(column, pa.string())
        is_tag = settings.input.format == "influx" and path.startswith("tags.")
        columns.append(Column(path, Kind.TEXT, array) if is_tag else profile(path, array))
    return columns
