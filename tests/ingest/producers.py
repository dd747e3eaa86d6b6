"""One small fleet, as each producer would write it."""

import json
from base64 import b64encode
from datetime import UTC, datetime

import numpy as np

from tests.ingest.support import START, matrix, read

_RANDOM = np.random.default_rng(0)
# Entity, time, and two readings.
READINGS = [
    (entity, START + 10 * step, int(_RANDOM.integers(6000, 8000)) / 100, int(_RANDOM.integers(999)))
    for step in range(40)
    for entity in ("p7", "p8", "p9")
]
DECIMAL = {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}


def rfc3339(seconds, fraction=""):
    return datetime.fromtimestamp(seconds, UTC).strftime(f"%Y-%m-%dT%H:%M:%S{fraction}Z")


def decimal(value):
    return b64encode(round(value * 100).to_bytes(2, signed=True)).decode()


def _counter(totals, entity, rate):
    totals[entity] = totals.get(entity, 10**6) + 10 * rate
    return totals[entity]


def telegraf_influx():
    for entity, time, a, b in READINGS:
        tags = f"asset={entity},host=edge1,site=North\\ Yard"
        yield entity, f'pump,{tags} temp_c={a},rpm={b}i,mode="auto" {time}000000000'.encode()


def telegraf_json():
    for entity, time, a, b in READINGS:
        tags = {"host": entity}
        cpu = {"name": "cpu", "tags": tags | {"cpu": "cpu-total"}, "fields": {"usage_user": a}}
        mem = {"name": "mem", "tags": tags, "fields": {"used_percent": b}}
        metrics = [metric | {"timestamp": time} for metric in (cpu, mem)]
        yield from [(entity, {"metrics": metrics})] if time % 20 else [(entity, m) for m in metrics]


def kafka_connect():
    schema = {"type": "struct", "fields": [{"field": "temp_c", "type": "bytes", **DECIMAL}]}
    for entity, time, a, b in READINGS:
        payload = {"asset": entity, "temp_c": decimal(a), "rpm": b, "ts": time * 1000}
        message = {"schema": schema, "payload": payload}
        yield entity, json.dumps(message, separators=(",", ":")).encode()


def debezium():
    row_schema = {"field": "after", "fields": [{"field": "temp_c", **DECIMAL}]}
    for number, (entity, time, a, b) in enumerate(READINGS):
        row = {"id": number, "asset": entity, "temp_c": decimal(a), "rpm": b}
        source = {"table": "readings", "ts_ms": time * 1000 + 40}
        event = {"before": None, "after": row | {"read_at": time * 10**6}, "source": source}
        message = {"schema": {"fields": [row_schema]}, "payload": event | {"op": "c"}}
        yield json.dumps({"id": number}), message


def metricbeat():
    for entity, time, a, b in READINGS:
        common = {"@timestamp": rfc3339(time, ".120"), "host": {"name": entity}}
        for name, body in (
            ("cpu", {"user": {"pct": a}}),
            ("memory", {"actual": {"used": {"pct": b}}}),
        ):
            metadata = {"metricset": {"name": name, "period": 10000}, "event": {"duration": b + 5}}
            yield entity, common | metadata | {"system": {name: body}}


def vector():
    totals = {}
    for entity, time, a, b in READINGS:
        common = {"tags": {"host": entity}, "timestamp": rfc3339(time, ".123456789")}
        common |= {"namespace": "host", "kind": "absolute"}
        yield entity, common | {"name": "load1", "gauge": {"value": a}}
        counter = {"value": _counter(totals, entity, b)}
        yield entity, common | {"name": "network_receive_bytes_total", "counter": counter}


def prometheus_kafka_adapter():
    totals = {}
    for entity, time, a, b in READINGS:
        total = _counter(totals, entity, b)
        for name, labels, value in (
            ("node_load1", {}, a),
            ("node_cpu_seconds_total", {"cpu": "0", "mode": "user"}, total),
            ("node_cpu_seconds_total", {"cpu": "0", "mode": "idle"}, 2 * total),
        ):
            labels |= {"__name__": name, "instance": entity, "job": "node"}
            yield (
                None,
                {"timestamp": rfc3339(time), "value": str(value), "name": name, "labels": labels},
            )


# Each with the columns that its rows should have. Rates are missing from an entity's first row.
PRODUCERS = {
    "telegraf-influx": (telegraf_influx, ["b", "a"]),
    "telegraf-json": (telegraf_json, ["a", "b"]),
    "kafka-connect": (kafka_connect, ["b", "a"]),
    "debezium": (debezium, ["b", "a"]),
    "metricbeat": (metricbeat, ["a", "b"]),
    "vector": (vector, ["a", "rate"]),
    "prometheus-kafka-adapter": (prometheus_kafka_adapter, ["double rate", "rate", "a"]),
}


def messages(name):
    keys, values = zip(*PRODUCERS[name][0](), strict=True)
    return [key and key.encode() for key in keys], list(values)


def clean_rows(name):
    def row(time, a, b):
        rate = None if time == START else b
        known = {"a": a, "b": b, "rate": rate, "double rate": rate and 2 * rate}
        return [known[column] for column in PRODUCERS[name][1]]

    return [(entity, time * 10**6, row(time, a, b)) for entity, time, a, b in READINGS]


def rows_of(settings, name):
    keys, values = messages(name)
    result = read(values, keys, **settings.input.model_dump())
    assert not result.rejections
    return list(
        zip(result.rows.entities, result.rows.times[:].tolist(), matrix(result), strict=True)
    )
