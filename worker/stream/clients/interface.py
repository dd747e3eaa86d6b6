"""What the worker needs of a Kafka client.

Every call returns within a minute or so. It raises Unavailable where trying again may help,
and FatalError where it cannot, such as a missing permission.
"""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple, Protocol

from worker.errors import Unavailable
from worker.ingest.types import Records

TIMEOUT_SECONDS = 10
WRITE_SECONDS = 20

Batches = list[tuple[int, Records]]  # At most one for each partition.


class Outgoing(NamedTuple):
    topic: str
    key: bytes | None
    value: bytes | None
    partition: int | None = None  # None: by the key, as Java's producer would.
    headers: list[tuple[str, bytes]] | None = None


class Layout(NamedTuple):
    """To create a topic, -1 asks for the broker's default."""

    partitions: int
    replicas: int


class Committed(NamedTuple):
    offset: int
    metadata: str


class Change(NamedTuple):
    """Assigned partitions start paused. Lost ones count as revoked."""

    kind: Literal["assigned", "revoked"]
    partition: int


class Membership(NamedTuple):
    member_id: str
    proof: object  # Lets the broker refuse a transaction from an earlier generation.


class TooLarge(Unavailable):
    def __init__(self, topic: str) -> None:
        super().__init__(f"a message was too large for topic {topic}")
        self.topic = topic


class Source(Protocol):
    """Reads one topic, committed records only."""

    def poll(self, timeout: float, limit: int) -> Batches:
        """Returns soon after the first record.

        After an error, such as an offset that has aged out, close it and make another.
        """

    def position(self, partition: int) -> int | None:
        """The next offset, which also moves past transaction markers and aborted records."""

    def close(self) -> None: ...


class Reader(Source, Protocol):
    """Belongs to no group and writes nothing."""

    def start(self, partition: int, offset: int) -> None: ...

    def stop(self, partition: int) -> None: ...


class Member(Source, Protocol):
    """A member of the consumer group."""

    def changes(self) -> list[Change]:
        """What happened since the last call. Apply it before the batches of the same poll."""

    def pause(self, partition: int) -> None: ...

    def resume_at(self, partition: int, offset: int) -> None: ...

    def membership(self) -> Membership | None:
        """None while the broker could not check this member's generation."""

    def committed(self, partition: int) -> Committed | None: ...

    def commit(self, offsets: Mapping[int, Committed]) -> None: ...


class Producer(Protocol):
    """After any error, close it and make another."""

    def send(self, messages: Iterable[Outgoing]) -> None: ...

    def flush(self) -> None:
        """Returns only if the broker acknowledged everything sent."""

    def begin(self) -> None: ...

    def add_offsets(
        self, topic: str, offsets: Mapping[int, Committed], membership: Membership
    ) -> None: ...

    def commit(self) -> None: ...

    def close(self) -> None: ...


class Client(Protocol):
    def topics(self) -> dict[str, Layout]:
        """Each visible topic. Creates none."""

    def create_topic(self, name: str, layout: Layout, config: Mapping[str, str]) -> None:
        """Succeeds also if it exists."""

    def add_partitions(self, name: str, total: int) -> None:
        """Succeeds also if it has that many."""

    def topic_config(self, name: str) -> dict[str, str]:
        """Empty where the broker will not tell."""

    def offsets(
        self,
        topic: str,
        partitions: Iterable[int],
        which: Literal["first", "committed_end", "end"],
    ) -> dict[int, int]:
        """`committed_end` stops at the first open transaction; `end` does not."""

    def member(self, topic: str) -> Member: ...

    def reader(self, topic: str) -> Reader: ...

    def producer(
        self, transactional_id: str | None, batch_bytes: int, message_bytes: int
    ) -> Producer:
        """Aborts any transaction left open under the same id."""

    def close(self) -> None: ...
