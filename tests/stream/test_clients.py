"""One contract, both clients, real Kafka."""

import threading
import time
from contextlib import ExitStack, closing, suppress
from types import SimpleNamespace

import pytest
from confluent_kafka import TopicPartition
from kafka.partitioner.default import murmur2

from tests.kafka_broker import free_port
from tests.kafka_tools import unique, wait_for
from worker.config import KafkaSettings
from worker.errors import FatalError, Unavailable, UserError
from worker.stream.clients import connect
from worker.stream.clients.deadline import within
from worker.stream.clients.interface import Change, Committed, Layout, Outgoing, TooLarge


@pytest.fixture
def keep():
    with ExitStack() as stack:
        yield lambda resource: stack.enter_context(closing(resource))


@pytest.fixture
def client(kafka, client_name, keep):
    settings = KafkaSettings(
        bootstrap_servers=kafka.address, client=client_name, group_id=unique("group")
    )
    return keep(connect(settings))


def join(member):
    def changes():
        assert member.poll(0.05, 100) == []
        return member.changes()

    return wait_for(changes, "an assignment")


def take(source, count):
    taken = []

    def enough():
        for _, records in source.poll(0.05, 1000):
            taken.extend(zip(records.offsets.tolist(), records.values, strict=True))
        return len(taken) >= count

    wait_for(enough, f"{count} records")
    return taken


def transactional(client):
    return client.producer(unique("transaction"), 100_000, 1_000_000)


def test_topics_are_created_described_and_grown(client):
    name = unique("topic")
    assert name not in client.topics()
    assert client.topic_config(name) == {}
    for _ in range(2):
        client.create_topic(name, Layout(2, 1), {"cleanup.policy": "compact"})
    wait_for(lambda: client.topics().get(name) == (2, 1), "the topic")
    for _ in range(2):
        client.add_partitions(name, 3)
    wait_for(lambda: client.topics()[name].partitions == 3, "a third partition")
    assert client.topic_config(name)["cleanup.policy"] == "compact"


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_reads_compressed_records(kafka, client, keep, codec):
    topic = kafka.create_topic()
    kafka.send(topic, [(b"key", b"x" * 500)] * 20, **{"compression.type": codec})
    reader = keep(client.reader(topic))
    reader.start(0, 5)
    assert take(reader, 15) == [(offset, b"x" * 500) for offset in range(5, 20)]


@pytest.mark.timeout(120)
def test_a_poll_does_not_hold_a_lone_record_back_until_its_timeout(kafka, client, keep):
    topic = kafka.create_topic()
    kafka.send(topic, [(None, b"lone")])
    reader = keep(client.reader(topic))
    reader.start(0, 0)
    [(_, records)] = reader.poll(300, 1000)
    assert records.values == [b"lone"]


def test_a_fetch_that_starts_over_within_a_confluent_poll_repeats_nothing(kafka, keep):
    topic = kafka.create_topic()
    kafka.send(topic, [(None, b"%d" % number) for number in range(10)])
    client = keep(connect(KafkaSettings(bootstrap_servers=kafka.address, client="confluent")))
    reader = keep(client.reader(topic))
    reader.start(0, 5)
    real = reader._consumer

    def consume(limit, timeout):
        if limit > 1:
            real.seek(TopicPartition(topic, 0, 3))
        return real.consume(limit, 30)

    reader._consumer = SimpleNamespace(consume=consume, close=real.close)
    [(_, records)] = reader.poll(30, 8)
    assert records.offsets.tolist() == list(range(3, 10))


def test_a_confluent_member_that_is_fenced_while_it_only_polls_gives_up(kafka, keep):
    topic = kafka.create_topic()
    static = {"client": "confluent", "options": {"group.instance.id": "pod-0"}}
    settings = KafkaSettings(bootstrap_servers=kafka.address, group_id=unique("group"), **static)
    client = keep(connect(settings))
    replaced = client.member(topic)
    join(replaced)
    join(keep(client.member(topic)))
    with pytest.raises(FatalError, match="another worker uses"):
        any(replaced.poll(0.5, 100) for _ in range(20))
    with suppress(Unavailable):
        replaced.close()


def test_a_member_starts_paused_and_reads_from_where_it_is_told(kafka, client, keep):
    topic = kafka.create_topic()
    kafka.send(topic, [(None, b"%d" % number) for number in range(10)])
    member = keep(client.member(topic))
    assert join(member) == [Change("assigned", 0)]
    assert member.poll(0.3, 100) == []
    member.resume_at(0, 8)
    assert take(member, 2) == [(8, b"8"), (9, b"9")]
    member.pause(0)
    member.resume_at(0, 3)
    assert member.position(0) in (None, 3), "a position from before the seek would skip records"
    assert take(member, 7)[0] == (3, b"3")
    assert member.committed(0) is None
    member.commit({0: Committed(7, "note")})
    assert member.committed(0) == Committed(7, "note")


def test_partitions_resumed_one_after_another_skip_nothing(kafka, client, keep):
    """librdkafka repeats an offset look-up after half a second, so some resume just then."""
    resume_after = dict(enumerate([0, 0.02, 0.37, 0.51, 0.55, 0.6]))
    topic = kafka.create_topic(len(resume_after))
    seen = {partition: [] for partition in resume_after}
    producer = keep(client.producer(None, 100_000, 1_000_000))
    member = keep(client.member(topic))
    while not member.changes():
        member.poll(0.01, 100)
    assigned, sent = time.monotonic(), 0

    def read():
        for partition, records in member.poll(0.003, 1000):
            seen[partition] += records.offsets.tolist()
        return all(offsets[-1:] == [sent - 1] for offsets in seen.values())

    while (elapsed := time.monotonic() - assigned) < 2 or resume_after:
        for partition in [p for p, delay in resume_after.items() if delay <= elapsed]:
            member.resume_at(partition, 0)
            del resume_after[partition]
        if sent < elapsed / 0.3:
            producer.send(Outgoing(topic, None, b"x", partition) for partition in seen)
            producer.flush()
            sent += 1
        read()
    wait_for(read, "the last records", 20)
    assert all(offsets == list(range(sent)) for offsets in seen.values())


def test_an_offset_out_of_range_is_an_error_not_a_silent_jump(kafka, client, keep):
    member = keep(client.member(kafka.create_topic()))
    join(member)
    member.resume_at(0, 50)
    with pytest.raises(Unavailable):
        take(member, 1)


def test_only_committed_transactions_are_read_and_the_position_passes_the_rest(kafka, client, keep):
    topic = kafka.create_topic()
    for value, commit in [(b"aborted", False), (b"kept", True), (b"aborted", False)]:
        with closing(transactional(client)) as producer:
            producer.begin()
            producer.send([Outgoing(topic, b"key", value)])
            producer.flush()
            if commit:
                producer.commit()
            else:
                assert client.offsets(topic, [0], "committed_end") != client.offsets(
                    topic, [0], "end"
                )
    reader = keep(client.reader(topic))
    reader.start(0, 0)
    assert [value for _, value in take(reader, 1)] == [b"kept"]
    wait_for(lambda: reader.poll(0.05, 10) == [] and reader.position(0) == 6, "the last marker")


@pytest.mark.parametrize("limit", [1, 7, 1000])
def test_polls_that_cut_through_batches_give_each_record_once_and_whole(kafka, client, keep, limit):
    topic = kafka.create_topic()
    for name, commit in [(b"a", True), (b"aborted", False), (b"b", True)]:
        with closing(transactional(client)) as producer:
            producer.begin()
            producer.send(
                Outgoing(topic, b"%d" % n, name if n % 5 else None, 0, [("n", b"%d" % n)] * (n % 2))
                for n in range(20)
            )
            producer.flush()
            if commit:
                producer.commit()
    expected = [
        (m.offset(), m.key(), m.value(), m.timestamp()[1], m.headers() or [])
        for m in kafka.read(topic)[3:]
    ]
    reader, taken = keep(client.reader(topic)), []
    reader.start(0, 3)

    def has_all():
        for _, got in reader.poll(0.05, limit):
            assert len(got) <= limit
            headers = map(got.headers, range(len(got)))
            fields = got.offsets.tolist(), got.keys, got.values, got.timestamps[:].tolist(), headers
            taken.extend(zip(*fields, strict=True))
            assert reader.position(0) > taken[-1][0]
        return len(taken) >= 37

    wait_for(has_all, "all records")
    assert taken == expected
    assert [offset for offset, *_ in taken] == [*range(3, 20), *range(42, 62)]


def test_a_transaction_from_an_old_generation_is_refused_and_leaves_nothing(kafka, client, keep):
    topic, output = kafka.create_topic(), kafka.create_topic()
    with closing(client.member(topic)) as evicted:
        join(evicted)
        stale = evicted.membership()
    member = keep(client.member(topic))
    join(member)
    name = unique("transaction")
    with closing(client.producer(name, 100_000, 1_000_000)) as producer:
        producer.begin()
        producer.send([Outgoing(output, b"key", b"from a zombie")])
        producer.flush()
        with pytest.raises(Unavailable):
            producer.add_offsets(topic, {0: Committed(99, "")}, stale)
    producer = keep(client.producer(name, 100_000, 1_000_000))
    producer.begin()
    producer.send([Outgoing(output, b"key", b"from the owner")])
    producer.flush()
    producer.add_offsets(topic, {0: Committed(1, "")}, member.membership())
    producer.commit()
    assert member.committed(0).offset == 1
    assert [m.value() for m in wait_for(lambda: kafka.read(output), "output")] == [
        b"from the owner"
    ]


def test_a_record_that_the_broker_refuses_fails_the_flush(kafka, client, keep):
    topic = kafka.create_topic(config={"max.message.bytes": "2000"})
    producer = keep(transactional(client))
    producer.begin()
    producer.send([Outgoing(topic, b"key", b"x" * 5000)])
    with pytest.raises(TooLarge) as caught:
        producer.flush()
    assert caught.value.topic == topic


def test_a_call_that_hangs_is_given_up_on():
    never = threading.Event()
    with pytest.raises(Unavailable, match="cannot commit: no answer"):
        within(0.01, "commit", never.wait)
    never.set()


def test_keys_go_to_the_partition_that_javas_producer_would_choose(kafka, client, keep):
    topic = kafka.create_topic(5)
    producer = keep(client.producer(None, 100_000, 1_000_000))
    producer.send(Outgoing(topic, b"host-%d" % number, b"") for number in range(20))
    producer.flush()
    placed = {message.key(): message.partition() for message in kafka.read(topic)}
    assert len(placed) == 20
    assert placed == {key: (murmur2(key) & 0x7FFFFFFF) % 5 for key in placed}


def test_a_group_settles_although_each_poll_is_short(kafka, client, keep):
    topic = kafka.create_topic(2)
    member = keep(client.member(topic))
    changes = []
    deadline = time.monotonic() + 60
    while len(changes) < 2 and time.monotonic() < deadline:
        member.poll(0, 10)
        changes += member.changes()
        time.sleep(0.1)
    assert sorted(changes) == [Change("assigned", 0), Change("assigned", 1)]


@pytest.mark.parametrize(
    ("option", "complaint"),
    [("enable_auto_commit", "cannot be set"), ("no_such_option", "no_such_option")],
)
def test_unsafe_and_unknown_options_are_refused(client_name, option, complaint):
    address = f"127.0.0.1:{free_port()}"
    with pytest.raises(UserError, match=complaint):
        connect(KafkaSettings(bootstrap_servers=address, client=client_name, options={option: 1}))
