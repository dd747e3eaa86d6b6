"""One partition's output and counts, waiting for the next commit."""

import logging

import numpy as np

from worker.config import Settings
from worker.detect.verdicts import RowStatus
from worker.events import Incident, Source, encode
from worker.ingest.types import Ingested
from worker.pipeline import Scored
from worker.stream.clients.interface import Outgoing
from worker.stream.dead_letters import dead_letter
from worker.stream.topics import Topics
from worker.telemetry.status import Tally

log = logging.getLogger(__name__)


class Outbox:
    def __init__(self, settings: Settings, topics: Topics, partition: int) -> None:
        self._input = settings.input.topic
        self._output = settings.output
        self._topics = topics
        self._partition = partition
        self.clear()

    def clear(self) -> None:
        self.messages: list[Outgoing] = []
        self.dead_letter_bytes = 0
        self.incidents: list[Incident] = []
        self.tally = Tally()

    def add_ingested(self, ingested: Ingested) -> None:
        rejections = ingested.rejections
        self.tally.records.update(
            ingested.skipped, accepted=ingested.accepted, rejected=len(rejections)
        )
        self.tally.fragments += ingested.fragments
        if not rejections:
            return
        self.tally.rejections.update(rejection.code for rejection in rejections)
        first = rejections[0]
        log.warning(
            "rejected %s:%d:%d: %s", self._input, self._partition, first.offset, first.reason
        )
        if topic := self._output.dead_letter_topic:
            for rejection in rejections:
                source = Source(self._input, self._partition, rejection.offset)
                letter = dead_letter(rejection, source, topic, self._topics.message_bytes[topic])
                self.messages.append(letter)
                self.dead_letter_bytes += len(letter.value or b"")

    def add_scored(self, scored: Scored) -> None:
        verdicts, tally = scored.verdicts, self.tally
        counts = np.bincount(verdicts.status, minlength=len(RowStatus)).tolist()
        tally.rows.update({status.name.lower(): counts[status] for status in RowStatus})
        with np.errstate(all="ignore"):
            tally.error_ratios.append(verdicts.error / verdicts.threshold)
        tally.alerts += len(verdicts.alert_rows)
        tally.refit_seconds += verdicts.refit_seconds
        tally.failed_refits += verdicts.failed_refits
        tally.evicted += verdicts.evicted
        if counts[RowStatus.OVERFLOW] or verdicts.evicted:
            log.warning(
                "partition %d: %d entities evicted, %d rows of new entities not scored; "
                "see entities.max_per_partition and entities.idle_seconds",
                self._partition,
                verdicts.evicted,
                counts[RowStatus.OVERFLOW],
            )
        if topic := self._output.alerts_topic:
            self.messages += [
                Outgoing(topic, alert.entity.encode(), encode(alert)) for alert in scored.alerts()
            ]
        for incident in scored.incidents:
            self.add_incident(incident)

    def add_incident(self, incident: Incident) -> None:
        self.incidents.append(incident)
        if incident.reason is None:
            self.tally.incidents_opened += 1
        else:
            self.tally.incidents_resolved[incident.reason] += 1
        if topic := self._output.incidents_topic:
            self.messages.append(Outgoing(topic, incident.entity.encode(), encode(incident)))
