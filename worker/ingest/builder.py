"""The one way from records, or the columns of a table, to rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from xxhash import xxh3_64_hexdigest

from worker.errors import UserError
from worker.ingest import saved
from worker.ingest.assembly import Assembly
from worker.ingest.batches import as_json_records, blank_records, combined, no_rows
from worker.ingest.decode import Decoder
from worker.ingest.envelopes import Envelopes
from worker.ingest.fates import Fates
from worker.ingest.holding import Holding
from worker.ingest.lookout import Lookout
from worker.ingest.samples import Lines, SampleReader, in_record_order
from worker.ingest.selection import Selection
from worker.ingest.settings import KEY, InputSettings, LimitSettings, RegistrySettings
from worker.ingest.types import Column, Ingested, Integers, Records, Senders, Table

_SURVEY_STEP = 256
_NO_FEATURES = "none of input.features has a value; to skip such records, use input.where"


class RowBuilder:
    """Serves one partition or file.

    Rows and outcomes depend on the sequence of records alone: not on how it is cut into batches,
    nor on the clock, nor on a dump and load in between.
    """

    def __init__(
        self,
        settings: InputSettings,
        registry: RegistrySettings = RegistrySettings(),  # noqa: B008
        limits: LimitSettings = LimitSettings(),  # noqa: B008
        *,
        partition: int = 0,
        partitions: int = 1,
        label: str | None = None,
    ) -> None:
        self.features: tuple[str, ...] | None = None
        self.left_out: dict[str, str] = {}  # Fields that a pattern matched, and why to no avail.
        self.partitions = max(partitions, partition + 1)  # How many the topic has.
        self._meaning = saved.meaning(settings)
        self.fingerprint = xxh3_64_hexdigest(repr(self._meaning).encode())
        self._settings, self._registry, self._limits = settings, registry, limits
        self._selection = selection = Selection(settings, label)
        self._reader = SampleReader(selection, partition, limits.id_length)
        self._lookout = Lookout(selection)
        self._decoder = self._new_decoder(settings.format)
        self._holding = Holding(selection, limits)
        self._restored: list[saved.HeldRecord] = []
        self._is_tabular = False
        self._last_offset = -1
        if len(selection.listed) > limits.features:
            raise UserError(f"input.features names over {limits.features} (limits.features)")
        if not (selection.listed or selection.is_open):
            raise UserError("no feature is left of input.features after input.exclude and labels")
        self._use(selection.listed, is_final=not selection.is_open)

    @property
    def held(self) -> int:
        """How many records are waiting for the features to be known."""
        return len(self._holding.records) + len(self._restored)

    def from_records(self, records: Records) -> Ingested:
        """If this raises Unavailable, nothing has changed: offer the same records again."""
        read = self._discover if self.features is None else self._read_records
        if not self._restored:
            return self._conclude(read(records), records.offsets)
        fresh = [saved.held_record(records, position) for position in range(len(records))]
        result = read(saved.as_records(self._restored + fresh))
        self._restored = []
        return self._conclude(replace(result, senders=None), records.offsets)

    def from_columns(self, columns: Mapping[str, Column], offsets: Integers) -> Ingested:
        results = [self.from_records(blank_records(offsets[:0]))] if self._restored else []
        start = 0
        if self.features is None:
            self._expect_table(columns)
        while self.features is None and start < len(offsets):
            step = slice(start, start + _SURVEY_STEP)
            head = {name: column[step] for name, column in columns.items()}
            results.append(self._discover(as_json_records(head, offsets[step])))
            start = step.stop
        if start:
            columns = {name: column[start:] for name, column in columns.items()}
        fates = Fates(blank_records(offsets[start:]))
        table = Table(np.arange(len(fates.records)), columns)
        lines = self._reader.identify(table, fates, [None] * len(table))
        self._lookout.see_lines(lines, None)
        self._lookout.see_empty_columns(lines, self.left_out)
        results.append(self._assemble([lines], fates))
        return self._conclude(combined(results), offsets)

    def finish(self) -> Ingested:
        """At the end of a file or sample: whatever was held back."""
        none = np.empty(0, np.int64)
        results = [self.from_records(blank_records(none))]
        if self.features is None and self._holding.records:
            results.append(self._release())
        rows, fragments = self._assembly.finish(self._last_offset)
        results.append(Ingested(rows, 0, {}, [], [], fragments))
        self._lookout.report_names(has_come_round=True)
        return self._conclude(combined(results), none)

    def dump(self) -> bytes:
        is_known = self.features is not None
        state = saved.Saved(
            self._meaning,
            list(self._index) if is_known else None,
            self.left_out,
            self._restored + self._holding.records,
            self._is_tabular,
            self._last_offset,
            self._assembly.save() if is_known else None,
        )
        return saved.encode(state)

    def load(self, data: bytes) -> list[str]:
        """Continues from a dump, on a new builder. Says what changed settings made it drop."""
        state = saved.decode(data)
        self._restored, self._last_offset = state.held, state.last_offset
        if state.is_tabular:
            self._expect_table({})
        changed = [name for name, now in self._meaning.items() if state.meaning.get(name) != now]
        if changed:
            names = ", ".join(f"input.{name}" for name in changed)
            return [f"{names} changed: features, counters and partial rows start afresh"]
        if state.features is not None and state.assembly is not None:
            self.left_out = state.left_out
            self._use(state.features, is_final=True)
            self._assembly.restore(state.assembly)
        return []

    def _new_decoder(self, form: str) -> Decoder:
        envelopes = Envelopes(self._selection.paths, self._settings.snapshots)
        return Decoder(form, envelopes, self._registry, self._limits)

    def _expect_table(self, columns: Mapping[str, Column]) -> None:
        """While the features are unknown, a table's rows are held back as JSON records."""
        most = self._limits.features
        if not self._selection.name_paths and sum(map(self._selection.is_feature, columns)) > most:
            raise UserError(f"over {most} columns would be features (limits.features)")
        if not self._is_tabular:
            self._is_tabular, self._decoder = True, self._new_decoder("json")

    def _use(self, features: Sequence[str], *, is_final: bool) -> None:
        self._index = {name: index for index, name in enumerate(features)}
        self._wanted = self._selection.wanted(features)
        self._assembly = Assembly(self._selection, features, self._limits.tracked_entities)
        if is_final:
            self.features = tuple(features)
            self._lookout.see_features(features, self.left_out)

    def _discover(self, records: Records) -> Ingested:
        # All that can raise Unavailable comes before the first change.
        fates = Fates(records)
        documents = self._decoder.documents(fates, range(len(records)))
        table = documents.table(self._selection.wanted([]))
        lines = self._reader.identify(table, fates, self._key_names(records))
        self._lookout.see_lines(lines, self._decoder)
        self._lookout.see_unfamiliar(lines, documents.items)
        taken = self._holding.take(lines, documents.items)
        if self._settings.pivot is None:
            fates.reject_featureless(_NO_FEATURES)
        rows = no_rows(0, self._selection.label is not None)
        settled = fates.outcome(rows, senders=self._senders(lines))
        if not self._holding.is_over:
            return settled
        results = [
            settled,
            self._release(),
            self._read_records(records.between(taken, len(records))),
        ]
        return replace(combined(results), senders=settled.senders)

    def _release(self) -> Ingested:
        holding, self._holding = self._holding, Holding(self._selection, self._limits)
        features, self.left_out = holding.survey.conclude()
        if holding.is_full:
            self._lookout.see_full_hold()
        self._use(features, is_final=True)
        return self._read_records(saved.as_records(holding.records))

    def _key_names(self, records: Records) -> Sequence[str | None]:
        return self._decoder.key_names(records) if self._settings.entity == KEY else ()

    def _read_records(self, records: Records) -> Ingested:
        fates = Fates(records)
        tables, unfamiliar = self._decoder.tables(fates, self._wanted)
        key_names = self._key_names(records)
        all_lines = [self._reader.identify(table, fates, key_names) for table in tables]
        for lines in all_lines:
            self._lookout.see_lines(lines, self._decoder)
        if unfamiliar:
            self._lookout.see_unfamiliar(all_lines[-1], unfamiliar)
        return self._assemble(all_lines, fates)

    def _assemble(self, all_lines: list[Lines], fates: Fates) -> Ingested:
        if not all_lines:
            return fates.outcome(no_rows(len(self._index), self._selection.label is not None))
        samples = in_record_order([self._reader.read(lines, self._index) for lines in all_lines])
        for lines in all_lines:
            self._lookout.see_metric_names(lines)
        keys_matter = self.partitions > 1 and self._settings.entity is not None
        rows, fragments = self._assembly.rows(samples, fates, keys_matter)
        if self._settings.pivot is None:
            fates.reject_featureless(_NO_FEATURES)
        senders = Senders(samples.entities, samples.owners, self.partitions > 1)
        return fates.outcome(rows, fragments, senders if self._settings.entity else None)

    def _senders(self, lines: Lines) -> Senders | None:
        if self._settings.entity is None:
            return None
        usable = np.flatnonzero(lines.usable)
        entities = [lines.entities[line] for line in usable.tolist()]
        return Senders(entities, lines.table.owners[usable], self.partitions > 1)

    def _conclude(self, result: Ingested, offsets: Integers) -> Ingested:
        if len(offsets):
            self._last_offset = int(offsets[-1])
        self._lookout.see_result(result, self._assembly, self._decoder)
        if self.held:
            self._lookout.see_held_records()
        result.notices.extend(self._lookout.take())
        return result
