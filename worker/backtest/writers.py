"""The scores file and the events file."""

import re
from functools import lru_cache
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from worker.backtest.background import WriteBehind
from worker.backtest.types import NONE, Judged, Lines, Result
from worker.events import Alert, Incident, encode
from worker.ingest.types import NO_TIME, Integers

HEADER = b"row,entity,time,error,threshold,alert,evidence,incident\n"
# Where a spreadsheet may start a cell, whichever separator it expects.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])|^(?=[\t\r])")


class EventsWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def observe(self, result: Result, lines: Lines, batch: Judged | None) -> None:
        if batch is not None:
            messages: list[Alert | Incident] = [*batch.scored.alerts(), *batch.scored.incidents]
            messages.sort(key=lambda message: message.source.offset)
            self._file.writelines(encode(message) + b"\n" for message in messages)


class ScoresWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._behind = WriteBehind()
        self._last_episode: dict[int, int] = {}  # By partition.
        file.write(HEADER)

    def observe(self, result: Result, lines: Lines, batch: Judged | None) -> None:
        if len(lines.numbers):
            self._behind.run(lambda: self._write(result, lines, batch))

    def close(self) -> None:
        self._behind.close()

    def _write(self, result: Result, lines: Lines, batch: Judged | None) -> None:
        blank = pa.nulls(len(lines.numbers), pa.string())
        cells = [blank] * 6 if batch is None else _cells(result, batch)
        if batch is not None and len(batch.entities) < len(lines.rows):
            cells = [column.take(pa.array(lines.rows, mask=lines.rows == NONE)) for column in cells]
        cells[4:] = [column.fill_null("0") for column in cells[4:]]
        episodes = self._episodes(result, lines, batch)
        used, positions = np.unique(episodes, return_inverse=True)
        ids = ["" if at == NONE else _cell(result.episodes[at].message.id) for at in used.tolist()]
        endings = pa.array([f"{id_}\n" for id_ in ids]).take(positions)
        numbers = pa.array(lines.numbers).cast(pa.string())
        text = pc.binary_join_element_wise(numbers, *cells, endings, ",", null_handling="replace")
        self._file.write(text.buffers()[2][: pc.sum(pc.binary_length(text)).as_py()])

    def _episodes(self, result: Result, lines: Lines, batch: Judged | None) -> Integers:
        """The incident open at each line. One without a row has it too, if there is one model."""
        stream = result.stream
        of_rows = lines.rows[:0] if batch is None else batch.episodes
        if stream.settings.input.entity is not None:
            return np.append(of_rows, NONE)[lines.rows]
        before = self._last_episode.get(stream.partition, NONE)
        episodes = np.append(of_rows, before)[np.maximum.accumulate(lines.rows)]
        self._last_episode[stream.partition] = int(episodes[-1])
        return episodes


def _cells(result: Result, batch: Judged) -> list[pa.Array]:
    """From `entity` to `evidence`, for each row."""
    verdicts = batch.scored.verdicts
    used = pa.array(batch.entities).dictionary_encode()
    names = pa.array([_cell(result.entities[at]) for at in used.dictionary.to_pylist()])
    alert = np.zeros(len(batch.entities), np.int8)
    alert[verdicts.alert_rows] = 1
    numbers = (verdicts.error, verdicts.threshold, alert, verdicts.evidence)
    return [
        names.take(used.indices),
        _times(batch.scored.rows.times[:]),
        *(pa.array(column, from_pandas=True).cast(pa.string()) for column in numbers),
    ]


def _times(microseconds: Integers) -> pa.Array:
    """As in the messages."""
    instants = pa.array(microseconds // 1000, pa.timestamp("ms"), mask=microseconds == NO_TIME)
    spaced = instants.cast(pa.string())
    return pc.binary_replace_slice(pc.binary_replace_slice(spaced, 10, 11, "T"), 23, 23, "Z")


@lru_cache(maxsize=2**16)
def _cell(text: str) -> str:
    text = _FORMULA.sub(r"\g<0>'", text)
    return '"' + text.replace('"', '""') + '"' if re.search('[,"\r\n]', text) else text
