"""From verdicts to the alert and incident messages that users read."""

from typing import Literal

import msgspec
import numpy as np

from worker.detect.verdicts import Blame, Reason, Transition, Verdicts
from worker.ingest.types import NO_TIME, Integers, Rows

MAIN_FEATURES = 5
MISSING_LISTED = 50


class Source(msgspec.Struct, gc=False):
    topic: str
    partition: int
    offset: int


class Contribution(msgspec.Struct, gc=False):
    name: str
    value: float | None
    expected: float | None
    share: float


class Alert(msgspec.Struct, kw_only=True, gc=False):
    schema: int = 1
    type: Literal["alert"] = "alert"
    id: str
    entity: str
    time: str | None
    error: float
    threshold: float
    source: Source
    features: list[Contribution]
    missing: list[str]


class Incident(msgspec.Struct, kw_only=True, gc=False):
    schema: int = 1
    type: Literal["incident"] = "incident"
    id: str
    entity: str
    status: Literal["firing", "resolved"] = "firing"
    reason: Reason | None = None
    started: str | None
    ended: str | None = None
    peak_evidence: float
    source: Source
    features: list[Contribution]

    def resolved(self, reason: Reason, ended: str | None, source: Source) -> "Incident":
        return msgspec.structs.replace(
            self, status="resolved", reason=reason, ended=ended, source=source
        )


# Writes NaN and infinity as null, so the output is strict JSON.
encode = msgspec.json.Encoder().encode


def format_times(microseconds: Integers) -> list[str | None]:
    texts = np.datetime_as_string(microseconds.astype("datetime64[us]"), "ms", "UTC")
    return np.where(microseconds == NO_TIME, None, texts).tolist()  # type: ignore[call-overload,no-any-return]


class Messages:
    """Builds the messages of one partition, and remembers its open incidents."""

    def __init__(self, topic: str, partition: int) -> None:
        self._topic = topic
        self._partition = partition
        self.open: dict[str, Incident] = {}

    def source(self, offset: int) -> Source:
        return Source(self._topic, self._partition, offset)

    def alerts(self, features: tuple[str, ...], rows: Rows, verdicts: Verdicts) -> list[Alert]:
        at = verdicts.alert_rows
        if not len(at):
            return []
        return [
            Alert(
                id=self._id(offset, part),
                entity=rows.entities[row],
                time=time,
                error=error,
                threshold=threshold,
                source=self.source(offset),
                features=contributions,
                missing=missing,
            )
            for row, offset, part, time, error, threshold, contributions, missing in zip(
                at.tolist(),
                rows.offsets[at].tolist(),
                rows.parts[at].tolist(),
                format_times(rows.times[at]),
                verdicts.error[at].tolist(),
                verdicts.threshold[at].tolist(),
                _main_contributions(features, verdicts.alert_blame),
                _missing(features, verdicts.alert_blame),
                strict=True,
            )
        ]

    def incident(self, features: tuple[str, ...], rows: Rows, change: Transition) -> Incident:
        [time] = format_times(rows.times[[change.row]])
        offset = int(rows.offsets[change.row])
        if change.reason is not None:
            return self.resolve(features, change, time, offset)
        self.open[change.entity] = Incident(
            id=self._id(offset, int(rows.parts[change.row])),
            entity=change.entity,
            started=time,
            peak_evidence=change.peak_evidence,
            source=self.source(offset),
            features=_main_contributions(features, change.blame)[0],
        )
        return self.open[change.entity]

    def resolve(
        self, features: tuple[str, ...], change: Transition, time: str | None, offset: int
    ) -> Incident:
        assert change.reason is not None
        message = self.open.pop(change.entity).resolved(change.reason, time, self.source(offset))
        message.peak_evidence = change.peak_evidence
        message.features = _main_contributions(features, change.blame)[0]
        return message

    def _id(self, offset: int, part: int) -> str:
        record = f"{self._topic}:{self._partition}:{offset}"
        return f"{record}:{part}" if part else record


def _main_contributions(features: tuple[str, ...], blame: Blame) -> list[list[Contribution]]:
    rank = np.where(np.isnan(blame.values), -1, blame.shares)
    order = np.argsort(-rank, axis=1, kind="stable")[:, :MAIN_FEATURES]
    picked = np.arange(len(order))[:, None], order
    flat = list(
        map(
            Contribution,
            map(features.__getitem__, order.ravel().tolist()),
            *(a[picked].ravel().tolist() for a in (blame.values, blame.expected, blame.shares)),
        )
    )
    starts = range(0, len(flat), order.shape[1])
    present = (rank[picked] >= 0).sum(axis=1).tolist()
    return [flat[start : start + count] for start, count in zip(starts, present, strict=True)]


def _missing(features: tuple[str, ...], blame: Blame) -> list[list[str]]:
    names: list[list[str]] = [[] for _ in range(len(blame.values))]
    absent = np.isnan(blame.values)
    if absent.any():
        for case, column in np.argwhere(absent & (absent.cumsum(1) <= MISSING_LISTED)).tolist():
            names[case].append(features[column])
    return names
