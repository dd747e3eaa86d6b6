"""Dotted paths into documents. {"a": {"b": 1}} and {"a.b": 1} are the same; arrays count from 0."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import translate
from itertools import repeat
from typing import Any

from worker.ingest.types import Document
from worker.ingest.values import scaled_decimal

DECIMAL_KEYS = {"scale", "value"}  # Debezium's decimal with no fixed scale.


def is_pattern(path: str) -> bool:
    return "*" in path or "?" in path


class Patterns:
    """Paths and globs. * is any text, dots included; ? is any one character."""

    def __init__(self, patterns: Iterable[str]) -> None:
        patterns = list(patterns)
        self.literals = frozenset(path for path in patterns if not is_pattern(path))
        self.globs = [path for path in patterns if is_pattern(path)]
        self._expression = re.compile("|".join(map(_expression, self.globs)) or "(?!)")

    def __contains__(self, path: str) -> bool:
        return path in self.literals or self._expression.match(path) is not None


def _expression(glob: str) -> str:
    # Brackets stand for themselves, because column names hold units: "flow [l/s]".
    return translate(glob.replace("[", "[[]"))


class Wanted:
    """The paths to take from documents. Those in `as_text` are not read as plain numbers."""

    def __init__(self, as_numbers: Iterable[str], as_text: Iterable[str]) -> None:
        self.as_text = frozenset(as_text)
        self.paths = self.as_text.union(as_numbers)
        self.parents = {
            path[: dot.start()] for path in self.paths for dot in re.finditer(r"\.", path)
        }


def leaves(node: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every plain value in one document, with its path."""
    for key, value in _children(node).items():
        value = _plain(value)
        if isinstance(value, dict | list):
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def columns_of(documents: list[Document], wanted: Wanted) -> dict[str, list[Any]]:
    """The wanted paths that occur in any of the documents, with None where one lacks them."""
    columns: dict[str, list[Any]] = {}
    for path, column in _walk(documents, "", wanted):
        if path in columns:
            column = [b if a is None else a for a, b in zip(columns[path], column, strict=True)]
        columns[path] = column
    return columns


def _walk(nodes: list[Document], prefix: str, wanted: Wanted) -> Iterator[tuple[str, list[Any]]]:
    # Sorted, so that of two spellings of one path the same one always wins.
    for key in sorted(set().union(*nodes)):
        path = prefix + key
        is_wanted, is_parent = path in wanted.paths, path in wanted.parents
        if not (is_wanted or is_parent):
            continue
        column = list(map(dict.get, nodes, repeat(key)))
        kinds = set(map(type, column))
        if dict in kinds and any(type(item) is dict and "scale" in item for item in column):
            column = list(map(_plain, column))
            kinds = set(map(type, column))
        is_nested = dict in kinds or list in kinds
        if is_wanted and is_nested and is_parent:
            yield path, [None if isinstance(item, dict | list) else item for item in column]
        elif is_wanted:
            yield path, column
        if is_parent and is_nested:
            children: Any = column if kinds == {dict} else list(map(_children, column))
            yield from _walk(children, f"{path}.", wanted)


def _children(node: Any) -> Document:
    if isinstance(node, list):
        return {str(index): item for index, item in enumerate(node)}
    return node if isinstance(node, dict) else {}


def _plain(value: Any) -> Any:
    if type(value) is dict and value.keys() == DECIMAL_KEYS and type(value["scale"]) is int:
        decoded = scaled_decimal(value["value"], value["scale"])
        return value if decoded is value["value"] else decoded
    return value


def is_deeper(node: Any, limit: int) -> bool:
    """Whether objects and arrays nest more than `limit` deep."""
    level = [node]
    for _ in range(limit + 1):
        level = [item for item in level if type(item) is dict or type(item) is list]
        if not level:
            return False
        level = [item for n in level for item in (n.values() if type(n) is dict else n)]
    return True
