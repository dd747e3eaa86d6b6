"""Holds records back until the features that patterns select are known."""

from itertools import groupby, islice

from worker.ingest.discovery import Survey
from worker.ingest.fates import Fate
from worker.ingest.paths import leaves
from worker.ingest.samples import Lines
from worker.ingest.saved import HeldRecord, held_record
from worker.ingest.selection import Selection
from worker.ingest.settings import LimitSettings
from worker.ingest.types import Document


class Holding:
    def __init__(self, selection: Selection, limits: LimitSettings) -> None:
        self.survey = Survey(selection, limits)
        self.records: list[HeldRecord] = []
        self._limits = limits
        self._size = 0

    @property
    def is_full(self) -> bool:
        return self._size >= self._limits.discovery_bytes

    @property
    def is_over(self) -> bool:
        return self.survey.is_settled or self.is_full

    def take(self, lines: Lines, documents: list[Document]) -> int:
        """Surveys records until the features are known, and says how many that took.

        Records that can give no row, whatever the features, are not held: their fate is known.
        """
        fates, owners = lines.fates, lines.table.owners.tolist()
        for position, group in groupby(range(len(owners)), owners.__getitem__):
            useful = [self._survey(lines, n, documents[n]) for n in group if lines.usable[n]]
            if any(useful):
                fates.mark(position, Fate.UNDECIDED)
                self.records.append(held_record(fates.records, position))
                self._size += self.records[-1].size
                if self.is_over:
                    fates.mark(slice(position + 1, None), Fate.UNDECIDED)
                    return int(position) + 1
            elif useful:
                fates.mark(position, Fate.NO_FEATURES)
        return len(fates.records)

    def _survey(self, lines: Lines, line: int, document: Document) -> bool:
        most = self._limits.features
        fields = dict(islice(leaves(document), 10 * most + 1000))
        candidates = self.survey.candidates(fields)
        if len(candidates) > most:
            reason = f"over {most} of its fields match input.features (limits.features)"
            lines.reject(line, "too_many_features", reason)
            return False
        return self.survey.add(lines.entities[line], int(lines.times[line]), candidates)
