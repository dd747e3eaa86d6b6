"""Notices likely mistakes as records go by. Nothing here changes a row."""

import math
from collections.abc import Collection, Iterable, Mapping
from itertools import islice
from typing import Any

import numpy as np

from worker.ingest.assembly import Assembly
from worker.ingest.decode import Decoder
from worker.ingest.discovery import EMPTY, QUIET_DOCUMENTS, QUIET_TURNS
from worker.ingest.fates import Fates
from worker.ingest.names import NameSearch, absent, closest
from worker.ingest.paths import Patterns, leaves
from worker.ingest.samples import Lines
from worker.ingest.selection import Selection
from worker.ingest.settings import KEY
from worker.ingest.types import Document, Ingested
from worker.ingest.values import as_list, is_encoded_decimal, number, numbers, quoted, why_no_number

_MOST_OF_A_KIND = 20
_SAMPLE = 200
_MOST_FIELDS = 20_000

NOTICES = {
    "held": "records are held back until it is clear which fields input.features matches, which "
    f"takes at least {QUIET_DOCUMENTS} records and, in a pivot, {QUIET_TURNS} intervals. "
    "To start at once, list the features by name",
    "full": "the features were fixed before they had settled (limits.discovery_bytes), so some "
    "may be missing; is input.entity unique to each record?",
    "newcomer": "{} holds numbers but is not used, as the features are already fixed. To use it, "
    "add it to input.features; the models then start afresh",
    "where": "input.where has matched none of the first records; one has {}",
    "time": "input.time: {} is no RFC 3339 or epoch time; such rows take their record's timestamp",
    "fragments": "the pivot has dropped an interval that lacked too many of its features. Is "
    "input.pivot.interval_seconds shorter than the time between samples?",
    "spread": "the pivot has dropped an interval whose other values may be on other partitions. "
    "Key the topic by entity (Telegraf: routing_tag; Vector: key_field), or use one partition",
    "repeated": "the pivot has left out a value of {}: only the first in an interval is used, and "
    "only while its row is open. If several series share that name, add input.pivot.labels or "
    "input.where",
    "evicted": "more entities than limits.tracked_entities: the counters and partial rows of the "
    "least active are forgotten",
    "row id": "input.entity is @key, but Debezium keys by primary key, which in a table of "
    "readings is the row's id. If so, name the column that identifies the source",
    "snapshot": "the old rows of a Debezium snapshot are skipped (input.snapshots)",
}


class Lookout:
    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self._settings = selection.settings
        self._search = NameSearch(selection)
        self._given: dict[str, set[str]] = {}
        self._waiting: list[str] = []
        self._features: tuple[str, ...] = ()
        self._known: set[str] = set()
        self._filtered: float = 0  # Lines before the first that `where` lets through; then NaN.

    def take(self) -> list[str]:
        waiting, self._waiting = self._waiting, []
        return waiting

    def see_features(self, features: Collection[str], left_out: Mapping[str, str]) -> None:
        self._features, self._known = tuple(features), set(features)
        for pattern in self._settings.counters:
            if not any(map(Patterns([pattern]).__contains__, features)):
                message = f"input.counters: {quoted(pattern)} is not among the features"
                self._add("counter", message + closest(pattern, features), pattern)
        if over := [why for why in left_out.values() if "limits.features" in why]:
            self._add("limit", f"{len(over)} fields are not used, as {over[0]}")

    def see_full_hold(self) -> None:
        self._say("full")

    def see_lines(self, lines: Lines, decoder: Decoder | None) -> None:
        """Before their values are read. Lines with no decoder are a file's columns."""
        if lines.untimed and lines.untimed[0] is not None:
            self._say("time", quoted(lines.untimed[0]))
        matching = np.flatnonzero(lines.matching)
        if len(matching):
            self._filtered = math.nan
        elif self._filtered < _SAMPLE and len(lines.table):
            self._filtered += len(lines.table)
            self._see_filtered(next(iter(_fields(lines, [0], decoder))))
        if not self._search.is_over:
            most = _MOST_FIELDS if self._settings.pivot else _SAMPLE
            self._search.look(_fields(lines, matching[:most].tolist(), decoder))

    def _see_filtered(self, fields: Mapping[str, Any]) -> None:
        for path in self._settings.where:
            if path not in fields:
                self._add("where path", absent("input.where", path, fields), path)
        if self._filtered >= _SAMPLE:
            self._say("where", quoted({path: fields.get(path) for path in self._settings.where}))

    def see_unfamiliar(self, lines: Lines, documents: list[Document]) -> None:
        """Looks for late fields in a few of the documents, which are those of the last lines."""
        if self._selection.is_open and documents:
            chosen = np.flatnonzero(lines.matching)
            for line in {*chosen[:1].tolist(), *chosen[-1:].tolist()}:
                fields = dict(islice(leaves(documents[line]), _MOST_FIELDS))
                self._see_values(self._selection.measurements(fields))

    def see_metric_names(self, lines: Lines) -> None:
        if self._selection.is_open:
            self._see_values((name, 0) for name in sorted(lines.other_names - self._known))

    def see_empty_columns(self, lines: Lines, left_out: Mapping[str, str]) -> None:
        for name in left_out.keys() & lines.table.columns.keys():
            if (
                left_out[name] == EMPTY
                and not np.isnan(numbers(lines.table.columns[name])[0]).all()
            ):
                self._see_values([(name, 0)])

    def _see_values(self, values: Iterable[tuple[str, Any]]) -> None:
        for name, value in values:
            if name in self._known or not self._selection.is_feature(name):
                continue
            if (reading := number(value)) is not None and not math.isnan(reading):
                if self._features:
                    self._add("newcomer", NOTICES["newcomer"].format(quoted(name)), name)
            elif is_encoded_decimal(value) and value.endswith("="):
                self._add("decimal", why_no_number(name, value), name)

    def see_result(self, result: Ingested, assembly: Assembly, decoder: Decoder) -> None:
        self.report_names(has_come_round=bool(len(result.rows) or result.fragments))
        if result.fragments:
            self._say("spread" if assembly.has_unkeyed_fragments else "fragments")
        if assembly.repeated is not None:
            self._say("repeated", quoted(self._features[assembly.repeated]))
        if assembly.has_evicted:
            self._say("evicted")
        if decoder.envelopes.saw_change_events and self._settings.entity == KEY:
            self._say("row id")
        if "snapshot" in result.skipped:
            self._say("snapshot")

    def see_held_records(self) -> None:
        if self._settings.features:
            self._say("held")

    def report_names(self, has_come_round: bool) -> None:
        if self._search.is_over:
            return
        for message in self._search.missing(has_come_round):
            self._add("name", message, message)
            if len(self._given["name"]) >= _MOST_OF_A_KIND:
                self._search.give_up()
                return

    def _say(self, kind: str, *details: str) -> None:
        self._add(kind, NOTICES[kind].format(*details))

    def _add(self, kind: str, message: str, subject: str = "") -> None:
        given = self._given.setdefault(kind, set())
        if subject not in given and len(given) < _MOST_OF_A_KIND:
            given.add(subject)
            self._waiting.append(message)


def _fields(lines: Lines, chosen: list[int], decoder: Decoder | None) -> Iterable[dict[str, Any]]:
    """All the fields of some lines, not just the wanted ones."""
    if decoder is None:
        for line in chosen:
            yield {n: as_list(c[line : line + 1])[0] for n, c in lines.table.columns.items()}
        return
    scratch = Fates(lines.fates.records)
    for position in np.unique(lines.table.owners[chosen]).tolist():
        for document in decoder.documents(scratch, [position]).items:
            yield dict(islice(leaves(document), _MOST_FIELDS))
