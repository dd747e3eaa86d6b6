"""The newest records of a topic, and the documents in them."""

from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from worker.config import Settings
from worker.errors import UserError
from worker.ingest import Records
from worker.ingest.decode import Decoder
from worker.ingest.envelopes import Envelopes
from worker.ingest.fates import Fates
from worker.ingest.formats import FRAME_LENGTHS
from worker.ingest.paths import leaves
from worker.ingest.samples import SampleReader
from worker.ingest.selection import Selection
from worker.ingest.settings import InputSettings
from worker.stream.clients import connect
from worker.stream.sample import input_partitions, read_topic

_RECORDS = 40_000
_LEAST_PER_PARTITION = 2000
_BYTES = 64 * 2**20
_VALUES = 1_000_000
_FIELDS_PER_DOCUMENT = 5000
_STEP = 500


@dataclass(frozen=True)
class Sample:
    partitions: int  # In the topic.
    batches: list[tuple[int, Records]]

    @property
    def size(self) -> int:
        return sum(len(records) for _, records in self.batches)


@dataclass(frozen=True)
class Document:
    fields: dict[str, Any]  # By path.
    key: str | None
    timestamp: int  # The record's, in microseconds.


@dataclass
class Documents:
    items: list[Document] = field(default_factory=list)
    examples: dict[str, Any] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)


def take_sample(settings: Settings) -> Sample:
    with closing(connect(settings.kafka)) as client:
        partitions = input_partitions(client, settings.input.topic)
    batches, size = [], 0
    for partition, records in read_topic(
        settings, last=max(_LEAST_PER_PARTITION, _RECORDS // partitions)
    ):
        batches.append((partition, records))
        size += sum(map(len, filter(None, records.values)))
        if size > _BYTES:
            break
    return Sample(partitions, batches)


def guess_format(settings: Settings, sample: Sample) -> dict[str, object]:
    """The format in which most of the first records can be read."""
    if "format" in settings.input.model_fields_set:
        return {}
    records = max((records for _, records in sample.batches), key=len).between(0, 100)
    framed = sum((value or b"")[:1] in FRAME_LENGTHS for value in records.values)
    is_registered = 2 * framed > len(records) or "__value_schema_id" in dict(records.headers(0))
    forms = [
        "json",
        "influx",
        *(["avro"] if is_registered and settings.schema_registry.url else []),
    ]
    readable = {
        form: len(_decoder(settings, form).documents(Fates(records), range(len(records))).items)
        for form in forms
    }
    if is_registered and "avro" not in forms and not any(readable.values()):
        raise UserError("the records name a registered schema: --set schema_registry.url=URL")
    return {"format": max(forms, key=readable.__getitem__)}


def documents_of(settings: Settings, sample: Sample) -> Documents:
    """Those that `where` lets through; or all, if it lets none."""
    found = _documents(settings, sample, InputSettings(where=settings.input.where))
    return found if found.items else _documents(settings, sample, InputSettings())


def _documents(settings: Settings, sample: Sample, only_where: InputSettings) -> Documents:
    decoder = _decoder(settings, settings.input.format)
    selection = Selection(only_where, None)
    reader = SampleReader(selection, 0, settings.limits.id_length)
    found, size = Documents(), 0
    steps = (r.between(n, n + _STEP) for _, r in sample.batches for n in range(0, len(r), _STEP))
    for records in steps:
        fates = Fates(records)
        decoded = decoder.documents(fates, range(len(records)))
        lines = reader.identify(decoded.table(selection.wanted([])), fates, ())
        keys = decoder.key_names(records)
        for line, document in enumerate(decoded.items):
            if lines.matching[line] and size < _VALUES:
                fields = dict(islice(leaves(document), _FIELDS_PER_DOCUMENT))
                found.items.append(Document(fields, keys[decoded.owners[line]], lines.times[line]))
                found.counts.update(fields.keys())
                found.examples |= {path: x for path, x in fields.items() if x is not None}
                size += len(fields)
        if size >= _VALUES:
            break
    return found


def _decoder(settings: Settings, form: str) -> Decoder:
    paths = Selection(settings.input, None).paths
    envelopes = Envelopes(paths, snapshots=True)
    return Decoder(form, envelopes, settings.schema_registry, settings.limits)
