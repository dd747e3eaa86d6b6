"""Fills in what the settings leave open for a file: its time, its entity and its features."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np
import pyarrow as pa

from worker.backtest.files.columns import Column, Kind
from worker.backtest.types import NOT_SELECTED, Stream
from worker.errors import UserError
from worker.ingest.paths import is_pattern
from worker.ingest.settings import KEY, InputSettings

COUNTS_ROWS = "counts the rows"
HOLDS_TEXT = "holds text"

# In order of preference.
_TIME_NAMES = ("timestamp", "datetime", "date_time", "time", "ts", "date", "epoch")
_TIME_WORDS = {*_TIME_NAMES, "t", "at", "unix", "unixtime"}
_ENTITY_NAME = re.compile(
    r"(entity|host|device|asset|machine|server|instance|node|sensor|pump)_?(?P<id>id)?(name)?"
)
_INDEX_NAME = re.compile(
    r"column1|unnamed_0|index|index_level_0|idx|id|row|row_?(id|number)|seq|sequence|no|"
)
_LABEL_NAME = re.compile(r"(is_?)?(label|anomaly|outlier|fault|changepoint)s?", re.IGNORECASE)
_YEAR_2001 = 1e9  # In seconds; larger in any finer unit.


def assign_roles(stream: Stream, columns: Sequence[Column], label: str | None) -> Stream:
    given = stream.settings.input
    used = _uses(given, label)
    free = [c for c in columns if c.name not in used and c.name not in given.features]
    time = given.time or _find_time(free)
    entity = None if given.entity == KEY else given.entity
    if given.entity == KEY or "entity" not in given.model_fields_set:
        free = [column for column in free if column.name not in (time, *given.exclude)]
        entity = _find_entity(free, next((c for c in columns if c.name == time), None))
        stream.notes.extend(_entity_notes(entity, free))
    if time and not given.pivot:
        stream.notes.extend(_pivot_notes(free, [c for c in columns if c.name in (time, entity)]))
    used = _uses(given.model_copy(update={"time": time, "entity": entity}), label)
    reasons = {column.name: used.get(column.name) or _unfit(column) for column in columns}
    features = given.features or (["*"] if given.pivot else _fit_ones(reasons))
    if not given.features:
        stream.notes.extend(_label_notes([n for n in features if n not in given.exclude]))
    stream.columns.update({name: reason or NOT_SELECTED for name, reason in reasons.items()})
    return stream.with_input(time=time, entity=entity, features=features)


def require_columns(given: InputSettings, label: str | None, names: Sequence[str]) -> None:
    wanted = _uses(given, label)
    if given.pivot is None or given.pivot.name is None:
        wanted |= dict.fromkeys(given.features, "one of input.features")
        wanted |= dict.fromkeys(given.counters, "one of input.counters")
    for name in sorted(wanted.keys() - {*names, KEY}):
        if is_pattern(name):
            continue
        lowered = {column.lower(): column for column in names}
        close = [lowered[match] for match in get_close_matches(name.lower(), lowered, n=1)]
        hint = f"did you mean {close[0]}?" if close else f"it has {', '.join(names[:20])}"
        raise UserError(f"has no column {name} ({wanted[name]}); {hint}")


def _uses(given: InputSettings, label: str | None) -> dict[str, str]:
    uses: dict[str | None, str] = {
        path: "a filter in input.where" for path in given.where if path not in given.features
    }
    if given.pivot:
        uses |= dict.fromkeys([given.pivot.name, *given.pivot.labels], "the pivot's names")
        uses |= dict.fromkeys(given.pivot.value, "the pivot's values")
    uses |= {given.time: "the time", given.entity: "the entity", label: "the labels"}
    return {name: use for name, use in uses.items() if name is not None}


def _words(column: Column) -> list[str]:
    """Of the last part of its name: tags.hostName gives host, name."""
    name = column.name.removesuffix(".name").rpartition(".")[2]
    return re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower())


def _find_time(columns: Sequence[Column]) -> str | None:
    def preference(column: Column) -> tuple[bool, int]:
        name = "_".join(_words(column))
        return column.kind != Kind.DATES, (*_TIME_NAMES, name).index(name)

    times = [column for column in columns if column.kind == Kind.DATES or _is_epoch(column)]
    return min(times, key=preference).name if times else None


def _is_epoch(column: Column) -> bool:
    """A name alone is not enough for response_time or t, which may be measurements."""
    words = _words(column)
    if column.kind != Kind.NUMBERS or not _TIME_WORDS & set(words) or not len(column.numbers):
        return False
    if "_".join(words) in _TIME_NAMES:
        return True
    rises = np.mean(np.append(np.diff(column.numbers), 0) >= 0) > 0.9
    rises &= column.numbers[-1] > column.numbers[0]
    return bool(rises and (words[0] in _TIME_WORDS or np.median(column.numbers) > _YEAR_2001))


def _find_entity(columns: Sequence[Column], time: Column | None) -> str | None:
    """A column that is named like one, or whose values tell apart rows of the same time."""
    named = [column for column in columns if _named_like_entity(column)]
    texts = [column for column in columns if column.kind == Kind.TEXT]
    telling = [c for c in (*named, *texts) if time and _tells_apart(c, [time])]
    candidates = telling or sorted(named, key=lambda column: _distinct(column) < 2)
    return candidates[0].name if candidates else None


def _named_like_entity(column: Column) -> bool:
    match = _ENTITY_NAME.fullmatch("_".join(_words(column)).replace("_name", "name"))
    if match and match["id"] and column.kind == Kind.NUMBERS:
        return bool(np.all(column.numbers % 1 == 0))
    return match is not None and column.kind == Kind.TEXT


def _tells_apart(column: Column, keys: Sequence[Column]) -> bool:
    """Whether many rows agree in the keys, and hardly any in this column too."""
    rows = len(column.sample)
    if not keys or not 1 < _distinct(column) <= rows / 2:
        return False
    return _distinct(*keys) <= 0.6 * rows and _distinct(column, *keys) > 0.9 * rows


def _distinct(*columns: Column) -> int:
    table = pa.table({column.name: column.sample for column in columns})
    return len(table.group_by(table.column_names, use_threads=False).aggregate([]))


def _pivot_notes(columns: Sequence[Column], keys: Sequence[Column]) -> list[str]:
    return [
        f"Rows of one entity and time differ in {column.name}, and share one model. "
        "To join them, set input.pivot; to keep one kind, set input.where."
        for column in columns
        if column.kind == Kind.TEXT and _tells_apart(column, keys)
    ][:1]


def _entity_notes(entity: str | None, columns: Sequence[Column]) -> list[str]:
    if entity is not None:
        return [f"Each {entity} has a model of its own. For one model: --set input.entity=null"]
    return [
        f"Rows with different {column.name} share one model. "
        f"For a model each: --set input.entity={column.name}"
        for column in columns
        if column.kind == Kind.TEXT and 1 < _distinct(column) <= len(column.sample) / 2
    ][:3]


def _label_notes(features: list[str]) -> list[str]:
    return [
        f"{name} is a feature. If it holds labels, give it to --labels or list it in input.exclude."
        for name in features
        if _LABEL_NAME.fullmatch(name)
    ]


def _unfit(column: Column) -> str | None:
    """Why a column is no feature unless the settings name it. An empty one may fill later."""
    if column.kind in (Kind.TEXT, Kind.DATES):
        return HOLDS_TEXT if column.kind == Kind.TEXT else "holds dates"
    if column.kind == Kind.NUMBERS and _INDEX_NAME.fullmatch("_".join(_words(column))):
        steps = np.diff(column.numbers)
        if len(steps) > 1 and np.median(steps) == 1 and np.all(steps % 1 == 0):
            return COUNTS_ROWS
    return None


def _fit_ones(reasons: dict[str, str | None]) -> list[str]:
    if features := [name for name, reason in reasons.items() if reason is None]:
        return features
    found = "; ".join(f"{name}: {reason}" for name, reason in list(reasons.items())[:10])
    raise UserError(f"has no numeric column to use as a feature ({found})")
