import gzip
from pathlib import Path

import msgspec
import pytest

from tests.state.pipelines import feed, new_pipeline
from tests.stream.fleet import fleet
from worker.errors import UnusableState
from worker.state import format as state_format
from worker.state.format import Keys
from worker.state.store import Store, StoredRecords

RECORDS = fleet(hosts=3, rows=3000)
FIXTURES = Path(__file__).parent / "fixtures"


def restore(log, *overrides, group="group"):
    stored = StoredRecords(Keys("metrics", group))
    stored.absorb(log)
    pipeline = new_pipeline(*overrides)
    return pipeline, Store(stored, pipeline)


def save(store, offset):
    """The records of a checkpoint, up to the deletions that follow it."""
    entries = [*store.checkpoint(offset), store.progress(offset)]
    store.committed([])
    return entries + store.garbage


def test_a_checkpoint_cut_short_anywhere_leaves_a_whole_one():
    pipeline, store = restore([])
    feed(pipeline, RECORDS, 0, 1600)
    log = save(store, 1600)
    feed(pipeline, RECORDS, 1600, 4000)
    second = save(store, 4000)
    expected = feed(pipeline, RECORDS, 4000, 6000)
    assert expected
    seen = set()
    for cut in range(len(second) + 1):
        restored, store = restore(log + second[:cut])
        seen.add(store.restored.saved)
        if store.restored.saved < 4000:
            feed(restored, RECORDS, store.restored.saved, 4000)
        assert feed(restored, RECORDS, 4000, 6000) == expected
    assert seen == {1600, 4000}


def test_an_unchanged_entity_is_not_written_again():
    pipeline, store = restore([])
    feed(pipeline, fleet(hosts=20, rows=400), 0, 8000)
    save(store, 8000)
    everything = store.checkpoint_bytes
    feed(pipeline, RECORDS, 0, 1)
    save(store, 8001)
    assert store.checkpoint_bytes < everything / 5


def test_what_earlier_owners_left_behind_is_deleted():
    log, sizes = [], []
    for _ in range(4):
        pipeline, abandoned = restore(log)
        feed(pipeline, RECORDS, 0, 1)
        log += abandoned.checkpoint(1)
        pipeline, store = restore(log)
        feed(pipeline, RECORDS, 0, 1)
        log += save(store, 1)
        sizes.append(sum(value is not None for value in dict(log).values()))
    assert len(set(sizes)) == 1


def test_a_late_write_by_an_earlier_owner_does_not_count():
    pipeline, zombie = restore([])
    feed(pipeline, RECORDS, 0, 900)
    log = save(zombie, 900)
    successor, store = restore(log)
    feed(successor, RECORDS, 900, 3000)
    log += save(store, 3000)
    feed(pipeline, RECORDS, 900, 1000)
    log += [*zombie.checkpoint(1000), zombie.progress(1000)]
    assert restore(log)[1].restored.saved == 3000


def test_state_of_another_group_or_other_features_is_not_used():
    pipeline, store = restore([])
    feed(pipeline, RECORDS, 0, 900)
    log = save(store, 900)
    assert restore(log, group="group/chunk")[1].restored is None
    relearning, store = restore(log, "input.features=[f0, f1]")
    assert relearning.detector is None
    assert not any(len(value or b"") > 2000 for value in dict(log + save(store, 900)).values())


def test_every_damaged_or_missing_chunk_is_noticed():
    pipeline, store = restore([])
    feed(pipeline, RECORDS, 0, 900)
    log = save(store, 900)
    for key, value in log:
        with pytest.raises(UnusableState, match="damaged"):
            restore([*log, (key, bytes([value[0]]) + value[1:-1] + bytes([value[-1] ^ 1]))])
        if b"/chunk/" in key:
            with pytest.raises(UnusableState, match="missing"):
                restore([*log, (key, None)])


def test_a_newer_format_is_named(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(state_format, "FORMAT", 2)
        log = save(restore([])[1], 0)
    with pytest.raises(UnusableState, match="has format 2, and this release reads format 1"):
        restore(log)


def test_format_1_opens_whole():
    """The fixture was written by `python -m tests.state.write_fixture`. Never write it again."""
    fixture = msgspec.msgpack.decode(gzip.decompress((FIXTURES / "format-1.gz").read_bytes()))
    pipeline, store = restore(fixture["log"], *fixture["settings"])
    assert (store.loaded.kept, store.loaded.notes) == (True, [])
    assert store.announced == pipeline.incidents.open
    assert list(store.announced) == fixture["open"] != []
    records = [(None, None)] * store.restored.saved + fixture["later_records"]
    messages = feed(pipeline, records, store.restored.saved, len(records))
    assert [[message.type, message.id] for message in messages] == fixture["later_messages"]
