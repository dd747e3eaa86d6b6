"""The topics that the worker uses: creating them, and knowing their limits."""

import logging
import math
import time

from worker.config import Settings
from worker.errors import FatalError, Unavailable
from worker.stream.clients.interface import TIMEOUT_SECONDS, Client, Layout
from worker.stream.sample import no_such_topic

log = logging.getLogger(__name__)

STATE_CONFIG = {
    "cleanup.policy": "compact",
    # A restore reads whatever is not yet compacted, and the newest segment never is.
    "segment.bytes": str(16 * 2**20),
    "segment.ms": "3600000",
    "min.cleanable.dirty.ratio": "0.2",
    "delete.retention.ms": "3600000",
}
_DEFAULT_MESSAGE_BYTES = 1_000_000
_LARGEST_BYTES = 64 * 2**20  # A topic may allow more than a client can be set to.
_SMALLEST_MESSAGE_BYTES = 1000  # Below this neither an alert nor a producer's batch fits.
_ASSUMED_RETENTION_MS = 4 * 3_600_000
_SHARE_OF_RETENTION = 0.25


class Topics:
    def __init__(self, client: Client, settings: Settings) -> None:
        """Creates the output topics that are missing."""
        self._client = client
        self._input = settings.input.topic
        self._state = settings.state_topic
        existing = client.topics()
        if self._input not in existing:
            raise Unavailable(no_such_topic(self._input, existing))
        self.partitions = self.partitions_at_start = existing[self._input].partitions

        output = settings.output
        published = (output.alerts_topic, output.incidents_topic, output.dead_letter_topic)
        names = [*dict.fromkeys(filter(None, published)), self._state]
        self._create([name for name in names if name not in existing], existing[self._input])
        configs = {name: client.topic_config(name) for name in names}
        self._require_compaction(configs[self._state])
        self.message_bytes = {
            name: min(int(config.get("max.message.bytes", _DEFAULT_MESSAGE_BYTES)), _LARGEST_BYTES)
            for name, config in configs.items()
        }

        # A restore replays the input since the checkpoint, so that input must still be there.
        retention = client.topic_config(self._input)
        self.replayable_bytes = _share(retention.get("retention.bytes", -1))
        self.replayable_seconds = settings.state.max_age_seconds or (
            _share(retention.get("retention.ms", _ASSUMED_RETENTION_MS)) / 1000
        )

    def cover(self, partition: int) -> None:
        """Give the state topic a partition of this number, as the input may have grown."""
        existing = self._partition_counts()
        if self._state not in existing:
            raise FatalError(f"the state topic {self._state} is gone; restart to learn afresh")
        self.partitions = max(existing.get(self._input, 0), partition + 1)
        if existing[self._state] <= partition:
            self._client.add_partitions(self._state, self.partitions)
            self._await({self._state: partition + 1})

    def shrink(self, topic: str) -> None:
        """The broker refused a size that it had not ruled out, so assume half."""
        if self.message_bytes[topic] <= _SMALLEST_MESSAGE_BYTES:
            raise FatalError(f"topic {topic} refuses our messages: raise its max.message.bytes")
        self.message_bytes[topic] = max(_SMALLEST_MESSAGE_BYTES, self.message_bytes[topic] // 2)

    def _partition_counts(self) -> dict[str, int]:
        return {name: layout.partitions for name, layout in self._client.topics().items()}

    def _create(self, missing: list[str], like_input: Layout) -> None:
        """As durable as the input: a broker's default is often a single replica."""
        try:
            for name in missing:
                if name == self._state:
                    self._client.create_topic(name, like_input, STATE_CONFIG)
                else:
                    self._client.create_topic(name, like_input._replace(partitions=-1), {})
                log.info("created topic %s", name)
        except (FatalError, Unavailable) as error:
            existing = self._client.topics()
            needed = ", ".join(self._describe(name) for name in missing if name not in existing)
            raise type(error)(f"{error} Please create: {needed}") from None
        self._await(dict.fromkeys(missing, 1))

    def _describe(self, name: str) -> str:
        if name != self._state:
            return name
        return f"{name} (partitions: {self.partitions_at_start}, cleanup.policy=compact)"

    def _await(self, partitions: dict[str, int]) -> None:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while partitions:
            existing = self._partition_counts()
            if all(existing.get(name, 0) >= count for name, count in partitions.items()):
                return
            if time.monotonic() > deadline:
                raise Unavailable(f"waiting for the brokers to show {', '.join(partitions)}")
            time.sleep(0.05)

    def _require_compaction(self, config: dict[str, str]) -> None:
        policy = config.get("cleanup.policy", "compact")
        if policy != "compact":
            raise FatalError(
                f"the state topic {self._state} has cleanup.policy={policy}, so Kafka would "
                "delete models that are still needed. Set cleanup.policy=compact."
            )


def _share(retention: str | int) -> float:
    return math.inf if int(retention) < 0 else int(retention) * _SHARE_OF_RETENTION
