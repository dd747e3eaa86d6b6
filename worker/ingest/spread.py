"""Notices an entity whose records are spread over partitions, where no model sees them all."""

from collections.abc import Iterable

from worker.ingest.types import Ingested, Records
from worker.ingest.values import quoted

_THOROUGH_LINES = 20_000  # Of each partition. After these, a sample of each batch.
_SAMPLE = 16
_MOST_ENTITIES = 50_000
_HEALED_AFTER = 200  # Sightings in a row on one partition.
_REMEDY = (
    "Key the topic by entity (Telegraf: routing_tag; Vector: key_field; Metricbeat: key; "
    "Debezium: message.key.columns), or use a topic with one partition"
)


class SpreadWatch:
    def __init__(self) -> None:
        self._homes: dict[str, tuple[int, int]] = {}  # Each entity's partition and key's hash.
        self._spread: dict[str, int] = {}  # With sightings since it last moved.
        self._lines_seen: dict[int, int] = {}
        self._has_warned = self._has_proved = False

    @property
    def spread_entities(self) -> int:
        """Those seen on several of this worker's partitions."""
        return len(self._spread)

    def observe(self, partition: int, records: Records, ingested: Ingested) -> str | None:
        """Once when keys make it likely, which one partition can show, and once when it is sure."""
        senders = ingested.senders
        if senders is None or not len(senders.positions):
            return None
        seen = self._lines_seen.get(partition, 0)
        self._lines_seen[partition] = seen + len(senders.positions)
        count = max(_SAMPLE, _THOROUGH_LINES - seen)
        keys = map(records.keys.__getitem__, senders.positions[-count:].tolist())
        pairs = dict.fromkeys(zip(senders.entities[-count:], keys, strict=True))
        moved, doubt = self._visit(partition, pairs)
        if moved and not self._has_proved:
            self._has_warned = self._has_proved = True
            return f"{moved}, so each of its models sees only part of it. {_REMEDY}"
        has_others = senders.many_partitions or len(self._lines_seen) > 1
        if doubt and has_others and not self._has_warned:
            self._has_warned = True
            return f"{doubt}, so an entity may be spread over partitions. {_REMEDY}"
        return None

    def forget(self, partition: int) -> None:
        self._lines_seen.pop(partition, None)
        self._homes = {name: home for name, home in self._homes.items() if home[0] != partition}
        self._spread = {name: n for name, n in self._spread.items() if name in self._homes}

    def _visit(
        self, partition: int, pairs: Iterable[tuple[str, bytes | None]]
    ) -> tuple[str | None, str | None]:
        if len(self._homes) > _MOST_ENTITIES:
            self._homes = {name: self._homes[name] for name in self._spread}
        moved = doubt = None
        for entity, key in pairs:
            here = partition, hash(key)
            home = self._homes.get(entity, here)
            self._homes[entity] = here
            if home[0] != partition:
                moved = moved or f"{quoted(entity)} is on partitions {home[0]} and {partition}"
                if len(self._spread) < _MOST_ENTITIES // 2:
                    self._spread[entity] = 0
            elif entity in self._spread:
                self._spread[entity] += 1
                if self._spread[entity] >= _HEALED_AFTER:
                    del self._spread[entity]
            if key is None:
                doubt = "the records have no key"
            elif home != here:
                doubt = doubt or f"the records of {quoted(entity)} have different keys"
        return moved, doubt
