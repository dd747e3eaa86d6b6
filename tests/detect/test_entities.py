"""The cap on entities, and eviction."""

import numpy as np
import pytest

from tests.detect.signals import healthy, names
from worker.detect import Detector
from worker.detect.clock import NO_TIME
from worker.detect.settings import EntitySettings
from worker.detect.verdicts import RowStatus

SECOND = 10**6
NOW = 1_800_000_000 * SECOND


def detector_with(**limits):
    return Detector(names(8), entities=EntitySettings(**limits))


def feed(detector, entities, times=None):
    return detector.process(healthy(len(entities)), entities, times)


@pytest.mark.parametrize("cap", [20_000, 1000])
def test_a_flood_neither_evicts_models_nor_keeps_real_entities_from_warming_up(cap):
    detector = detector_with(max_per_partition=cap)
    feed(detector, ["trained"] * 300)
    entities = [f"once-{row}" for row in range(230_000)]
    entities[22_000::8] = [f"real-{row % 100}" for row in range(26_000)]
    verdicts = feed(detector, entities)
    assert detector.model("trained") is not None
    assert all(detector.rows_seen(f"real-{each}") > 240 for each in range(100))
    overview = detector.overview(0)
    assert (overview.ready, overview.warming) == (101, cap - 101)
    assert verdicts.evicted + (verdicts.status == RowStatus.OVERFLOW).sum() > 200_000 - cap


def test_a_one_off_id_costs_little_state_however_wide_the_rows():
    detector = Detector(names(1000))
    detector.process(np.ones((1, 1000)), ["once"])
    assert len(dict(detector.dump_changes())["once"]) < 400


def test_entities_past_the_cap_overflow_and_the_others_work():
    detector = detector_with(max_per_partition=3)
    status = feed(detector, list("abcde") * 400).status.reshape(400, 5)
    assert (status[200:, :3] == RowStatus.SCORED).all()
    assert (status[:, 3:] == RowStatus.OVERFLOW).all()
    assert detector.rows_seen("d") == 0


def test_places_fill_up_when_more_entities_take_turns_than_fit():
    detector = detector_with(max_per_partition=200)
    feed(detector, [f"host-{each}" for each in range(400)] * 300)
    assert detector.overview(0).ready > 150


def test_an_idle_entity_is_evicted_and_deleted_from_saved_state():
    detector = detector_with(idle_seconds=5000)
    feed(detector, ["gone"] * 300, NOW + np.arange(300) * SECOND)
    assert set(dict(detector.dump_changes())) == {"gone"}
    assert feed(detector, ["busy"] * 4600, NOW + np.arange(300, 4900) * SECOND).evicted == 0
    assert feed(detector, ["busy"] * 3000, NOW + np.arange(4900, 7900) * SECOND).evicted == 1
    assert detector.model("gone") is None
    assert dict(detector.dump_changes())["gone"] is None


@pytest.mark.parametrize("wild", [NO_TIME, 0, NOW * 100, "random"])
def test_wild_times_evict_nobody(wild):
    detector = detector_with(idle_seconds=3600)
    feed(detector, ["quiet"] * 300, np.full(300, NOW))
    times = NOW + np.arange(50_000) * 1000
    times[::5] = np.random.default_rng(0).integers(0, 9 * NOW, 10_000) if wild == "random" else wild
    times[20_000:23_000] = NOW * 50  # A long run of them, too.
    assert feed(detector, ["busy"] * 50_000, times).evicted == 0


def test_an_outage_of_the_whole_partition_evicts_nobody():
    detector = detector_with(idle_seconds=3600)
    feed(detector, ["a", "b"] * 1500, np.full(3000, NOW))
    assert feed(detector, ["a"] * 5000, np.full(5000, NOW + 10**6 * SECOND)).evicted == 0


def test_an_open_incident_keeps_an_idle_entity_until_it_is_closed():
    detector, rows = detector_with(idle_seconds=100), healthy(1100)
    rows[1000:, 0] += 50
    detector.process(rows, ["sick"] * 1100, np.full(1100, NOW))
    assert feed(detector, ["busy"] * 9000, NOW + np.arange(9000) * SECOND).evicted == 0
    assert detector.close_incident("sick").reason == "no_data"
    assert feed(detector, ["busy"] * 2000, NOW + np.arange(9000, 11_000) * SECOND).evicted == 1
