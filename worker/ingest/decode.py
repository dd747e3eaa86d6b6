"""From a batch of records to documents, and to tables of the wanted fields."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from worker.ingest.envelopes import Envelopes, Item
from worker.ingest.fates import Fate, Fates, Unreadable
from worker.ingest.formats import FRAME_LENGTHS, JsonParser, parse_influx, unframed
from worker.ingest.paths import Wanted, columns_of
from worker.ingest.settings import LimitSettings, RegistrySettings
from worker.ingest.shape import Shape
from worker.ingest.types import Document, Records, Table
from worker.ingest.values import text

if TYPE_CHECKING:
    from worker.ingest.avro import AvroParser

_REMEMBERED_KEYS = 50_000
_LONGEST_REMEMBERED_KEY = 1024
_FIRST_LESSON = 16
_DOCUMENTS_AT_ONCE = 512  # More would not stay in the processor's cache.


@dataclass
class Documents:
    owners: list[int] = field(default_factory=list)
    items: list[Document] = field(default_factory=list)
    bare: list[Document] = field(default_factory=list)  # Those that are a whole message.

    def table(self, wanted: Wanted) -> Table:
        return Table(np.array(self.owners, np.int64), columns_of(self.items, wanted))


class Decoder:
    """Remembers only what saves time: no result depends on the records before."""

    def __init__(
        self, form: str, envelopes: Envelopes, registry: RegistrySettings, limits: LimitSettings
    ) -> None:
        self.envelopes = envelopes
        self._format = form
        self._largest = limits.message_bytes
        self._most_items = limits.batch_items
        self._json = JsonParser(limits.nesting)
        self._avro: AvroParser | None = None
        if form == "avro":
            from worker.ingest import avro  # Its imports take a third of a second.

            self._avro = avro.AvroParser(registry, limits.nesting)
        self._shapes: dict[Wanted, Shape] = {}
        self._key_names: dict[bytes | None, str | None] = {}

    def tables(self, fates: Fates, wanted: Wanted) -> tuple[list[Table], list[Document]]:
        """Every readable record is in one of the tables. Also gives the last one's documents.

        There are none if all the records had a familiar shape.
        """
        table, rest = self._familiar(fates, wanted)
        tables, last = [] if table is None else [table], []
        for start in range(0, len(rest), _DOCUMENTS_AT_ONCE):
            documents = self.documents(fates, rest[start : start + _DOCUMENTS_AT_ONCE])
            if documents.items:
                tables.append(documents.table(wanted))
                last = documents.items
            if documents.bare:
                self._shapes[wanted].learn(documents.bare)
        return tables, last

    def _familiar(self, fates: Fates, wanted: Wanted) -> tuple[Table | None, Sequence[int]]:
        """What the fast way can read, and the positions of the rest."""
        if self._format != "json":
            return None, range(len(fates.records))
        bodies = self._bodies(fates.records.values)
        if wanted not in self._shapes:
            self._shapes = {wanted: Shape(wanted, self._largest)}
            first = range(min(len(bodies), _FIRST_LESSON))
            self._shapes[wanted].learn(self.documents(fates, first).bare)
            bodies = [None] * len(first) + list(bodies[len(first) :])  # Still to be unfamiliar.
        return self._shapes[wanted].decode(bodies)

    def _bodies(self, values: Sequence[bytes | None]) -> Sequence[bytes | None]:
        if values and (values[0] or b"")[:1] in FRAME_LENGTHS:
            return [unframed(v) if v and len(v) <= self._largest else None for v in values]
        return values

    def documents(self, fates: Fates, positions: Iterable[int]) -> Documents:
        if self._avro:
            self._avro.start_batch()
        found = Documents()
        for position in positions:
            try:
                items = self._items(fates.records, position, found.bare)
            except Unreadable as problem:
                items = [problem]
            if len(items) > self._most_items:
                reason = f"over {self._most_items} items in one record (limits.batch_items)"
                items = [Unreadable("too_large", reason)]
            for item in items:
                if isinstance(item, dict):
                    found.owners.append(position)
                    found.items.append(item)
                elif isinstance(item, Fate):
                    fates.mark(position, item)
                else:
                    fates.reject(position, item.code, str(item))
        return found

    def _items(self, records: Records, position: int, bare: list[Document]) -> list[Item]:
        value = records.values[position]
        if value is None:
            return [Fate.TOMBSTONE]
        if len(value) > self._largest:
            reason = f"{len(value)} bytes, over the limit of {self._largest} (limits.message_bytes)"
            raise Unreadable("too_large", reason)
        if self._format == "influx":
            return parse_influx(value)
        if self._avro:
            header = dict(records.headers(position)).get("__value_schema_id")
            return self.envelopes.open(self._avro.parse(value, header))
        message = self._json.parse(value)
        items = self.envelopes.open(message)
        if type(message) is dict and items and items[0] is message:
            bare.append(message)
        return items

    def key_names(self, records: Records) -> list[str | None]:
        """Each record's key as the name of an entity."""
        known = self._key_names
        try:
            return list(map(known.__getitem__, records.keys))
        except KeyError:
            if len(known) > _REMEMBERED_KEYS:
                known.clear()
        names = []
        for position, key in enumerate(records.keys):
            name = known.get(key) or (self._key_name(key, records, position) if key else None)
            if len(key or b"") <= _LONGEST_REMEMBERED_KEY:
                known[key] = name
            names.append(name)
        return names

    def _key_name(self, key: bytes, records: Records, position: int) -> str | None:
        try:
            content = self._key_content(key, records, position)
        except Unreadable:
            content = None
        parts = list(map(text, content.values() if isinstance(content, dict) else [content]))
        if parts and None not in parts:
            return ",".join(filter(None, parts))
        name = key.decode(errors="replace")
        is_binary = "\ufffd" in name or "\x00" in name
        return key.hex() if is_binary else name

    def _key_content(self, key: bytes, records: Records, position: int) -> Any:
        if self._avro:
            header = dict(records.headers(position)).get("__key_schema_id")
            if header or key[:1] in FRAME_LENGTHS:
                return self._avro.parse(key, header)
        if len(key) <= self._largest and unframed(key)[:1] in (b"{", b'"'):
            return self.envelopes.payload(self._json.parse(key))
        return None
