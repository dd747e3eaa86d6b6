"""Suggested settings as a file that `run` takes as it is. It never holds a secret."""

import argparse
import re
from collections.abc import Mapping
from typing import Any

import yaml

from worker.config import Settings
from worker.config.load import written_settings
from worker.telemetry.logs import printable

_HARMLESS_OPTION = re.compile(r"(protocol|mechanisms?|location|file|client.id|rack|type)$")
_MOST_COMMENTS = 30


def config_file(
    options: argparse.Namespace, settings: Settings, left_out: Mapping[str, str]
) -> str:
    # As written, so that ${NAME} stays a reference.
    written = written_settings(options.config, options.overrides)
    needed: list[str] = []
    tree = {"kafka": {"bootstrap_servers": settings.kafka.bootstrap_servers}} | written
    tree = _without_secrets(tree, (), needed)
    tree["input"] = {"topic": settings.input.topic} | _escaped(
        settings.input.model_dump(exclude_unset=True)
    )
    comments = [f"Set {name} in the environment." for name in needed]
    comments += [f"Not used: {name[:100]} ({why})" for name, why in sorted(left_out.items())]
    if more := comments[_MOST_COMMENTS:]:
        comments[_MOST_COMMENTS:] = [f"And {len(more)} more."]
    body: str = yaml.safe_dump(tree, sort_keys=False)
    notes = (
        printable(comment).encode("ascii", "backslashreplace").decode() for comment in comments
    )
    return body + "".join(f"# {note}\n" for note in notes)


def _without_secrets(node: Any, place: tuple[str, ...], needed: list[str]) -> Any:
    if isinstance(node, dict) and "options" not in place[:-1]:
        return {key: _without_secrets(x, (*place, str(key)), needed) for key, x in node.items()}
    if not _is_secret(place, node) or re.fullmatch(r"\$\{(file:[^}]*|\w+)\}", str(node)):
        return node
    needed.append(re.sub(r"\W", "_", "_".join(place)).upper())
    return f"${{{needed[-1]}}}"


def _is_secret(place: tuple[str, ...], value: Any) -> bool:
    if value is None or place[0] not in ("kafka", "schema_registry"):
        return False
    if re.search("password|secret|token", place[-1]):
        return True
    if "options" in place:
        return not (isinstance(value, int | float) or _HARMLESS_OPTION.search(place[-1]))
    return "@" in str(value) and place[-1] == "url"


def _escaped(node: Any) -> Any:
    """Names from the topic must not be read as references to the environment."""
    if isinstance(node, dict):
        return {key: _escaped(value) for key, value in node.items()}
    if isinstance(node, list):
        return list(map(_escaped, node))
    return node.replace("${", "$${") if isinstance(node, str) else node
