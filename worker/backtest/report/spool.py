"""Keeps scored rows on disk, as only the end of a run shows which of them are worth drawing."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from worker.backtest.types import NONE, Judged, Lines, Result

Chunk = NDArray[np.void]
_CHUNK_BYTES = 16 * 2**20


class Spool:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def observe(self, result: Result, lines: Lines, batch: Judged | None) -> None:
        if batch is None:
            return
        rows, verdicts = batch.scored.rows, batch.scored.verdicts
        chunk = np.zeros(len(rows), _layout(result))
        chunk["row"], chunk["time"], chunk["entity"] = rows.offsets, rows.times, batch.entities
        chunk["in_incident"] = batch.episodes != NONE
        if rows.labels is not None:
            chunk["labelled"] = rows.labels == 1
        for name in ("evidence", "error", "threshold", "reconstructed", "predicted"):
            chunk[name] = getattr(verdicts, name)
        chunk["observed"] = rows.values
        chunk["blamed"] = NONE
        chunk["blamed"][verdicts.alert_rows] = np.nan_to_num(verdicts.alert_blame.shares).argmax(1)
        with self._path(result).open("ab") as file:
            file.write(chunk.data)

    def read(self, result: Result) -> Iterator[Chunk]:
        layout = _layout(result)
        with self._path(result).open("rb") as file:
            while len(chunk := np.fromfile(file, layout, 1 + _CHUNK_BYTES // layout.itemsize)):
                yield chunk

    def _path(self, result: Result) -> Path:
        return self._folder / str(result.stream.partition)


def _layout(result: Result) -> np.dtype[np.void]:
    width = (len(result.features),)
    return np.dtype(
        [(name, "i8") for name in ("row", "time", "entity", "blamed")]
        + [(name, "f8") for name in ("evidence", "error", "threshold", "in_incident", "labelled")]
        + [(name, "f8", width) for name in ("observed", "reconstructed", "predicted")]
    )
