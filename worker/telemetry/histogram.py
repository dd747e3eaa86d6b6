"""A histogram that takes whole arrays: the client library's own takes a lock for each value."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike
from prometheus_client.core import HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

# One wild value would otherwise swamp the sum, and every mean taken from it, until a restart.
_LARGEST_ADDEND = 1e6


class BatchHistogram(Collector):
    def __init__(self, name: str, documentation: str, bounds: Sequence[float]) -> None:
        self._name = name
        self._documentation = documentation
        self._bounds = np.array([*bounds, np.inf])
        # Replaced as one, so that a scrape never sees the counts without their sum.
        self._totals = (np.zeros(len(self._bounds), np.int64), 0.0)

    def observe(self, values: ArrayLike) -> None:
        """NaN is ignored. For one writing thread."""
        known = np.asarray(values, np.float64)
        known = known[~np.isnan(known)]
        up_to = np.array([np.count_nonzero(known <= bound) for bound in self._bounds])
        added = float(np.minimum(known, _LARGEST_ADDEND).sum())
        counts, total = self._totals
        self._totals = (counts + up_to, total + added)

    def collect(self) -> Iterator[Metric]:
        counts, total = self._totals
        buckets = list(zip(map(floatToGoString, self._bounds), counts.tolist(), strict=True))
        yield HistogramMetricFamily(self._name, self._documentation, buckets, total)
