"""The keys and values of the state topic.

    <topic>/<group>/chunk/<serial>     up to 8 KiB of a saved object
    <topic>/<group>/progress/<epoch>   which chunks make up the state, and at which offsets
    <topic>/<group>/incident/<entity>  the firing message of an open incident

The last two are sealed: a 2-byte format number, an 8-byte checksum, then MessagePack.
"""

import struct
from typing import TypeVar
from urllib.parse import quote

import msgspec
from xxhash import xxh3_64_intdigest

from worker.errors import UnusableState

FORMAT = 1

Entry = tuple[bytes, bytes | None]  # A key and its value; None deletes it.
T = TypeVar("T")

_SEAL = struct.Struct("<HQ")


class Progress(msgspec.Struct, array_like=True, frozen=True):
    """One for each owner of the partition. The highest epoch counts, so a zombie's cannot."""

    epoch: tuple[int, int]  # One more than the epoch restored, then the clock to break ties.
    saved: int  # The next input offset after the checkpoint.
    published: int  # The next input offset after the published output.
    written_bytes: int  # By the checkpoint.
    manifest: bytes  # References to the chunks that list all other chunks.


class Keys:
    """Workers of different groups or inputs may share a state topic without mixing."""

    def __init__(self, topic: str, group: str) -> None:
        self.prefix = f"{topic}/{quote(group, safe='')}/".encode()

    def chunk(self, serial: int) -> bytes:
        return b"%bchunk/%x" % (self.prefix, serial)

    def progress(self, epoch: tuple[int, int]) -> bytes:
        return b"%bprogress/%d-%d" % (self.prefix, *epoch)

    def incident(self, entity: str) -> bytes:
        return self.prefix + b"incident/" + entity.encode()

    def kind(self, key: bytes) -> bytes:
        return key[len(self.prefix) :].partition(b"/")[0]


def seal(value: object) -> bytes:
    body = msgspec.msgpack.encode(value)
    return _SEAL.pack(FORMAT, xxh3_64_intdigest(body)) + body


def unseal(sealed: bytes, kind: type[T]) -> T:
    version, checksum = _SEAL.unpack_from(sealed.ljust(_SEAL.size, b"\0"))
    body = sealed[_SEAL.size :]
    if checksum != xxh3_64_intdigest(body):
        raise UnusableState("it is damaged: a record fails its checksum")
    if version != FORMAT:
        raise UnusableState(f"it has format {version}, and this release reads format {FORMAT}")
    return msgspec.msgpack.decode(body, type=kind)
