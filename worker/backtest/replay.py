"""One stream's way through the worker's own pipeline."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Protocol

import numpy as np
import pyarrow as pa

from worker.backtest.numbering import Numbering
from worker.backtest.sweep import Sweep
from worker.backtest.types import NONE, NOT_SELECTED, Episode, Judged, Lines, Result, Stream, Table
from worker.detect.verdicts import RowStatus
from worker.errors import UserError
from worker.ingest.types import Ingested, Integers, Records, Rows
from worker.pipeline import Pipeline, Scored

FitOn = int | Literal["all"] | None

REJECTIONS_SHOWN = 5
OUTCOMES = {
    RowStatus.SCORED: "scored",
    RowStatus.WARMING: "warming up",
    RowStatus.UNSCORABLE: "with too few values",
    RowStatus.OVERFLOW: "past the cap on entities",
}


class Observer(Protocol):
    def observe(self, result: Result, lines: Lines, batch: Judged | None) -> None:
        """Take a stream's next lines. There is no batch when none of them has a row."""


@dataclass(frozen=True)
class Job:
    """What all streams of a backtest share."""

    label: str | None
    fit_on: FitOn
    for_report: bool
    observers: Sequence[Observer]


class Replay:
    def __init__(self, stream: Stream, job: Job) -> None:
        settings = stream.settings
        self.result = Result(stream)
        self.pipeline = Pipeline(settings, settings.input.topic, stream.partition, label=job.label)
        self.pipeline.builder.partitions = stream.partitions or 1
        self._job = job
        self._numbering = Numbering(stream)
        self._awaits_fit = job.fit_on is not None
        self._held: list[tuple[Rows, Lines]] = []
        self._entity_numbers: dict[str, int] = {}
        self._open_episodes = np.empty(0, np.int64)  # By entity number.

    def feed(self, batch: Records | Table) -> None:
        builder = self.pipeline.builder
        if isinstance(batch, Records):
            self._numbering.expect(batch.offsets)
            self._take(builder.from_records(batch))
            return
        unreadable = np.fromiter(batch.unreadable, np.int64)
        self._numbering.expect(np.sort(np.append(batch.offsets, unreadable), kind="stable"))
        self._take(builder.from_columns(batch.columns, batch.offsets), batch.unreadable)

    def finish(self) -> Result:
        rest = self.pipeline.builder.finish()
        self._take(rest)
        if self.pipeline.builder.features is None:
            self._score(*self._numbering.settle(rest.rows))
        elif self._awaits_fit:
            self._fit()
        for name, reason in self.pipeline.builder.left_out.items():
            if self.result.stream.columns.get(name, NOT_SELECTED) == NOT_SELECTED:
                self.result.stream.columns[name] = reason
        return self.result

    @cached_property
    def _sweep(self) -> Sweep:
        features = self.pipeline.builder.features or ()
        return Sweep(self.pipeline.settings, features, self.result.incidents_by_sensitivity)

    def _take(self, ingested: Ingested, unreadable: dict[int, str] | None = None) -> None:
        self._count_input(ingested, unreadable or {})
        if self.pipeline.builder.features is None:
            return  # The builder holds its records back until it has chosen features.
        rows, lines = self._numbering.settle(ingested.rows)
        if not self._awaits_fit:
            self._score(rows, lines)
            return
        self._held.append((rows, lines))
        if isinstance(self._job.fit_on, int) and self._lines_held() >= self._job.fit_on:
            self._fit()

    def _lines_held(self) -> int:
        return sum(len(lines.numbers) for _, lines in self._held)

    def _fit(self) -> None:
        wanted = self._job.fit_on if isinstance(self._job.fit_on, int) else self._lines_held()
        if wanted > self._lines_held():
            raise UserError(f"--fit-on {wanted} is more than its {self._lines_held()} rows")
        positions = np.concatenate([lines.rows for _, lines in self._held])[:wanted]
        if count := int((positions != NONE).sum()):
            first = _first_rows([rows for rows, _ in self._held if len(rows)], count)
            self.pipeline.fit(first)
            if self._job.for_report:
                self._sweep.fit(first)
        elif any(len(rows) for rows, _ in self._held):
            raise UserError(f"--fit-on {wanted}: none of those rows could be used")
        self._awaits_fit = False
        while self._held:
            self._score(*self._held.pop(0))

    def _score(self, rows: Rows, lines: Lines) -> None:
        batch = None
        if len(rows):
            scored = self.pipeline.score(rows, detail=self._job.for_report)
            if self.result.stream.settings.input.entity is None:
                entities = self._number_entities(rows.entities[:1]).repeat(len(rows))
            else:
                entities = self._number_entities(rows.entities)
            batch = Judged(scored, entities, self._follow_incidents(scored, entities))
            self._count_verdicts(scored)
            if self._job.for_report:
                self._sweep.process(batch)
                self.result.detector = self.pipeline.detector
        for observer in self._job.observers:
            observer.observe(self.result, lines, batch)

    def _number_entities(self, entities: Sequence[str]) -> Integers:
        encoded = pa.array(entities, pa.string()).dictionary_encode()
        names, numbers = encoded.dictionary.to_pylist(), self._entity_numbers
        for name in names:
            if name not in numbers:
                numbers[name] = len(numbers)
                self.result.entities.append(name)
        unseen = len(numbers) - len(self._open_episodes)
        self._open_episodes = np.append(self._open_episodes, np.full(unseen, NONE))
        return np.array([numbers[name] for name in names]).take(np.asarray(encoded.indices))

    def _follow_incidents(self, scored: Scored, entities: Integers) -> Integers:
        """The incident that is open at each row."""
        episodes, open_now = self.result.episodes, self._open_episodes
        at_row = np.empty(len(entities), np.int64)
        done = 0
        for change, message in zip(scored.verdicts.transitions, scored.incidents, strict=True):
            row = max(change.row, done)
            at_row[done:row] = open_now[entities[done:row]]
            done = row
            entity = self._entity_numbers[change.entity]
            if change.reason is None:
                open_now[entity] = len(episodes)
                episodes.append(Episode(message, message.source.offset))
            else:
                episode = episodes[open_now[entity]]
                episode.message, episode.closing_row = message, message.source.offset
                open_now[entity] = NONE
        at_row[done:] = open_now[entities[done:]]
        return at_row

    def _count_input(self, ingested: Ingested, unreadable: dict[int, str]) -> None:
        result = self.result
        reasons = unreadable | {bad.offset: bad.reason for bad in ingested.rejections}
        result.outcomes.update({f"skipped ({why})": n for why, n in ingested.skipped.items()})
        result.outcomes["dropped as too incomplete"] += ingested.fragments
        result.outcomes["rejected"] += len(reasons)
        room = REJECTIONS_SHOWN - len(result.first_rejections)
        result.first_rejections += [f"row {at}: {reasons[at]}" for at in sorted(reasons)[:room]]
        result.stream.notes.extend(ingested.notices)

    def _count_verdicts(self, scored: Scored) -> None:
        result = self.result
        result.features = self.pipeline.builder.features or ()
        result.rows += len(scored.rows)
        result.alerts += len(scored.verdicts.alert_rows)
        counts = np.bincount(scored.verdicts.status).tolist()
        result.outcomes.update({OUTCOMES[RowStatus(status)]: n for status, n in enumerate(counts)})
        if scored.rows.labels is not None:
            result.unlabelled += int(np.isnan(scored.rows.labels).sum())
        absent = np.isnan(scored.rows.values)
        if absent.any():
            result.missing.update(dict(zip(result.features, absent.sum(0).tolist(), strict=True)))


def _first_rows(batches: list[Rows], count: int) -> Rows:
    return Rows(
        np.concatenate([rows.values for rows in batches])[:count],
        [entity for rows in batches for entity in rows.entities][:count],
        np.concatenate([rows.times for rows in batches])[:count],
        np.concatenate([rows.offsets for rows in batches])[:count],
        np.concatenate([rows.parts for rows in batches])[:count],
    )
