"""What a person with a pager expects, with default settings."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.detect.signals import NOISE, Outcome, everything, healthy, names
from worker.detect import Detector
from worker.detect.verdicts import RowStatus

START = 4000  # Of the fault.
SENSOR = 3


@pytest.fixture(params=range(5))
def seed(request):
    return request.param


def only(incidents):
    assert len(incidents) == 1, incidents
    return incidents[0]


def assert_caught(incident, start, sensor=SENSOR):
    assert start <= incident.opened < start + 10
    assert incident.cause == sensor


def test_healthy_rows_alert_at_the_percentile_and_page_nobody(seed):
    run = Outcome(healthy(200_000, seed))
    assert (run.verdicts.status[:200] == RowStatus.WARMING).all()
    assert (run.verdicts.status[200:] == RowStatus.SCORED).all()
    assert 0.007 <= run.alert[200:10_000].mean() <= 0.014
    assert 0.007 <= run.alert[-20_000:].mean() <= 0.014
    assert len(run.incidents) <= 1


def test_quick_loads_with_little_noise_page_nobody(seed):
    assert len(Outcome(healthy(200_000, seed, memory=0.9, noise=0.03)).incidents) <= 1


@pytest.mark.parametrize(
    ("periods", "most"), [((500, 310), 0), ((600, 1440), 0), ((3100, 1300), 1)]
)
def test_cycles_longer_than_the_warm_up_page_at_most_once_while_new(seed, periods, most):
    random = np.random.default_rng(seed)
    loads = np.sin(2 * np.pi * (np.arange(8000)[:, None] / periods + random.random(2)))
    run = Outcome(loads @ random.normal(size=(2, 8)) + 0.05 * random.normal(size=(8000, 8)))
    assert len(run.incidents) <= most
    assert all(incident.opened < max(periods) for incident in run.incidents)


@pytest.mark.parametrize("size", [10, 40, 1000])
def test_a_spike_alerts_alone_and_a_repeat_scores_the_same(seed, size):
    rows = healthy(8000, seed)
    spikes = [START, START + 3000]
    rows[spikes[1], SENSOR] += size * NOISE
    clean = Outcome(rows)  # Without the first spike.
    rows[START, SENSOR] += size * NOISE
    run = Outcome(rows)
    assert run.alert[spikes].all()
    assert run.cause_of_alert(START) == SENSOR
    after = slice(START + 1, START + 20)
    assert not (run.alert & (clean.error < 0.9 * clean.threshold))[after].any()
    assert run.error[spikes[1]] == pytest.approx(clean.error[spikes[1]], rel=0.1)


def test_an_offset_is_one_incident_that_names_the_sensor(seed):
    rows = healthy(6000, seed)
    rows[START : START + 500, SENSOR] += 10 * NOISE
    run = Outcome(rows)
    incident = only(run.incidents)
    assert_caught(incident, START)
    assert incident.reason == "recovered"
    assert START + 500 <= incident.closed < START + 530
    inside = np.flatnonzero(run.verdicts.in_incident)
    assert inside.tolist() == list(range(incident.opened, incident.closed))
    assert run.threshold[-1] < 1.2 * run.threshold[START]
    for change in run.verdicts.transitions:
        assert 8 * NOISE < (change.blame.values - change.blame.expected)[0, SENSOR] < 16 * NOISE
        assert change.blame.shares.sum() == pytest.approx(1)
    assert run.verdicts.transitions[-1].peak_evidence == run.verdicts.evidence[inside].max()


@pytest.mark.parametrize("later_sensor", [SENSOR, 6])
def test_a_lasting_offset_is_adopted_and_a_later_fault_is_caught(seed, later_sensor):
    rows = healthy(8000, seed)
    rows[START:, SENSOR] += 10 * NOISE
    rows[7000:7300, later_sensor] += 10 * NOISE
    run = Outcome(rows)
    first, second = run.incidents
    assert (first.reason, first.closed - first.opened) == ("rebaselined", 1000)
    assert run.alert[first.closed + 1 : 7000].mean() < 0.025
    assert_caught(second, 7000, later_sensor)


def test_lasting_noise_is_adopted(seed):
    rows = healthy(9000, seed)
    rows[START:] += 3 * NOISE * np.random.default_rng(seed + 9).normal(size=(5000, 8))
    assert only(Outcome(rows).incidents).reason == "rebaselined"


@pytest.mark.parametrize(("hold", "length"), [(300, 300), (2500, 2500), ("never", None)])
def test_the_hold_is_a_setting(hold, length):
    rows = healthy(12_000)
    rows[START:, SENSOR] += 10 * NOISE
    incident = only(Outcome(rows, incidents={"hold": hold}).incidents)
    assert incident.closed == (length and incident.opened + length)


def test_sensitivity_decides_how_soon_an_incident_opens():
    rows = healthy(5000)
    rows[START:, SENSOR] += 7 * NOISE
    opened = [Outcome(rows, {"sensitivity": each}).incidents[0].opened for each in (4, 1, 0.25)]
    assert START <= opened[0] < opened[1] < opened[2]


@pytest.mark.parametrize("start", [1600, 2000, START, 12_345])
def test_a_slow_drift_is_caught_before_ten_deviations(seed, start):
    rows = healthy(start + 500, seed)
    rows[start:, SENSOR] += 0.02 * NOISE * np.arange(500)
    incident = Outcome(rows).incidents[0]
    assert incident.opened > start
    assert incident.cause == SENSOR


@pytest.mark.parametrize("size", [10, 100])
def test_frequent_spikes_neither_raise_the_threshold_nor_flap(seed, size):
    rows = healthy(7000, seed)
    rows[START : START + 2000 : 5, SENSOR] += size * NOISE
    run = Outcome(rows)
    assert run.threshold[START:].max() < 1.3 * run.threshold[START - 1]
    assert run.alert[START : START + 2000 : 5].mean() > 0.95
    assert only(run.incidents).reason == "recovered"


@pytest.mark.parametrize(("deviations", "length"), [(10, 500), (1000, 1)])
@pytest.mark.parametrize("memory", [0.5, 0.98])
def test_all_sensors_far_out_in_their_usual_proportions(seed, deviations, length, memory):
    rows = healthy(5000, seed, memory=memory)
    direction = np.linalg.svd(rows - rows.mean(0), full_matrices=False)[2][0]
    rows[START : START + length] += deviations * (rows @ direction).std() * direction
    incident = only(Outcome(rows).incidents)
    assert START <= incident.opened < START + 10
    assert incident.closed >= START + length


@pytest.mark.parametrize("size", [2, 3, 3.5, 4, 5])
def test_hovering_at_the_threshold_gives_no_stream_of_messages(seed, size):
    rows = healthy(START + 3000, seed)
    rows[START:, SENSOR] += size * NOISE
    assert len(Outcome(rows).incidents) <= 3


def test_a_recurring_fault_is_caught_every_time(seed):
    rows, starts = healthy(20_000, seed), range(2000, 19_900, 480)
    for start in starts:
        rows[start : start + 35, SENSOR] += 15 * NOISE
    incidents = Outcome(rows).incidents
    for incident, start in zip(incidents, starts, strict=True):
        assert_caught(incident, start)


@pytest.mark.parametrize(("where", "size"), [(slice(50, 150), 30 * NOISE), (5, 1e15), (5, 1e200)])
def test_trouble_during_warm_up_does_not_blind_the_model(seed, where, size):
    rows = healthy(2200, seed)
    rows[where, SENSOR] += size
    rows[2000:, SENSOR] += 10 * NOISE
    assert_caught(Outcome(rows).incidents[-1], 2000)


@pytest.mark.parametrize("level", [21.37, 0])
@pytest.mark.parametrize("error", ["standardized", "weighted", "squared"])
def test_a_constant_feature_that_moves_is_named(level, error):
    rows = healthy(4200)
    rows[:, SENSOR] = level
    rows[START:, SENSOR] += 2
    run = Outcome(rows, error=error)
    assert np.isfinite(run.error[200:]).all()
    assert run.cause_of_alert(START) == SENSOR
    assert_caught(only(run.incidents), START)


@pytest.mark.parametrize("key", ["s3", "*3", "*"])
def test_a_minimum_deviation_silences_small_moves_only(key):
    rows = healthy(5200)
    rows[:, SENSOR] = 21.37
    rows[START : START + 300, SENSOR] += 0.3
    rows[5000:, SENSOR] += 5
    run = Outcome(rows, min_deviation={key: 0.5})
    assert run.alert[START : START + 300].mean() < 0.04
    assert run.alert[5000:].all()
    incident = only(run.incidents)
    assert 5000 <= incident.opened < 5020
    assert incident.cause == SENSOR


@pytest.mark.parametrize(
    "change",
    [lambda x: x * 1e-15, lambda x: x + 1e9, lambda x: x[:, ::-1], lambda x: x * 10.0 ** np.r_[:8]],
    ids=["tiny", "offset", "reordered", "mixed"],
)
def test_units_and_order_do_not_change_verdicts(seed, change):
    rows = healthy(7000, seed)
    rows[:, 0] = 21.37
    rows[START:, SENSOR] += 10 * NOISE
    rows[6500:6600, 0] += 1
    run, other = Outcome(rows), Outcome(change(rows))
    assert (run.alert == other.alert).all()
    assert (run.verdicts.in_incident == other.verdicts.in_incident).all()
    assert_allclose(other.error, run.error, rtol=1e-3)


@pytest.mark.parametrize("others", [0, 6])
def test_celsius_and_fahrenheit_are_quiet_until_they_disagree(seed, others):
    rows = healthy(4100, seed)[:, : 2 + others]
    rows[:, 1] = rows[:, 0] * 1.8 + 32
    rows[START:, 1] += 3
    run = Outcome(rows)
    assert run.alert[:START].mean() <= (0.015 if others else 0)
    assert run.alert[START:].all()
    assert START <= only(run.incidents).opened < START + 10


@pytest.mark.parametrize(
    ("sensors", "model"), [(1, {}), (2, {}), (260, {}), (4, {"components": 4})]
)
def test_odd_shapes_work_and_never_give_a_silent_zero(sensors, model):
    rows = healthy(2600, sensors=sensors)
    rows[2500:, : max(sensors // 20, 1)] += 15
    run = Outcome(rows, **model)
    assert (run.error[200:] > 1e-12).all()
    assert run.alert[2500:].mean() > 0.9
    assert 2500 <= only(run.incidents).opened < 2510


def test_a_missing_value_is_not_taken_for_zero(seed):
    rows = healthy(4200, seed)
    rows[START:, 7] = np.nan  # Its values are near 70.
    rows[START + 100, SENSOR] += 20 * NOISE
    run = Outcome(rows)
    assert run.alert[START:].mean() < 0.05
    assert run.cause_of_alert(START + 100) == SENSOR
    blame = run.verdicts.alert_blame
    assert np.isnan(blame.values[-1, 7])
    assert blame.shares[-1, 7] == 0


def test_learning_goes_on_with_a_tenth_of_values_missing(seed):
    rows = healthy(16_000, seed)
    rows[15_000:15_500, SENSOR] += 10 * NOISE
    complete = Outcome(rows).detector.model()
    rows[np.random.default_rng(seed).random(rows.shape) < 0.1] = np.nan
    run = Outcome(rows)
    assert 0.007 <= run.alert[200:15_000].mean() <= 0.014
    assert_caught(only(run.incidents), 15_000)
    assert_allclose(run.detector.model().variances, complete.variances, rtol=0.2)


def test_a_dead_sensor_is_reported_and_may_come_back(seed):
    rows = healthy(21_000, seed)
    rows[START:20_000, 5] = np.nan
    rows[18_000:18_300, SENSOR] += 10 * NOISE
    overview = Outcome(rows[:20_000]).detector.overview(1)
    assert (overview.with_dead_features, overview.most_unusual[0].dead_features) == (1, ["s5"])
    run = Outcome(rows)
    assert_caught(only(run.incidents), 18_000)
    assert run.detector.overview(1).with_dead_features == 0


def test_a_feature_that_an_entity_never_had_changes_nothing():
    rows = healthy(3000)
    run = Outcome(np.insert(rows, 2, np.nan, axis=1))
    assert_allclose(run.error, Outcome(rows).error, rtol=1e-9)
    assert "s2" not in run.detector.modelled_features()
    assert run.detector.overview(1).with_dead_features == 0


@pytest.mark.parametrize("appears", [150, 500, 760, 3000])
def test_a_feature_that_appears_later_is_learned(seed, appears):
    rows = healthy(5300, seed)
    rows[:appears, SENSOR] = np.nan
    rows[5000:, SENSOR] += 10 * NOISE
    run = Outcome(rows)
    assert np.isfinite(run.error[200:]).all()
    assert_caught(only(run.incidents), 5000)


def test_when_most_features_go_the_rest_are_learned_anew():
    rows = healthy(5000)
    rows[START:, 1:] = np.nan
    status = Outcome(rows).verdicts.status
    assert status[START] == RowStatus.UNSCORABLE
    assert (status[START + 300 :] == RowStatus.SCORED).all()


@pytest.mark.parametrize("error", ["standardized", "euclidean", "squared", "weighted"])
@pytest.mark.parametrize("value", [1e200, -1.7e308])
def test_a_huge_value_alerts_finitely_and_leaves_the_model_unharmed(error, value):
    rows = healthy(7000)
    clean = Outcome(rows, error=error)
    rows[START, SENSOR] = value
    run = Outcome(rows, error=error)
    assert run.cause_of_alert(START) == SENSOR
    verdicts = run.verdicts
    blames = [verdicts.alert_blame, *(change.blame for change in verdicts.transitions)]
    numbers = [run.error[200:], verdicts.evidence[200:]]
    numbers += [part for blame in blames for part in (blame.expected, blame.shares)]
    assert all(np.isfinite(part).all() for part in numbers)
    assert run.threshold[-1] == pytest.approx(clean.threshold[-1], rel=0.1)
    assert verdicts.failed_refits == 0


def test_silence_in_an_incident_is_no_data_and_nothing_is_learned_from_it():
    rows = healthy(6000)
    rows[START : START + 100, SENSOR] += 10 * NOISE
    detector = Outcome(rows[: START + 100]).detector
    detector.process(np.full((50, 8), np.nan))
    assert detector.in_incident("")
    assert detector.rows_seen("") == START + 100

    change = detector.close_incident("")
    assert (change.reason, change.row, change.blame.shares.argmax()) == ("no_data", -1, SENSOR)
    assert detector.close_incident("") is None
    assert detector.close_incident("unknown") is None
    assert detector.process(rows[START + 100 :]).transitions == []


def test_wild_times_affect_no_row():
    rows, day = healthy(5000), 86_400 * 10**6
    times = 1_800_000_000 * 10**6 + np.arange(5000) * 10**6
    wild = times.copy()
    wild[[1023, 2047]] = times[1023] + day, 0
    assert everything([Detector(names(8)).process(rows, times=wild)]) == everything(
        [Detector(names(8)).process(rows, times=times)]
    )


@pytest.mark.parametrize("size", [1, 7, 5000])
def test_batching_does_not_change_a_bit(size):
    rows = healthy(9000)
    rows[START:, SENSOR] += 10 * NOISE
    rows[np.random.default_rng(0).random(rows.shape) < 0.02] = np.nan
    entities = ["a", "b", "a"] * 3000
    whole = everything([Detector(names(8)).process(rows, entities)])
    detector = Detector(names(8))
    parts = [slice(start, start + size) for start in range(0, 9000, size)]
    assert everything([detector.process(rows[p], entities[p]) for p in parts]) == whole
    assert len(whole["transitions"]) >= 3


def test_a_share_of_variance_on_the_edge_does_not_flip_the_components(seed):
    rows = healthy(30_000, seed, sensors=2, memory=0.99, noise=0)
    random = np.random.default_rng(seed)
    # The first component holds about 90% of the variance.
    mixing = np.array([np.ones(8), np.tile([1 / 3, -1 / 3], 4)])
    rows = rows @ mixing + 0.05 * random.normal(size=(30_000, 8))
    detector, counts = Detector(names(8)), []
    for batch in np.split(rows, 60):
        detector.process(batch)
        counts.append(len(detector.model().components))
        assert detector.model().variance_kept >= 0.9
    assert counts == sorted(counts)


def test_a_needless_component_is_dropped():
    rows = healthy(24_000, noise=0.02)
    rows[2000:] = healthy(22_000, sensors=1, noise=0) + 0.02 * np.random.default_rng(1).normal(
        size=(22_000, 8)
    )
    assert len(Outcome(rows[:2000]).detector.model().components) == 2
    assert len(Outcome(rows).detector.model().components) == 1
