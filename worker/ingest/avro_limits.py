"""Avro schemas under which one short message could exhaust the worker. fastavro sets no limits."""

from typing import Any

from worker.ingest.fates import Unreadable
from worker.ingest.formats import too_deep

Named = dict[str, Any]  # Schemas by their full names.


def check_schema(schema: Any, named: Named, nesting: int) -> None:
    levels, level = [], [schema]
    while level := _distinct_types(level, named):
        levels.append(level)
        level = [part for node in level for part in _parts(node)]
        if level and len(levels) > nesting:  # A deep enough message would overflow the stack.
            raise too_deep(nesting)
    empty: set[int] = set()  # Ids of the types whose values take no bytes.
    for level in reversed(levels):
        for node in level:
            _check_repeats(node, named, empty)


def _check_repeats(node: dict[str, Any], named: Named, empty: set[int]) -> None:
    """Adds the type to `empty` if it belongs there. Its parts must have been checked."""
    parts = [_resolved(part, named) for part in _parts(node)]
    if node["type"] == "null":  # fastavro has refused any `fixed` of size 0.
        empty.add(id(node))
    elif node["type"] != "map" and all(part == "null" or id(part) in empty for part in parts):
        if "items" in node or any(part != "null" and "fields" in part for part in parts):
            raise Unreadable("unknown_schema", "its schema repeats values that take no bytes")
        if "fields" in node:
            empty.add(id(node))


def _distinct_types(level: list[Any], named: Named) -> list[dict[str, Any]]:
    branches = [b for node in level for b in (node if isinstance(node, list) else [node])]
    types = [_resolved(branch, named) for branch in branches]
    return list({id(node): node for node in types if isinstance(node, dict)}.values())


def _parts(node: dict[str, Any]) -> list[Any]:
    fields = [field["type"] for field in node.get("fields", [])]
    return fields + [node[key] for key in ("items", "values") if key in node]


def _resolved(node: Any, named: Named) -> Any:
    return named.get(node, node) if isinstance(node, str) else node
