"""The detector's state as bytes: little-endian arrays, a format number and a checksum.

An entity's parts are ordered so that few bytes change between dumps: first the window's blocks,
each at a fixed place; then what changes often; then what varies in length; last, the counters.
"""

import math
import struct
import zlib
from typing import Any

import msgspec
import numpy as np

from worker.detect import layout as at
from worker.detect.clock import SAMPLE
from worker.detect.engine import Engine
from worker.detect.entity import Entity
from worker.detect.layout import Record, Table
from worker.detect.window import Window, shape_of
from worker.errors import UnusableState

FORMAT = 1
_SEAL = struct.Struct("<II")  # The last bytes of every format: its number, and a CRC-32.
_COUNTERS = np.dtype(at.SAVED_FIELDS).itemsize
_WINDOW = struct.Struct(f"<{2 + at.SCORES}I")  # Blocks, the newest's place, lengths of tails.


class Header(msgspec.Struct):
    features: tuple[str, ...]
    model: dict[str, Any]  # The settings under which the entities were saved.
    frozen: bool
    rows: int
    seconds: float
    anchor: float
    sample: bytes

    def restore(self, engine: Engine) -> None:
        engine.frozen, clock = self.frozen, engine.clock
        clock.rows, clock.seconds, clock.anchor = self.rows, self.seconds, self.anchor
        clock.sample = np.frombuffer(self.sample, "<i8", SAMPLE).astype(np.int64)


def dump_header(engine: Engine) -> bytes:
    header = Header(
        features=engine.recipe.features,
        model=engine.recipe.settings.model_dump(),
        frozen=engine.frozen,
        rows=engine.clock.rows,
        seconds=engine.clock.seconds,
        anchor=engine.clock.anchor,
        sample=_bytes(engine.clock.sample),
    )
    return _seal(msgspec.msgpack.encode(header))


def load_header(saved: bytes) -> Header:
    try:
        return msgspec.msgpack.decode(_unseal(saved), type=Header)
    except msgspec.DecodeError as error:
        raise _damaged() from error


def dump_entity(cell: Record, entity: Entity | None) -> bytes:
    arrays: list[Table] = []
    window = [0] * (2 + at.SCORES)
    if entity is not None:
        if entity.window is not None:
            arrays.append(entity.window.blocks)
            window = [len(entity.window.blocks), entity.window.newest, *entity.window.shape.tails]
        if entity.model is not None and entity.track is not None:
            arrays += [entity.columns, entity.track, entity.model]
        arrays += [entity.last_seen, entity.pending[: cell["stored"]]]
    ending = [cell.tobytes()[:_COUNTERS], _WINDOW.pack(*window)]
    return _seal(b"".join([*map(_bytes, arrays), *ending]))


def load_entity(saved: bytes, cells: Table, slot: int, features: int) -> Entity | None:
    """Fill in the entity's cell, and return its arrays if it has any."""
    body = _unseal(saved)
    if len(body) < _COUNTERS + _WINDOW.size:
        raise _damaged()
    arrays, counters = body[: -_COUNTERS - _WINDOW.size], body[-_COUNTERS - _WINDOW.size :]
    cells[slot : slot + 1].view(np.uint8)[:_COUNTERS] = np.frombuffer(counters, np.uint8, _COUNTERS)
    cell = cells[slot]
    if not (len(arrays) or cell["width"] or cell["stored"]):
        return None
    entity = _read_arrays(_Reader(arrays), cell, _WINDOW.unpack(counters[_COUNTERS:]), features)
    # The compiled loop checks no bounds.
    if not (
        ((entity.columns >= 0) & (entity.columns < len(entity.last_seen))).all()
        and len(entity.columns) <= len(entity.last_seen)
        and 0 <= cell["components"] <= cell["width"]
        and cell["lags"] >= 0
        and cell["held_from"] >= 0
    ):
        raise _damaged()
    entity.attach(cell)
    return entity


def _read_arrays(reader: "_Reader", cell: Record, window: tuple[int, ...], features: int) -> Entity:
    entity, (blocks, newest, *tails) = Entity(features), window
    width, lags = int(cell["width"]), int(cell["lags"])
    if blocks:
        shape = shape_of(width, lags, tuple(tails))
        entity.window = Window(shape, reader.take("f8", blocks, shape.size), newest)
    if width:
        model_rows = at.matrix_rows(width, lags)[-1] + int(cell["components"])
        entity.columns = reader.take("i8", width)
        entity.track = reader.take("f8", at.HISTORY + lags, width)
        entity.model = reader.take("f8", model_rows, width)
    entity.last_seen = reader.take("i8", features)
    entity.pending = reader.take("f8", int(cell["stored"]), features + at.SCORES)
    if len(reader.rest):
        raise _damaged()
    return entity


class _Reader:
    def __init__(self, data: memoryview) -> None:
        self.rest = data

    def take(self, kind: str, *shape: int) -> Table:
        size = 8 * math.prod(shape)
        if min(shape) < 0 or size > len(self.rest):
            raise _damaged()
        taken, self.rest = self.rest[:size], self.rest[size:]
        return np.frombuffer(taken, "<" + kind).astype(kind).reshape(shape)


def _bytes(array: Table) -> bytes:
    return array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()


def _seal(body: bytes) -> bytes:
    return body + _SEAL.pack(FORMAT, zlib.crc32(body))


def _unseal(saved: bytes) -> memoryview:
    if len(saved) < _SEAL.size:
        raise _damaged()
    body = memoryview(saved)[: -_SEAL.size]
    version, checksum = _SEAL.unpack(saved[-_SEAL.size :])
    if checksum != zlib.crc32(body):
        raise _damaged()
    if version != FORMAT:
        raise UnusableState(
            f"The saved models have format {version}; this release reads format {FORMAT}."
        )
    return body


def _damaged() -> UnusableState:
    return UnusableState("A saved model is damaged.")
