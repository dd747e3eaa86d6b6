"""Reading the input topic without joining the group or writing anything."""

import time
from collections.abc import Collection, Iterator
from contextlib import closing
from difflib import get_close_matches

import numpy as np

from worker.config import Settings
from worker.errors import Unavailable, UserError
from worker.ingest.types import Records
from worker.stream.clients import connect
from worker.stream.clients.interface import Client

_STALL_SECONDS = 60


def no_such_topic(topic: str, existing: Collection[str]) -> str:
    hint = "".join(f"; did you mean {name}?" for name in get_close_matches(topic, existing, n=1))
    return f"input.topic {topic} does not exist, or this user may not see it{hint}"


def input_partitions(client: Client, topic: str) -> int:
    existing = client.topics()
    if topic not in existing:
        raise UserError(no_such_topic(topic, existing))
    return existing[topic].partitions


def read_topic(settings: Settings, *, last: int | None = None) -> Iterator[tuple[int, Records]]:
    """Batches up to the present end: everything, or each partition's `last` offsets."""
    topic = settings.input.topic
    with closing(connect(settings.kafka)) as client:
        firsts = client.offsets(topic, range(input_partitions(client, topic)), "first")
        ends = client.offsets(topic, firsts, "committed_end")
        ends = {partition: end for partition, end in ends.items() if end > firsts[partition]}
        with closing(client.reader(topic)) as reader:
            for partition, end in ends.items():
                reader.start(partition, max(firsts[partition], end - (last or end)))
            heard = time.monotonic()
            while ends:
                for partition, records in reader.poll(0.1, 5000):
                    if count := int(np.searchsorted(records.offsets, ends.get(partition, 0))):
                        yield partition, records.between(0, count)
                    heard = time.monotonic()
                for partition in [p for p in ends if (reader.position(p) or 0) >= ends[p]]:
                    reader.stop(partition)
                    del ends[partition]
                if time.monotonic() - heard > _STALL_SECONDS:
                    raise Unavailable(f"topic {topic} gave nothing for {_STALL_SECONDS} s")
