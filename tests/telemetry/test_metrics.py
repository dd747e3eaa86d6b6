import socket
from collections import Counter
from contextlib import closing
from dataclasses import replace
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from worker.config import Settings
from worker.config.schema import MetricsSettings
from worker.detect.verdicts import EntityView, Overview
from worker.errors import UserError
from worker.telemetry.metrics import STALLED_SECONDS, Metrics
from worker.telemetry.status import PartitionStatus, Tally


def settings(**metrics):
    return Settings(metrics=MetricsSettings(host="127.0.0.1", **metrics))


def scrape(metrics, name):
    """The series of one metric, as a scraper reads them, by their label values."""
    families = text_string_to_metric_families(generate_latest(metrics.registry).decode())
    samples = [sample for family in families for sample in family.samples]
    assert all(sample.name.startswith("anomaly_worker_") for sample in samples)
    found = [sample for sample in samples if sample.name == f"anomaly_worker_{name}"]
    series = {",".join(sample.labels.values()): sample.value for sample in found}
    assert len(series) == len(found), "Prometheus refuses a series that is there twice"
    return series


def status(partition=0, incidents=(), unusual=None, ready=1, components=2):
    views = [EntityView(name, value, 1, {"rpm": 1}, []) for name, value in (unusual or {}).items()]
    overview = Overview(1, ready, components, 0.9, 0, views)
    blamed = {entity: {"rpm": 1} for entity in incidents}
    return PartitionStatus(partition, False, 7, 0, blamed, overview)


def get(url, path):
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=10)) as connection:
        connection.request("GET", path)
        return connection.getresponse().status


def test_known_series_start_at_zero():
    metrics = Metrics(settings())
    assert scrape(metrics, "records_total")["rejected"] == 0
    assert scrape(metrics, "rejections_total")["invalid_json"] == 0
    assert scrape(metrics, "rows_total")["overflow"] == 0
    assert scrape(metrics, "refits_total") == {"ok": 0, "failed": 0}
    assert scrape(metrics, "incidents_total") == {"": 0}


def test_commits_add_up():
    metrics = Metrics(settings())
    tally = Tally(
        records=Counter(accepted=5, tombstone=1),
        error_ratios=[np.array([np.nan, 0.3, 1.0]), np.array([1.5, 1e300])],
        incidents_opened=1,
        refit_seconds=[0.002],
    )
    metrics.committed(tally)
    metrics.commit_failed()
    metrics.committed(tally)
    records = scrape(metrics, "records_total")
    assert (records["accepted"], records["tombstone"], sum(records.values())) == (10, 2, 12)
    buckets = scrape(metrics, "error_ratio_bucket")
    assert [buckets[bound] for bound in ("0.25", "0.5", "1.0", "100.0", "+Inf")] == [0, 2, 4, 6, 8]
    assert scrape(metrics, "refit_duration_seconds_sum") == {"": 0.004}
    assert scrape(metrics, "commits_total") == {"ok": 2, "failed": 1}
    assert scrape(metrics, "incidents_total") == {"": 2}
    assert scrape(metrics, "last_commit_timestamp_seconds")[""] > 1e9


def test_series_vanish_with_their_partition():
    metrics = Metrics(settings())
    metrics.show([status(0, ["a"], {"a": 2}), status(1, ["b"], {"b": 3})], 0)
    assert scrape(metrics, "incident_open") == {"a": 1, "b": 1}
    metrics.show([status(1, ["b"], {"b": 3})], 0)
    assert scrape(metrics, "incident_open") == {"b": 1}
    assert scrape(metrics, "entity_evidence_ratio") == {"b": 3}
    assert scrape(metrics, "lag_records") == {"1": 7}


def test_past_the_cap_an_incident_keeps_its_series_and_the_rest_are_counted():
    metrics = Metrics(settings(max_incident_series=2))
    metrics.show([status(1, ["y", "z"])], 0)
    metrics.show([status(0, ["a", "b"]), status(1, ["c", "z"])], 0)
    assert scrape(metrics, "incident_open") == {"z": 1, "a": 1}
    assert scrape(metrics, "unlisted_incidents") == {"0": 1, "1": 1}
    assert scrape(metrics, "open_incidents") == {"0": 2, "1": 2}


def test_the_most_unusual_are_chosen_across_partitions():
    metrics = Metrics(settings(top_entities=2))
    metrics.show([status(0, unusual={"a": 5, "b": 1}), status(1, unusual={"c": 2})], 0)
    assert scrape(metrics, "entity_evidence_ratio") == {"a": 5, "c": 2}
    assert scrape(metrics, "entity_blame_ratio") == {"a,rpm": 1, "c,rpm": 1}


def test_means_are_over_models_not_partitions():
    metrics = Metrics(settings())
    metrics.show([status(0, ready=3, components=2), status(1, ready=1, components=6)], 0)
    assert scrape(metrics, "model_components") == {"": 3}
    assert scrape(metrics, "models") == {"warming": 2, "ready": 4}


def test_an_entity_on_two_partitions_has_one_series():
    metrics = Metrics(settings())
    behind = replace(status(1, ["a"], {"a": 3}), delay_seconds=900)
    metrics.show([status(0, ["a"], {"a": 2}), behind], 1)
    assert scrape(metrics, "incident_info") == {"a,0": 1}
    assert scrape(metrics, "entity_evidence_ratio") == {"a": 3}


def test_a_restoring_partition_does_not_pass_for_caught_up():
    metrics = Metrics(settings())
    metrics.show([replace(status(0, ["a"]), restoring=True), replace(status(1), lag=None)], 0)
    assert scrape(metrics, "partition_restoring") == {"0": 1, "1": 0}
    assert scrape(metrics, "delay_seconds") == scrape(metrics, "incident_open") == {}


def test_any_name_stays_one_label():
    metrics = Metrics(settings())
    metrics.show([status(0, ['a"} 1\nb\\ü', "\ud800"])], 0)
    assert scrape(metrics, "incident_open") == {'a"} 1\nb\\ü': 1, r"\ud800": 1}


def test_only_a_stopped_loop_is_unhealthy():
    now = 0
    with closing(Metrics(settings(port=0), lambda: now)) as metrics:
        url = metrics.serve()
        assert [get(url, path) for path in ("/metrics", "/healthz", "/readyz")] == [200, 200, 503]
        metrics.set_connected(True)
        now = 90
        assert [get(url, path) for path in ("/healthz", "/readyz", "/other")] == [200, 200, 404]
        now = STALLED_SECONDS + 1
        assert get(url, "/healthz") == 503
        metrics.heartbeat()
        assert get(url, "/healthz") == 200


def test_workers_share_a_host_on_default_settings(caplog):
    with closing(Metrics(settings())) as first, closing(Metrics(settings())) as second:
        urls = first.serve(), second.serve()
        assert urls[0] != urls[1]
        assert get(urls[1], "/metrics") == 200
    assert f"metrics are on port {urlsplit(urls[1]).port}" in caplog.text


def test_a_chosen_port_that_is_taken_is_an_error():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(UserError, match=f"127.0.0.1:{port}: Address already in use"):
            Metrics(settings(port=port)).serve()


def test_a_null_port_serves_nothing():
    assert Metrics(settings(port=None)).serve() is None
