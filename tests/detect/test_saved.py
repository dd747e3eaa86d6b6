from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.detect.signals import NOISE, Outcome, everything, healthy, names
from worker.detect import Detector
from worker.detect.settings import EntitySettings, IncidentSettings, ModelSettings
from worker.detect.verdicts import RowStatus
from worker.errors import UnusableState

ROWS = 14_000
SETTINGS = (
    ModelSettings(window=2000),
    IncidentSettings(hold=400),
    EntitySettings(max_per_partition=30, idle_seconds=4000),
)


@cache
def eventful_stream():
    """Faults, missing and late features, a flood past the cap, and an entity that goes idle."""
    random = np.random.default_rng(0)
    rows = healthy(ROWS)
    entities = random.choice(["a", "a", "a", "b", "c", "once"], ROWS).astype(object)
    for row in np.flatnonzero(entities == "once"):
        entities[row] = f"once-{random.integers(300)}"
    entities[3000:][entities[3000:] == "c"] = "a"
    rows[1300:1400, 1] += 50 * NOISE
    rows[5000:5300, 2] += 15 * NOISE
    rows[8000:, 3] += 15 * NOISE
    rows[:6500, 7] = np.nan
    rows[random.random(rows.shape) < 0.02] = np.nan
    return rows, list(entities), np.arange(ROWS) * 10**6


@cache
def undisturbed():
    detector = Detector(names(8), *SETTINGS)
    verdicts = detector.process(*eventful_stream())
    assert {change.reason for change in verdicts.transitions} == {None, "recovered", "rebaselined"}
    assert set(verdicts.status) >= {RowStatus.OVERFLOW, RowStatus.SCORED}
    assert detector.rows_seen("c") == 0
    return everything([verdicts]), dict(detector.dump_changes())


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(0, 10**6))
def test_a_loaded_detector_goes_on_bit_for_bit(seed):
    random = np.random.default_rng(seed)
    cuts = [0, *sorted(random.integers(0, ROWS, 20)), ROWS]
    detector, store, batches = Detector(names(8), *SETTINGS), {}, []
    for start, stop in pairwise(cuts):
        batches.append(detector.process(*(part[start:stop] for part in eventful_stream())))
        store = {k: v for k, v in (store | dict(detector.dump_changes())).items() if v is not None}
        if random.random() < 0.7:
            saved = [(name, store[name]) for name in random.permutation(list(store)).tolist()]
            detector, notes = Detector.load(detector.dump_header(), saved, *SETTINGS)
            assert notes == list(detector.dump_changes()) == []
    assert (everything(batches), store) == undisturbed()


def test_state_stays_small_and_mostly_in_place():
    rows, detector = healthy(60_000, sensors=16), Detector(names(16))
    detector.process(rows[:20])
    assert len(dict(detector.dump_changes())[""]) < 4000
    dumps = []
    for part in np.split(rows, 60):
        detector.process(part)
        dumps.append(dict(detector.dump_changes())[""])
    assert max(map(len, dumps[10:])) < 125_000
    for old, new in pairwise(dumps[20:]):
        same = [old[at : at + 8192] == new[at : at + 8192] for at in range(0, len(new), 8192)]
        assert sum(same) >= 3  # Sealed blocks stay where they are.


def reloaded(detector, incidents=None, **model):
    given = ModelSettings(**model), IncidentSettings(**(incidents or {}))
    return Detector.load(detector.dump_header(), detector.dump_changes(), *given)


@pytest.mark.parametrize("age", [500, 5000])
@pytest.mark.parametrize(
    "change",
    [{"error": "euclidean"}, {"components": 4}, {"percentile": 90}, {"rescale": True}],
    ids=str,
)
def test_other_error_settings_keep_the_window(age, change):
    rows = healthy(age + 4000)
    detector, (note,) = reloaded(Outcome(rows[:age]).detector, **change)
    assert f"model.{next(iter(change))} changed" in note
    assert len(list(detector.dump_changes())) == 1
    verdicts = detector.process(rows[age:])
    assert (verdicts.status == RowStatus.SCORED).all()
    rate = 1 - change.get("percentile", 99) / 100
    assert len(verdicts.alert_rows) / 4000 == pytest.approx(rate, rel=0.5)
    assert verdicts.transitions == []


@pytest.mark.parametrize("window", [2000, 50_000])
def test_another_window_length_costs_nothing(window):
    rows = healthy(20_000)
    detector, notes = reloaded(Outcome(rows[:12_000]).detector, window=window)
    assert notes == []
    assert 0.006 < len(detector.process(rows[12_000:]).alert_rows) / 8000 < 0.015


def test_an_open_incident_outlives_changed_settings():
    rows = healthy(5000)
    rows[3000:, 2] += 10 * NOISE
    before = Outcome(rows[:3100]).detector
    detector, _ = reloaded(before, {"hold": 500, "sensitivity": 2}, error="squared")
    (change,) = detector.process(rows[3100:]).transitions
    assert (change.reason, change.blame.shares.argmax()) == ("rebaselined", 2)
    assert 400 <= change.row < 410


def test_damaged_or_newer_state_is_refused():
    detector = Outcome(healthy(1000)).detector
    header, saved = detector.dump_header(), dict(detector.dump_changes())[""]
    for damaged in b"", saved[:-1], saved[100:], bytes([saved[0] ^ 1]) + saved[1:]:
        with pytest.raises(UnusableState, match="damaged"):
            Detector.load(header, [("", damaged)])
        with pytest.raises(UnusableState, match="damaged"):
            Detector.load(damaged, [])
    with pytest.raises(UnusableState, match="damaged"):
        Detector.load(Detector(names(9)).dump_header(), [("", saved)])
    with pytest.raises(UnusableState, match="format 2; this release reads format 1"):
        Detector.load(header[:-8] + b"\2" + header[-7:], [])
