"""Writes the fixture of today's state format. Run it once for each new format."""

import gzip

import msgspec

from tests.state.pipelines import feed
from tests.state.test_store import FIXTURES, restore, save
from tests.stream.fleet import as_record, fleet, readings
from worker.state.format import FORMAT

SETTINGS = ["model.window=3000"]


def main():
    # One entity with a full window and an open incident, one young, one warming up.
    records = fleet(hosts=1, rows=4200, faults=[(3950, 4050)])
    others = [as_record("young", row) for row in readings(400)] + [as_record("new", [1.0] * 6)]
    records[3000:3000] = others
    saved = 4000 + len(others)
    pipeline, store = restore([], *SETTINGS)
    feed(pipeline, records, 0, saved)
    log = save(store, saved) + list(map(store.announcement, pipeline.incidents.open.values()))
    fixture = {"settings": SETTINGS, "log": log, "open": list(pipeline.incidents.open)}
    records += [as_record("young", [9.0, 0, 0, 0, 0, 0])]
    fixture["later_records"] = records[saved:]
    later = feed(pipeline, records, saved, len(records))
    fixture["later_messages"] = [(message.type, message.id) for message in later]
    FIXTURES.mkdir(exist_ok=True)
    packed = gzip.compress(msgspec.msgpack.encode(fixture), mtime=0)
    (FIXTURES / f"format-{FORMAT}.gz").write_bytes(packed)


if __name__ == "__main__":
    main()
