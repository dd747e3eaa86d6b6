"""Other streaming detectors. They give scores only, so all share one way of making incidents."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from river import anomaly, preprocessing
from scipy.signal import lfilter

from benchmarks.detection.measures import Outcome
from benchmarks.detection.recordings import Recording
from worker.backtest.types import NONE
from worker.detect import CorrelationPCA
from worker.detect.verdicts import Floats

WARM_UP, WINDOW, PERCENTILE, CALM_TO_CLOSE = 200, 10_000, 99, 10
SMOOTHINGS = (1.0, 0.2)  # Weight of the newest score.

Scorer = Callable[[Floats, int | None], Floats]  # Values and --fit-on, to one score a row.


def refit_rows(count: int) -> list[tuple[int, int]]:
    """Spans of rows between refits: up to 500, and shorter at first."""
    spans, start = [], WARM_UP
    while start < count:
        spans.append((start, start + min(start // 4, 500)))
        start = spans[-1][1]
    return spans


def rolling_pca(error: str, values: Floats, fit_on: int | None) -> Floats:
    if fit_on:
        return CorrelationPCA.fit(values[:fit_on], error=error).error(values)
    scores = np.zeros(len(values))
    for start, stop in refit_rows(len(values)):
        window = values[max(start - WINDOW, 0) : start]
        model = CorrelationPCA.fit(window, error=error)
        usual = np.percentile(model.error(window), PERCENTILE)
        scores[start:stop] = model.error(values[start:stop]) / usual
    return scores


def half_space_trees(window: int, values: Floats, fit_on: int | None) -> Floats:
    trees = anomaly.HalfSpaceTrees(n_trees=25, window_size=window, seed=1)
    return _stream(preprocessing.MinMaxScaler() | trees, values, fit_on)


def loda(values: Floats, fit_on: int | None) -> Floats:
    return _stream(preprocessing.StandardScaler() | anomaly.LODA(seed=1), values, fit_on)


def _stream(model, values: Floats, fit_on: int | None) -> Floats:
    scores = np.zeros(len(values))
    for row, numbers in enumerate(values.tolist()):
        sample = dict(enumerate(numbers))
        if row >= WARM_UP:
            scores[row] = model.score_one(sample)
        if fit_on is None or row < fit_on:
            model.learn_one(sample)
    return scores


PEERS: dict[str, dict[str, Scorer]] = {
    "Plain rolling PCA": {e: partial(rolling_pca, e) for e in ("euclidean", "standardized")},
    "River half-space trees": {f"window {w}": partial(half_space_trees, w) for w in (250, 2000)},
    "River LODA": {"defaults": loda},
}


def scores_of(peer: str, setting: str, recording: Recording, cache: Path) -> Floats:
    path = cache / f"{peer} {setting} {recording.name}.npy"
    if not path.exists():
        values = np.column_stack(recording.features().columns).astype(np.float64)
        np.save(path, PEERS[peer][setting](values, recording.fit_on))
    return np.load(path)


def outcome_of(scores: Floats, smoothing: float, recording: Recording) -> Outcome:
    """An incident opens above the rolling percentile of the smoothed scores."""
    smoothed, later = np.full(len(scores), scores.min()), scores[WARM_UP:]
    smoothed[WARM_UP:] = later[0] + lfilter([smoothing], [1, smoothing - 1], later - later[0])
    above = np.zeros(len(scores), np.bool_)
    for start, stop in refit_rows(len(scores))[1:]:
        limit = np.percentile(smoothed[max(start - WINDOW, WARM_UP) : start], PERCENTILE)
        above[start:stop] = smoothed[start:stop] > limit
    inside = np.convolve(above, np.ones(CALM_TO_CLOSE))[: len(above)] > 0
    episodes = np.where(inside, np.cumsum(np.diff(inside, prepend=False)), NONE)
    return Outcome.of(recording, smoothed, episodes, {})
