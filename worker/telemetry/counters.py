"""Totals of committed work."""

from collections.abc import Iterable, Mapping
from typing import get_args

import numpy as np
from prometheus_client import CollectorRegistry, Counter

from worker.detect.verdicts import Reason, RowStatus
from worker.ingest.fates import Fate
from worker.ingest.types import Code
from worker.telemetry.gauges import NAMESPACE
from worker.telemetry.histogram import BatchHistogram
from worker.telemetry.status import Tally

_FATES = [fate.name.lower() for fate in Fate if fate != Fate.UNDECIDED]
_OUTCOMES = [*_FATES, "rejected", "replayed"]


class Counters:
    def __init__(self, registry: CollectorRegistry) -> None:
        def plain(name: str, documentation: str) -> Counter:
            return Counter(name, documentation, namespace=NAMESPACE, registry=registry)

        def labelled(name: str, documentation: str, label: str, known: Iterable[str]) -> Counter:
            counter = Counter(name, documentation, [label], namespace=NAMESPACE, registry=registry)
            # increase() misses the first count of a series that was not there at 0.
            for value in known:
                counter.labels(value)
            return counter

        def histogram(name: str, documentation: str, *bounds: float) -> BatchHistogram:
            collector = BatchHistogram(f"{NAMESPACE}_{name}", documentation, bounds)
            registry.register(collector)
            return collector

        statuses = [status.name.lower() for status in RowStatus]
        self._records = labelled("records", "Records consumed, by outcome.", "outcome", _OUTCOMES)
        self._rejections = labelled(
            "rejections", "Rejected records, by reason.", "reason", get_args(Code)
        )
        self._rows = labelled("rows", "Rows given to the detector, by status.", "status", statuses)
        self._fragments = plain("pivot_fragments", "Pivot rows dropped as too incomplete.")
        self._alerts = plain("alerts", "Rows whose error exceeded the threshold.")
        self._opened = plain("incidents", "Incidents opened.")
        self._resolved = labelled(
            "incidents_resolved", "Incidents resolved, by reason.", "reason", get_args(Reason)
        )
        self._refits = labelled("refits", "Refits, by outcome.", "outcome", ("ok", "failed"))
        self._evicted = plain("entities_evicted", "Entities whose models were dropped.")
        self._lost = plain("lost_offsets", "Input offsets that aged out before they were read.")
        self._state_bytes = plain("state_written_bytes", "Bytes written to the state topic.")
        self.commit_seconds = plain("commit_seconds", "Time spent writing output and state.")
        self.commits = labelled("commits", "Commits, by outcome.", "outcome", ("ok", "failed"))
        self._error_ratio = histogram(
            "error_ratio",
            "A row's error over its threshold.",
            0.1,
            0.25,
            0.5,
            0.75,
            1,
            2,
            5,
            10,
            100,
        )
        self._refit_seconds = histogram(
            "refit_duration_seconds", "Time taken by a refit.", 1e-4, 1e-3, 0.01, 0.1, 1, 10
        )

    def add(self, tally: Tally) -> None:
        _add(self._records, tally.records)
        _add(self._rejections, tally.rejections)
        _add(self._rows, tally.rows)
        _add(self._resolved, tally.incidents_resolved)
        _add(self._refits, {"ok": len(tally.refit_seconds), "failed": tally.failed_refits})
        self._fragments.inc(tally.fragments)
        self._alerts.inc(tally.alerts)
        self._opened.inc(tally.incidents_opened)
        self._evicted.inc(tally.evicted)
        self._lost.inc(tally.lost_offsets)
        self._state_bytes.inc(tally.state_bytes)
        if tally.error_ratios:
            self._error_ratio.observe(np.concatenate(tally.error_ratios))
        if tally.refit_seconds:
            self._refit_seconds.observe(tally.refit_seconds)


def _add(counter: Counter, amounts: Mapping[str, int]) -> None:
    for label, amount in amounts.items():
        counter.labels(label).inc(amount)
