"""A pipeline as named byte strings."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import msgspec

from worker.detect import Detector
from worker.events import Incident
from worker.pipeline import TIMER, Pipeline

_ENTITY = "entity/"


@dataclass(frozen=True)
class Loaded:
    kept: bool  # False if there was no state, or it describes other rows than today's.
    notes: list[str]  # What changed settings cost.


class Snapshot:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._saved_detector: Detector | None = None

    def load(self, names: list[str], read: Callable[[str], bytes]) -> Loaded:
        pipeline = self._pipeline
        if not names:
            return Loaded(False, [])
        notes = pipeline.builder.load(read("builder"))  # In any case: it may hold unread records.
        if read("fingerprint").decode() != pipeline.builder.fingerprint:
            return Loaded(
                False, ["the input settings give other rows, so all models are relearned"]
            )
        if "detector" in names:
            entities = (
                (name.removeprefix(_ENTITY), read(name))
                for name in names
                if name.startswith(_ENTITY)
            )
            given = pipeline.settings
            detector, relearned = Detector.load(
                read("detector"),
                entities,
                given.model,
                given.incidents,
                given.entities,
                timer=TIMER,
            )
            pipeline.detector = self._saved_detector = detector
            firing = msgspec.msgpack.decode(read("incidents"), type=list[Incident])
            pipeline.incidents.open = {
                incident.entity: incident
                for incident in firing
                if detector.in_incident(incident.entity)
            }
            notes += relearned
        return Loaded(True, notes)

    def changes(self, saved_names: list[str]) -> Iterator[tuple[str, bytes | None]]:
        """What differs from the last call, or from what was loaded. None deletes a name."""
        pipeline = self._pipeline
        detector = pipeline.detector
        if detector is None or detector is not self._saved_detector:
            yield from ((name, None) for name in saved_names)
        self._saved_detector = detector
        yield "fingerprint", pipeline.builder.fingerprint.encode()
        yield "builder", pipeline.builder.dump()
        if detector is not None:
            yield "incidents", msgspec.msgpack.encode(list(pipeline.incidents.open.values()))
            yield "detector", detector.dump_header()
            yield from ((_ENTITY + entity, data) for entity, data in detector.dump_changes())
