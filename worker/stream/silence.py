"""Which entities with an open incident have stopped sending."""

from worker.pipeline import Pipeline


class Silence:
    def __init__(self, limit_seconds: float) -> None:
        self._limit = limit_seconds
        self._heard: dict[str, tuple[int, float]] = {}  # Entity -> its row count, and since when.

    def reset(self) -> None:
        """After an outage, which producers suffered too."""
        self._heard.clear()

    def silent(self, pipeline: Pipeline, now: float, caught_up_to: float | None) -> list[str]:
        """Everything sent before the time `caught_up_to` has been read, so lag is not silence."""
        if pipeline.detector is None:
            return []
        before, self._heard = self._heard, {}
        for entity in pipeline.incidents.open:
            rows = pipeline.detector.rows_seen(entity)
            unchanged = entity in before and before[entity][0] == rows
            self._heard[entity] = before[entity] if unchanged else (rows, now)
        if caught_up_to is None:
            return []
        return [e for e, (_, since) in self._heard.items() if caught_up_to - since >= self._limit]
