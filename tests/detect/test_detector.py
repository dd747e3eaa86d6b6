import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pydantic import ValidationError

from tests.detect.signals import NOISE, Outcome, everything, healthy, names
from worker.detect import CorrelationPCA, Detector
from worker.detect.settings import IncidentSettings, ModelSettings
from worker.detect.verdicts import RowStatus
from worker.detect.window import Shape, Window, merge
from worker.errors import UserError


def test_blocks_give_the_moments_and_percentile_of_their_rows():
    rows = healthy(3002, sensors=3) + 1e6
    scores = np.random.default_rng(0).lognormal(size=(3000, 2)) * np.arange(3000)[:, None]
    window = Window(Shape(3, 2, (32, 32)))
    for start in range(0, 3000, 250):
        if start % 500 == 0:
            window.start_block()
        window.add_rows(rows[start : start + 252], np.arange(3))
        window.add_scores(scores[start : start + 250])
    stacked = np.hstack([rows[2:], rows[1:-1], rows[:-2]])[500:]  # The first block has gone.
    moments = merge(window.shape, window.blocks)
    assert_allclose(moments.mean, stacked.mean(0), rtol=1e-13)
    assert_allclose(moments.covariance, np.cov(stacked.T), atol=1e-10)
    assert window.percentile(1, 99) == pytest.approx(np.percentile(scores[500:, 1], 99))


@pytest.mark.parametrize(("width", "lags"), [(1, 2), (2, 2), (3, 0), (4, 2), (6, 0), (17, 2)])
def test_no_stacked_row_reaches_across_a_gap(width, lags):
    rows = np.random.default_rng(0).normal(5, size=(200, width + 2))
    columns = np.arange(1, width + 1)
    rows[:, 0] = np.nan  # Not modelled, so no gap.
    rows[[0, 2, 50, 51, 54, 120], 1] = np.nan
    rows[196, width] = 1e200
    window = Window(Shape(width, lags, (2, 2)))
    window.add_rows(rows, columns)
    stacked = np.hstack([rows[lags - lag : 200 - lag, columns] for lag in range(lags + 1)])
    stacked = stacked[(stacked < 1e150).all(axis=1)]
    moments = merge(window.shape, window.blocks)
    assert moments.count == len(stacked)
    assert_allclose(moments.mean, stacked.mean(0))
    assert_allclose(moments.covariance, np.cov(stacked.T), atol=1e-12)


def test_the_model_is_that_of_the_recent_rows():
    rows = healthy(20_000) * np.linspace(1, 2, 20_000)[:, None] ** 0.05
    model = Outcome(rows, window=4000, refit_every=100).detector.model()
    recent = CorrelationPCA.fit(rows[-3600:])
    assert_allclose(model.mean, recent.mean, atol=0.15)
    assert_allclose(model.variances, recent.variances, rtol=0.15)


@pytest.mark.parametrize("error", ["standardized", "euclidean", "squared", "weighted"])
@pytest.mark.parametrize("percentile", [50, 95, 99.5])
def test_the_percentile_means_what_it_says(error, percentile):
    run = Outcome(healthy(40_000), error=error, percentile=percentile)
    assert run.alert[200:].mean() == pytest.approx(1 - percentile / 100, rel=0.3)
    assert run.incidents == []


def test_a_row_is_scored_before_it_is_learned():
    rows = healthy(1000)
    detector = Outcome(rows[:900], refit_every=1).detector
    for row in rows[900:]:
        before = detector.model()
        assert detector.process([row]).error[0] == pytest.approx(before.error(row))
        assert (detector.model().mean != before.mean).all()


def test_entities_do_not_affect_each_other():
    first, second = healthy(3000, 1), healthy(3000, 2) * 100
    second[2000:, 0] += 1000
    mixed = np.stack([first, second], axis=1).reshape(-1, 8)
    verdicts = Detector(names(8)).process(mixed, ["a", "b"] * 3000)
    assert verdicts.error[::2].tobytes() == Outcome(first).error.tobytes()
    assert verdicts.error[1::2].tobytes() == Outcome(second).error.tobytes()
    assert {change.entity for change in verdicts.transitions} == {"b"}


def test_a_failed_refit_keeps_the_last_model(monkeypatch):
    def fail(_matrix):
        raise np.linalg.LinAlgError

    rows = healthy(9000)
    detector = Outcome(rows[:3000]).detector
    model = detector.model()
    with monkeypatch.context() as patch:
        patch.setattr(np.linalg, "eigh", fail)
        verdicts = detector.process(rows[3000:6000])
    assert (verdicts.failed_refits, verdicts.refit_seconds) == (3, [])
    assert_allclose(verdicts.error, model.error(rows[3000:6000]))
    assert len(detector.process(rows[6000:]).refit_seconds) == 3


def test_frozen_models_give_incidents_and_never_adopt_them():
    rows = healthy(4000)
    rows[1500:, 2] += 10 * NOISE
    detector = Detector(names(8))
    detector.fit(rows[:1001], ["a"] * 1000 + ["one row"])
    verdicts = detector.process(rows, ["a"] * 4000)
    (change,) = verdicts.transitions
    assert 1500 <= change.row < 1510
    assert np.isfinite(verdicts.evidence).all()
    assert len(set(verdicts.threshold)) == 1
    for entity in "one row", "unknown":
        assert (detector.process(rows, [entity] * 4000).status == RowStatus.WARMING).all()


def test_overview_ranks_entities_and_changes_nothing():
    rows = healthy(3000)
    rows[2950::2, 4] += 30 * NOISE
    entities = ["sick", "well"] * 1499 + ["sick", "new"]
    watched, unwatched = Detector(names(8)), Detector(names(8))
    for detector in watched, unwatched:
        detector.process(rows, entities)
    overview = watched.overview(1)
    assert (overview.warming, overview.ready, overview.mean_components) == (1, 2, 2)
    assert 0.9 < overview.mean_variance_kept < 1
    (view,) = overview.most_unusual
    assert (view.entity, next(iter(view.blame))) == ("sick", "s4")
    assert view.evidence > 1 < view.error_ratio
    assert [view.entity for view in watched.overview(5).most_unusual] == ["sick", "well"]
    assert dict(watched.dump_changes()) == dict(unwatched.dump_changes())


def test_input_is_neither_changed_nor_kept():
    rows = healthy(2000)
    rows[::9, 1] = np.nan
    whole = everything([Outcome(rows.copy()).verdicts])
    detector, buffer, batches = Detector(names(8)), np.empty((100, 8)), []
    for part in np.split(rows, 20):
        buffer[:] = part
        batches.append(detector.process(buffer))
        assert buffer.tobytes() == part.tobytes()
    assert everything(batches) == whole


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    seed=st.integers(0, 10**6),
    width=st.integers(1, 6),
    model=st.builds(
        ModelSettings,
        error=st.sampled_from(["standardized", "euclidean", "squared", "weighted"]),
        components=st.sampled_from([1, 0.5, 0.99]),
        rescale=st.booleans(),
        percentile=st.sampled_from([1, 90, 99.99]),
        window=st.sampled_from([10, 57, 10_000]),
        refit_every=st.sampled_from([7, 1000]),
        warm_up=st.sampled_from([10, 200, 900]),
    ),
    hold=st.sampled_from([1, 40, "never"]),
)
def test_no_input_breaks_the_verdicts(seed, width, model, hold):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(1500, width))
    for _ in range(random.integers(12)):
        start, length, step = random.integers(1500), *random.choice([1, 3, 30, 600], 2)
        part = rows[start : start + length : min(step, 3), random.integers(width) :]
        value = random.choice([np.nan, np.inf, 0, 5e-324, 1e-160, 7, 1e15, 1e149, -1e308])
        part[:] = value if random.random() < 0.5 else value * random.random(part.shape)
    rolling, frozen = (Detector(names(width), model, IncidentSettings(hold=hold)) for _ in range(2))
    frozen.fit(rows[: random.choice([0, 1, 2, 5, 1500])])
    for detector in rolling, frozen:
        verdicts = detector.process(rows)
        scored = verdicts.status == RowStatus.SCORED
        for scores in verdicts.error, verdicts.threshold, verdicts.evidence:
            assert (np.isfinite(scores) == scored).all()
        opens = [change.reason is None for change in verdicts.transitions]
        assert opens == [index % 2 == 0 for index in range(len(opens))]
        for blame in verdicts.alert_blame, *(change.blame for change in verdicts.transitions):
            assert_allclose(blame.shares.sum(1), 1)
            assert np.isfinite(blame.expected[blame.shares > 1e-100]).all()


def test_mistakes_are_named(caplog):
    with pytest.raises(UserError, match="components is 9, but there are only 8"):
        Detector(names(8), ModelSettings(components=9))
    with pytest.raises(ValidationError, match="whole number"):
        ModelSettings(components=2.5)
    with pytest.raises(ValueError, match=r"\(rows, 8\)"):
        Detector(names(8)).process(np.zeros((3, 7)))
    with pytest.raises(ValueError, match="one entity"):
        Detector(names(8)).process(np.zeros((3, 8)), ["a"])
    Detector(names(2), ModelSettings(components=2, min_deviation={"temp*": 1}))
    assert "one component fewer" in caplog.text
    assert "no feature matches 'temp*'" in caplog.text


def python(code, **environment):
    command = [sys.executable, "-c", code]
    subprocess.run(command, check=True, env=os.environ | environment)


def test_settings_load_without_the_compiler():
    imports = "import sys, worker.detect.settings, worker.detect.verdicts"
    python(f"{imports}; assert 'numba' not in sys.modules")


def test_it_runs_where_no_cache_can_be_written():
    python(
        "from worker.detect import Detector, loop; Detector(['a']).process([[1.0]]);"
        "assert loop.score_rows.stats.cache_path is None",
        NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator",
        NUMBA_CACHE_DIR=f"{os.devnull}/cache",
    )


def test_the_documented_examples_run():
    page = (Path(__file__).parents[2] / "docs/python-api.md").read_text()
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert len(examples) >= 3
    exec("\n".join(examples), {})
