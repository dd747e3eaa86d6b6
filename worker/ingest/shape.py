"""The fast way from JSON to columns: a decoder made for the shape that the records have.

It accepts only keys that it has been shown, and only shapes that need no interpreting. The rest
take the general way, so what it has learned changes the speed and never the result.
"""

import math
import struct
from collections.abc import Sequence
from itertools import starmap
from operator import attrgetter, gt
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import astuple

from worker.ingest.envelopes import may_be_envelope
from worker.ingest.paths import DECIMAL_KEYS, Wanted
from worker.ingest.types import Column, Document, Table

_READING: Any = float | bool | None  # Integers, and numbers in quotes, come as floats.
_SCALAR: Any = _READING | int | str
_MOST_FIELDS = 10_000
_LONGEST_KEY = 500
_LONGEST_PAUSE = 20_000
_PROBE = 32
_WIDE = 128
_RUN = 64
# Valid only at the top level, so no document can reach across it into the next record.
_BETWEEN = b"\nnull null\n"

# Each key leads to a tree, to `list`, to `str` if words were seen there, or else to None.
Tree = dict[str, Any]


class _Unfit(Exception):
    """The shape needs the general way."""


class _Shuffled(Exception):
    """Many keys in no fixed order: msgspec would search them all for each one."""


class _Node:
    """The decoder's type for one object, and the columns taken from its instances so far."""

    def __init__(self, tree: Tree, prefix: str, wanted: Wanted, taken: set[str]) -> None:
        if tree.keys() >= DECIMAL_KEYS or len(taken) > _MOST_FIELDS:
            raise _Unfit
        self._numbers: dict[int, str] = {}
        self._as_written: dict[int, str] = {}
        self._children: dict[int, _Node] = {}
        fields = [
            (f"f{index}", *self._field(index, prefix + key, branch, wanted, taken))
            for index, (key, branch) in enumerate(tree.items())
        ]
        names = {f"f{index}": key for index, key in enumerate(tree)}
        self.type = msgspec.defstruct(
            "Shape", fields, rename=names, forbid_unknown_fields=True, frozen=True, gc=False
        )
        # "?" packs anything at all, which is cheaper than picking the numbers out first.
        layout = "".join("d" if index in self._numbers else "?" for index in range(len(tree)))
        self._layout = struct.Struct(f"{layout}0d")
        self._places = _places(layout)
        self._clear()

    def _field(
        self, index: int, path: str, branch: Any, wanted: Wanted, taken: set[str]
    ) -> tuple[Any, Any]:
        is_wanted, is_parent = path in wanted.paths, path in wanted.parents
        if is_wanted and path in taken:
            raise _Unfit
        taken.add(path)
        if branch is list:
            if is_wanted or is_parent or path == "metrics":
                raise _Unfit
            return list[_SCALAR] | None, None
        if type(branch) is dict:
            if is_wanted and not is_parent:
                raise _Unfit
            child = _Node(branch, f"{path}.", wanted, taken)
            if not is_parent:
                return child.type | None, None
            self._children[index] = child
            return child.type, child.type()
        if path in wanted.as_text or (is_wanted and branch is str):
            self._as_written[index] = path
        elif is_wanted:
            self._numbers[index] = path
            return _READING, math.nan
        return _SCALAR, None

    def take(self, objects: list[Any]) -> None:
        """Keeps the wanted values, so that the objects can go while they are still in the cache."""
        for index, column in self._taken.items():
            column += map(attrgetter(f"f{index}"), objects)
        for index, child in self._children.items():
            child.take(list(map(attrgetter(f"f{index}"), objects)))
        if not self._numbers:
            return
        try:
            self._packed.append(b"".join(starmap(self._layout.pack, map(astuple, objects))))
        except struct.error:
            self._packed.append(self._pack_with_nulls(objects))

    def _pack_with_nulls(self, objects: list[Any]) -> bytes:
        table = np.empty((len(objects), self._layout.size // 8))
        lines = list(map(attrgetter(*(f"f{index}" for index in self._numbers)), objects))
        table[:, self._places] = np.array(lines, np.float64).reshape(len(objects), -1)
        return table.tobytes()

    def columns(self) -> dict[str, Column]:
        """Hands over all that has been taken."""
        found: dict[str, Column] = {self._as_written[i]: got for i, got in self._taken.items()}
        for child in self._children.values():
            found |= child.columns()
        if self._numbers:
            table = np.frombuffer(b"".join(self._packed)).reshape(-1, self._layout.size // 8)
            columns = (table[:, place] for place in self._places)
            found.update(zip(self._numbers.values(), columns, strict=True))
        self._clear()
        return found

    def _clear(self) -> None:
        self._taken: dict[int, list[Any]] = {index: [] for index in self._as_written}
        self._packed: list[bytes] = []


def _places(layout: str) -> list[int]:
    """Where each double of a layout lies, counted in doubles: struct aligns them."""
    places, size = [], 0
    for code in layout:
        if code == "d":
            places.append(-(-size // 8))
        size = 8 * places[-1] + 8 if code == "d" else size + 1
    return places


class Shape:
    def __init__(self, wanted: Wanted, largest: int) -> None:
        self._wanted = wanted
        self._largest = largest  # A value of more bytes never fits.
        self._tree: Tree = {}
        self._root: _Node | None = None
        self._pause = self._misses = 0
        self._all_fitted = True

    def decode(self, values: Sequence[bytes | None]) -> tuple[Table | None, Sequence[int]]:
        """The records that fit, and the positions of those that do not."""
        if self._root is None:
            return None, range(len(values))
        misses: list[int] = []
        for start in range(0, len(values), _RUN):
            if len(misses) > _PROBE + start - len(misses):  # Trying costs more than it saves.
                misses += range(start, len(values))
                break
            run, known = values[start : start + _RUN], len(misses)
            objects = self._decode_together(run) if self._all_fitted else None
            self._root.take(objects or self._decode_each(run, start, misses))
            self._all_fitted = len(misses) == known
        if len(misses) == len(values):
            return None, misses
        owners = np.delete(np.arange(len(values)), misses) if misses else np.arange(len(values))
        return Table(owners, self._root.columns()), misses

    def _decode_together(self, run: Sequence[Any]) -> list[Any] | None:
        """One object for each of the values; None if anything is amiss."""
        try:
            joined = _BETWEEN.join(run)
            decoded = self._decode_lines(joined) if len(joined) <= self._largest else []
        except (ValueError, TypeError):
            return None
        # An empty value would put a null where an object belongs. With none empty, the
        # count shows that none held two.
        objects = decoded[::3]
        return objects if len(decoded) == 3 * len(run) - 2 and all(objects) else None

    def _decode_each(self, run: Sequence[bytes | None], start: int, misses: list[int]) -> list[Any]:
        if max(map(len, filter(None, run)), default=0) > self._largest:
            run = [None if len(value or b"") > self._largest else value for value in run]
        objects: list[Any] = []
        decoded, missed = map(self._decode, run), 0
        while len(objects) + missed < len(run):
            try:
                objects.extend(decoded)
            except (ValueError, TypeError):
                misses.append(start + len(objects) + missed)
                missed += 1
        return objects

    def learn(self, documents: list[Document]) -> None:
        """Takes in messages that did not fit; ever more rarely, in case their keys never settle."""
        self._misses += len(documents)
        if not documents or self._misses < self._pause:
            return
        self._misses, self._pause = 0, min(2 * self._pause + 1, _LONGEST_PAUSE)
        sample = documents[:: -(-len(documents) // _PROBE)]
        # If old and new shapes cannot be had together, the newest alone may do.
        for tree, examples in ((self._tree, sample), ({}, sample[-1:])):
            try:
                for document in examples:
                    tree = _merged(tree, document)
                self._adopt(tree)
                return
            except _Shuffled:
                self._root, self._tree = None, {}
                return
            except (_Unfit, ValueError):  # msgspec refuses some characters in keys.
                continue

    def _adopt(self, tree: Tree) -> None:
        if may_be_envelope(tree):
            raise _Unfit
        self._root, self._tree = _Node(tree, "", self._wanted, set()), tree
        root = self._root.type
        self._decode: Any = msgspec.json.Decoder(root, strict=False).decode
        self._decode_lines: Any = msgspec.json.Decoder(root | None, strict=False).decode_lines


def _merged(tree: Tree, document: Document) -> Tree:
    """Keeps the producer's order of keys, as msgspec looks for each just after the last."""
    if len(document) > _MOST_FIELDS or max(map(len, document), default=0) > _LONGEST_KEY:
        raise _Unfit
    ranks = {key: rank for rank, key in enumerate(tree)}
    order = [ranks[key] for key in document if key in ranks]
    if len(order) > _WIDE and 3 * sum(map(gt, order, order[1:])) > len(order):
        raise _Shuffled
    followers: dict[str | None, list[str]] = {}
    known = None
    for key in document:
        if key in tree:
            known = key
        else:
            followers.setdefault(known, []).append(key)
    keys = followers.get(None, []) + [k for old in tree for k in (old, *followers.get(old, ()))]
    return {key: _branch(tree.get(key), document.get(key)) for key in keys}


def _branch(known: Any, value: Any) -> Any:
    if type(value) is dict:
        return _merged(known if type(known) is dict else {}, value)
    if type(value) is list:
        return list
    return str if known is None and type(value) is str and _is_word(value) else known


def _is_word(text: str) -> bool:
    try:
        msgspec.convert(text, _READING, strict=False)
    except ValueError:
        return True
    return False
