"""When a partition's models are saved.

Between checkpoints the input itself is the log: a restore replays it. Spacing them by input
read, not by time, keeps state traffic a fixed share of the input at any message rate.
"""

import time

from worker.config import Settings
from worker.ingest.types import Records
from worker.stream.topics import Topics

# The slower client takes longer to replay, and saving is a smaller part of its time.
_DEFAULT_RATIOS = {"confluent": 5.0, "kafka-python": 2.5}
_SMALLEST_CHECKPOINT_BYTES = 64 * 1024
_SIZES_SAMPLED = 64  # Of each batch.
_OLD_INPUT_SECONDS = 60  # A backlog is old from the start; do not save after each batch of it.


class CheckpointSchedule:
    def __init__(self, settings: Settings, topics: Topics, forced: bool) -> None:
        ratio = settings.state.input_ratio
        self._ratio = _DEFAULT_RATIOS[settings.kafka.client] if ratio is None else ratio
        self._topics = topics
        self.reset()
        self.forced = forced

    def reset(self) -> None:
        self.forced = False
        self._bytes = 0
        self._oldest: float | None = None  # When the first record since the checkpoint was made.
        self.since = time.monotonic()

    @property
    def unsaved(self) -> bool:
        return self._oldest is not None

    def count(self, records: Records) -> None:
        sample = records.values[:: len(records) // _SIZES_SAMPLED | 1]
        self._bytes += sum(map(len, filter(None, sample))) * len(records) // len(sample)
        if self._oldest is None:
            self._oldest = min(time.time(), records.timestamps[0] / 1000)

    def due(self, last_checkpoint_bytes: int) -> bool:
        if self._oldest is None:
            return False
        enough = self._ratio * max(last_checkpoint_bytes, _SMALLEST_CHECKPOINT_BYTES)
        max_age = self._topics.replayable_seconds
        return self._bytes >= min(enough, self._topics.replayable_bytes) or (
            time.time() - self._oldest >= max_age
            and time.monotonic() - self.since >= min(max_age, _OLD_INPUT_SECONDS)
        )
