"""Named byte strings of any size, kept as chunks of which only the changed ones are written.

A chunk is never overwritten: new content gets a new key. So a checkpoint that is cut short
leaves the one before it whole.
"""

import secrets
import struct
from collections.abc import Iterable, Iterator, Mapping
from itertools import count

import msgspec
from xxhash import xxh3_64_intdigest

from worker.errors import UnusableState
from worker.state.format import Entry, Keys

CHUNK_BYTES = 8192

_REFERENCE = struct.Struct("<QQ")  # A chunk's serial number and checksum.


class Chunks:
    def __init__(self, keys: Keys) -> None:
        self._keys = keys
        self._serials = count(secrets.randbits(63))  # No two owners write the same key.
        self._references: dict[str, bytes] = {}
        self.manifest = b""  # References to the chunks that hold `_references`.
        self.superseded: list[bytes] = []  # Keys to delete once the new manifest is committed.

    def names(self) -> list[str]:
        return list(self._references)

    def adopt(self, manifest: bytes, stored: Mapping[bytes, bytes]) -> None:
        """Continue from a saved manifest. Stored chunks that it does not use are superseded."""
        self.manifest = manifest
        if manifest:
            self._references = msgspec.msgpack.decode(self._join(manifest, stored))
        used = {
            self._keys.chunk(serial)
            for references in (manifest, *self._references.values())
            for serial, _ in _REFERENCE.iter_unpack(references)
        }
        self.superseded += stored.keys() - used

    def read(self, name: str, stored: Mapping[bytes, bytes]) -> bytes:
        return self._join(self._references[name], stored)

    def write(self, changes: Iterable[tuple[str, bytes | None]]) -> Iterator[Entry]:
        """The new chunks. `manifest` is up to date once they have all been taken."""
        for name, data in changes:
            references, entries = self._split(data or b"", self._references.pop(name, b""))
            if data is not None:
                self._references[name] = references
            yield from entries
        listing = msgspec.msgpack.encode(self._references)
        self.manifest, entries = self._split(listing, self.manifest)
        yield from entries

    def _split(self, data: bytes, before: bytes) -> tuple[bytes, list[Entry]]:
        known = list(_REFERENCE.iter_unpack(before))
        view = memoryview(data)
        references = []
        entries: list[Entry] = []
        for place, start in enumerate(range(0, len(data), CHUNK_BYTES)):
            chunk = view[start : start + CHUNK_BYTES]
            checksum = xxh3_64_intdigest(chunk)
            if place < len(known) and known[place][1] == checksum:
                references.append(known[place])
            else:
                serial = next(self._serials)
                references.append((serial, checksum))
                entries.append((self._keys.chunk(serial), bytes(chunk)))
        self.superseded += [self._keys.chunk(serial) for serial, _ in set(known) - set(references)]
        return b"".join(_REFERENCE.pack(*reference) for reference in references), entries

    def _join(self, references: bytes, stored: Mapping[bytes, bytes]) -> bytes:
        chunks = []
        for serial, checksum in _REFERENCE.iter_unpack(references):
            chunk = stored.get(self._keys.chunk(serial))
            if chunk is None:
                raise UnusableState("it is damaged: a record is missing")
            if xxh3_64_intdigest(chunk) != checksum:
                raise UnusableState("it is damaged: a record fails its checksum")
            chunks.append(chunk)
        return b"".join(chunks)
