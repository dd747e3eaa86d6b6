"""The row builder's state as bytes: a version, a checksum, and compressed MessagePack."""

import struct
from typing import Any

import msgspec
import numpy as np
import zstandard
from xxhash import xxh3_64_intdigest

from worker.errors import UnusableState
from worker.ingest.assembly import SavedAssembly
from worker.ingest.settings import InputSettings
from worker.ingest.types import Headers, Records

_VERSION = 1
_HEADER = struct.Struct("<HQ")


class HeldRecord(msgspec.Struct, array_like=True, gc=False):
    offset: int
    key: bytes | None
    value: bytes | None
    timestamp: int
    headers: Headers

    @property
    def size(self) -> int:
        """Roughly, in memory."""
        headers = sum(len(name) + len(value or b"") for name, value in self.headers)
        return 200 + len(self.key or b"") + len(self.value or b"") + headers


def held_record(records: Records, position: int) -> HeldRecord:
    offset, timestamp = int(records.offsets[position]), int(records.timestamps[position])
    key, value = records.keys[position], records.values[position]
    return HeldRecord(offset, key, value, timestamp, list(records.headers(position)))


def as_records(held: list[HeldRecord]) -> Records:
    return Records(
        np.array([record.offset for record in held], np.int64),
        [record.key for record in held],
        [record.value for record in held],
        np.array([record.timestamp for record in held], np.int64),
        lambda position: held[position].headers,
    )


class Saved(msgspec.Struct):
    meaning: dict[str, str]
    features: list[str] | None
    left_out: dict[str, str]
    held: list[HeldRecord]
    is_tabular: bool
    last_offset: int
    assembly: SavedAssembly | None


def meaning(settings: InputSettings) -> dict[str, str]:
    """The settings that decide what a row stands for, each in one fixed spelling."""
    pivot = settings.pivot and settings.pivot.model_dump() | {"value": sorted(settings.pivot.value)}
    where = {
        path: sorted(map(str, allowed if isinstance(allowed, list) else [allowed]))
        for path, allowed in settings.where.items()
    }
    parts: dict[str, Any] = {"entity": settings.entity, "pivot": pivot, "where": where}
    for name in ("features", "exclude", "counters"):
        parts[name] = sorted(set(getattr(settings, name)))
    # Otherwise the time only stamps a row.
    parts["time"] = settings.time if settings.counters or settings.pivot else None
    return {
        name: msgspec.json.encode(parts[name], order="sorted").decode() for name in sorted(parts)
    }


def encode(saved: Saved) -> bytes:
    body = zstandard.compress(msgspec.msgpack.encode(saved), 1)
    return _HEADER.pack(_VERSION, xxh3_64_intdigest(body)) + body


def decode(data: bytes) -> Saved:
    body = data[_HEADER.size :]
    version, checksum = _HEADER.unpack_from(data.ljust(_HEADER.size))
    if checksum != xxh3_64_intdigest(body) or version == 0:
        raise UnusableState("the saved input state is damaged")
    if version > _VERSION:
        raise UnusableState(
            f"the saved input state has format {version}; this release reads format {_VERSION}"
        )
    try:
        return msgspec.msgpack.decode(zstandard.decompress(body), type=Saved)
    except (ValueError, zstandard.ZstdError):
        raise UnusableState("the saved input state is damaged") from None
