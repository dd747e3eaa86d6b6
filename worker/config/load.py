"""From YAML, overrides and the environment to settings, or to a message that says why not."""

import os
import re
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import ValidationError

from worker.config.schema import Settings
from worker.errors import UserError
from worker.section import Section

_REFERENCE = re.compile(r"\$\$\{|\$\{([^}]*)\}")


def written_settings(path: Path | None, overrides: Sequence[str] = ()) -> dict[str, Any]:
    """As the user wrote them: not validated, and with references such as ${NAME} left in."""
    tree = {} if path is None else _read(path)
    for override in overrides:
        _override(tree, override)
    return tree


def load_settings(path: Path | None, overrides: Sequence[str] = ()) -> Settings:
    tree = written_settings(path, overrides)
    try:
        return Settings.model_validate(_expand(tree))
    except ValidationError as error:
        problems = dict.fromkeys(_explain(dict(problem)) for problem in error.errors())
        raise UserError("bad settings:\n  " + "\n  ".join(problems)) from None
    except RecursionError:
        raise UserError("bad settings: a YAML alias refers to itself") from None


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, of which YAML would silently keep the last."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(None, None, f"{key.value} is set twice", key.start_mark)
            seen.add(str(key.value))
        return node


def _parse(text: str | bytes, origin: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        # PyYAML's own text quotes the line, which may hold a secret.
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = error.problem or ""
        if re.search("cannot start any token|alias|alphabetic|tag '|tag handle", problem):
            problem = (
                "unexpected character (put a value that starts with @, * or ! in quotes, "
                "and indent with spaces)"
            )
        elif "mapping values" in problem:
            problem += " (check the indentation, and that each colon has a plain space after it)"
        raise UserError(f"{origin}{line}: not valid YAML: {problem}") from None
    except (yaml.YAMLError, ValueError, RecursionError):
        raise UserError(f"{origin}: not valid YAML in UTF-8") from None


def _read(path: Path) -> dict[str, Any]:
    try:
        tree = _parse(path.read_bytes(), str(path)) or {}
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    if not isinstance(tree, dict):
        raise UserError(f"{path}: expected sections such as 'kafka:' and 'input:'")
    # A section whose keys are all commented out parses as null.
    return {name: {} if section is None else section for name, section in tree.items()}


def _override(tree: dict[str, Any], override: str) -> None:
    name, equals, text = override.partition("=")
    if not equals or "." not in name:
        raise UserError("--set takes section.key=VALUE, such as model.percentile=99.9")
    # The keys of a mapping, such as kafka.options or input.where, may hold dots themselves.
    *parents, key = name.strip().split(".", 2)
    for parent in parents:
        if not isinstance(tree.get(parent), dict):
            tree[parent] = {}
        tree = tree[parent]
    tree[key] = text if text == "@key" else _parse(text, f"--set {name}")


def _expand(node: Any) -> Any:
    if isinstance(node, dict):
        return {key: _expand(value) for key, value in node.items()}
    if isinstance(node, list):
        return [_expand(item) for item in node]
    return _REFERENCE.sub(_resolve, node) if isinstance(node, str) else node


def _resolve(match: re.Match[str]) -> str:
    reference = match[1]
    if reference is None:
        return "${"
    if reference.startswith("file:"):
        try:
            return Path(reference.removeprefix("file:")).read_text("utf-8").rstrip("\r\n")
        except (OSError, UnicodeError) as error:
            cause = error.strerror if isinstance(error, OSError) else "not UTF-8"
            raise UserError(f"cannot read ${{{reference}}}: {cause}") from None
    name, has_default, default = reference.partition(":-")
    if has_default:
        return os.environ.get(name) or default
    if name not in os.environ:
        raise UserError(f"the settings use ${{{name}}}, which is not set in the environment")
    return os.environ[name]


def _explain(problem: dict[str, Any]) -> str:
    place = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        return f"{place}: unknown setting{_suggestion(place)}"
    if problem["input"] is None:
        return f"{place}: needs a value; leave the line out to get the default"
    if problem["type"] == "model_type":
        return f"{place}: expected indented 'key: value' lines"
    message = str(problem["msg"]).removeprefix("Value error, ")
    return f"{place}: {message}" if place else message


def _suggestion(place: str) -> str:
    known = setting_names()
    parent, _, key = place.rpartition(".")
    misplaced = [name for name in known if name.rpartition(".")[2] == key]
    siblings = {
        name.rpartition(".")[2]: name for name in known if name.rpartition(".")[0] == parent
    }
    close = [siblings[match] for match in get_close_matches(key, siblings, n=1)]
    if found := misplaced or close:
        return f"; did you mean {found[0]}?"
    return f"; expected one of {', '.join(siblings)}"


def setting_names(section: type[Section] = Settings) -> list[str]:
    """The dotted name of every section and setting."""
    names = []
    for name, field in section.model_fields.items():
        names.append(name)
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, Section):
                names += [f"{name}.{inner}" for inner in setting_names(kind)]
    return names
