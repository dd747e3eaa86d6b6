from tests.ingest.support import builder, records
from worker.ingest import SpreadWatch


def observe(watch, partition, keys, partitions=2, entity="host"):
    batch = records([{"host": "h", "a": 1}] * len(keys), keys)
    made = builder(features=["a"], entity=entity, partitions=partitions)
    return watch.observe(partition, batch, made.from_records(batch))


def test_an_entity_on_two_partitions_is_reported_once_and_counted_while_it_lasts():
    watch = SpreadWatch()
    assert observe(watch, 0, [b"h"]) is None
    assert "'h' is on partitions 0 and 1" in observe(watch, 1, [b"h"])
    assert (observe(watch, 0, [b"h"]), watch.spread_entities) == (None, 1)
    for _ in range(200):
        observe(watch, 0, [b"h"])
    assert watch.spread_entities == 0


def test_one_partition_is_enough_to_doubt_the_keys():
    assert "no key" in observe(SpreadWatch(), 0, [None])
    assert "different keys" in observe(SpreadWatch(), 0, [b"1", b"2"])
    assert observe(SpreadWatch(), 0, [None], partitions=1) is None
    assert observe(SpreadWatch(), 0, [None], entity=None) is None
