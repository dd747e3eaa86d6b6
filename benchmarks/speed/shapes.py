"""Records to encoded alerts without a broker, for many shapes of input, at two sizes."""

import argparse
import io
import time
from dataclasses import dataclass, field

import fastavro
import numpy as np
import orjson

from benchmarks.speed.data import feature_names, samples
from benchmarks.speed.rig import print_table
from tests.ingest.registry import serving
from worker.config import load_settings
from worker.events import encode
from worker.ingest.types import Records
from worker.pipeline import Pipeline

BATCH = 4096
WARM_ROWS = 3000  # For each entity, before the clock starts.
AVRO = {
    "type": "record",
    "name": "Reading",
    "fields": [{"name": "host", "type": "string"}, {"name": "ts", "type": "long"}]
    + [{"name": name, "type": "double"} for name in feature_names(16)],
}
PARSED_AVRO = fastavro.parse_schema(AVRO)
CONNECT = {
    "type": "struct",
    "fields": [{"type": each["type"], "field": each["name"]} for each in AVRO["fields"]],
}


def flat(row, host, ts, fields):
    return [orjson.dumps({"host": host, "ts": ts, **fields})]


def dated(row, host, ts, fields):
    return flat(row, host, f"{np.datetime64(ts, 'ms')}Z", fields)


def nested(row, host, ts, fields):
    return [orjson.dumps({"name": "pump", "tags": {"host": host}, "fields": fields, "ts": ts})]


def quoted(row, host, ts, fields):
    return flat(row, host, ts, {name: str(value) for name, value in fields.items()})


def counting(row, host, ts, fields):
    totals = {name: ts % 10**9 + fields[name] for name in feature_names(8)}
    return flat(row, host, ts, fields | totals)


def one_each(row, host, ts, fields):
    return [orjson.dumps({"host": host, "ts": ts, "name": n, "v": v}) for n, v in fields.items()]


def influx(row, host, ts, fields):
    values = ",".join(f"{name}={value}" for name, value in fields.items())
    return [f"pump,host={host} {values} {ts}000000".encode()]


def connect(row, host, ts, fields):
    return [orjson.dumps({"schema": CONNECT, "payload": {"host": host, "ts": ts, **fields}})]


def avro(row, host, ts, fields):
    body = io.BytesIO()
    fastavro.schemaless_writer(body, PARSED_AVRO, {"host": host, "ts": ts, **fields})
    return [b"\0\0\0\0\1" + body.getvalue()]


def some_bad(row, host, ts, fields):
    [value] = flat(row, host, ts, fields)
    return [value[:100] if row % 101 == 0 else value]


def some_missing(row, host, ts, fields):
    return flat(row, host, ts, {n: v for n, v in fields.items() if round(v * 1000) % 10})


def some_null(row, host, ts, fields):
    return flat(row, host, ts, {n: v if round(v * 1000) % 10 else None for n, v in fields.items()})


def storm(row, host, ts, fields):
    return flat(row, host, ts, fields | {"sensor_00": 500.0} if row >= WARM_ROWS * 20 else fields)


@dataclass
class Shape:
    write: object = flat
    width: int = 16
    entities: int = 20
    rows: int = 60_000
    settings: list = field(default_factory=list)


NESTED = ["input.entity=tags.host", "input.features=[fields.*]"]
SHAPES = {
    "16 features, flat JSON": Shape(),
    "2 features": Shape(width=2),
    "128 features": Shape(width=128, entities=4, rows=12_000),
    "1,000 features": Shape(width=1000, entities=1, rows=2000),
    "Entity in the key": Shape(settings=["input.entity=@key"]),
    "RFC 3339 times": Shape(dated, settings=["input.time=ts"]),
    "Nested paths": Shape(nested, settings=NESTED),
    "Numbers as strings": Shape(quoted),
    "8 counters": Shape(counting, settings=["input.time=ts", f"input.counters={feature_names(8)}"]),
    "Pivot, 16 records a row": Shape(
        one_each,
        entities=5,
        rows=15_000,
        settings=["input.time=ts", "input.pivot={name: name, value: v, interval_seconds: 1}"],
    ),
    "Kafka Connect, with its schema": Shape(connect),
    "Line protocol": Shape(influx, settings=[*NESTED, "input.format=influx"]),
    "Avro": Shape(avro, settings=["input.format=avro"]),
    "1% bad records": Shape(some_bad),
    "10% of values missing": Shape(some_missing),
    "10% of values null": Shape(some_null),
    "Every record alerts": Shape(storm, settings=["incidents.hold=never"]),
}


def batches(shape, first, rows, offset):
    step = max(1, BATCH * 16 // max(shape.width, 16))
    for start in range(first, first + rows, step):
        made = samples(start, min(step, first + rows - start), shape.entities, shape.width)
        pairs = [
            (sample[0].encode(), value)
            for row, sample in enumerate(made, start)
            for value in shape.write(row, *sample)
        ]
        for at in range(0, len(pairs), BATCH):
            keys, values = map(list, zip(*pairs[at : at + BATCH], strict=True))
            offsets = np.arange(offset, offset := offset + len(keys))
            yield Records(offsets, keys, values, offsets + 1_798_761_600_000)


def cost(pipeline, stream):
    """Microseconds of CPU for each record, and the next offset."""
    spent = count = 0
    for records in stream:
        started = time.process_time()
        rows = pipeline.builder.from_records(records).rows
        if len(rows):
            list(map(encode, pipeline.score(rows).alerts()))
        spent += time.process_time() - started
        count += len(records)
    return spent / count * 1e6, int(records.offsets[-1]) + 1


def measure(shape, registry):
    overrides = [f"input.features={feature_names(shape.width)}", "input.entity=host"]
    settings = load_settings(None, [*overrides, f"schema_registry.url={registry}", *shape.settings])
    pipeline, costs, first, offset = Pipeline(settings, "metrics"), [], 0, 0
    for rows in (WARM_ROWS * shape.entities, shape.rows, 10 * shape.rows):
        spent, offset = cost(pipeline, batches(shape, first, rows, offset))
        costs.append(spent)
        first += rows
    return costs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="parts of the names of the shapes to run")
    only = parser.parse_args().only or [""]
    with serving({"/schemas/ids/1": {"schema": orjson.dumps(AVRO).decode()}}) as server:
        registry = server.url
        measure(Shape(entities=1, rows=100), registry)  # Loads the compiled code.
        results = {
            name: measure(shape, registry)
            for name, shape in SHAPES.items()
            if any(part in name for part in only)
        }
    base = next(iter(results.values()))[-1]
    print_table(
        ["Shape", "Warming up", "Warm", "Ten times as many", "Against the first"],
        [
            [name, *(f"{spent:,.1f} µs" for spent in costs), f"{costs[-1] / base:,.1f}x"]
            for name, costs in results.items()
        ],
    )


if __name__ == "__main__":
    main()
