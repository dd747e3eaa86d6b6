"""Sends the fleet's messages to a topic: a healthy history at once, then the rest in real time."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from worker.demo.fleet import PUMPS, TICKS_PER_SECOND, Fault, Fleet
from worker.stream.clients.interface import Client, Outgoing

HISTORY_TICKS = 1000
_TICK = timedelta(seconds=1 / TICKS_PER_SECOND)


class Feed:
    """Live ticks count from 0; those of the history are negative."""

    def __init__(self, client: Client, topic: str, faults: Iterator[Fault]) -> None:
        self._producer = client.producer(None, batch_bytes=2**18, message_bytes=2**19)
        self._topic = topic
        self._fleet = Fleet()
        self._faults = faults
        self._fault = next(faults, None)
        self._started: tuple[datetime, float] | None = None  # By the wall and a steady clock.
        self.ticks = 0  # Live ticks sent so far.
        self.injected: list[Fault] = []

    @property
    def sent(self) -> int:
        return (HISTORY_TICKS + self.ticks) * len(PUMPS)

    def send_history(self) -> None:
        now = _now()
        for tick in range(-HISTORY_TICKS, 0):
            self._send(tick, now + tick * _TICK)
        self._producer.flush()

    def send_due(self, last: float) -> list[Fault]:
        """Sends the ticks whose time has come, up to `last` in all. Returns faults that began."""
        self._started = self._started or (_now(), time.monotonic())
        due = (time.monotonic() - self._started[1]) * TICKS_PER_SECOND
        known = len(self.injected)
        while self.ticks <= due and self.ticks < last:
            if self._fault and self.ticks == self._fault.ticks.stop:
                self._fault = next(self._faults, None)
            if self._fault and self.ticks == self._fault.ticks.start:
                self.injected.append(self._fault)
            self._send(self.ticks, self._started[0] + self.ticks * _TICK)
            self.ticks += 1
        self._producer.flush()
        return self.injected[known:]

    def tick_at(self, moment: datetime) -> int:
        return -1 if self._started is None else round((moment - self._started[0]) / _TICK)

    def close(self) -> None:
        self._producer.close()

    def _send(self, tick: int, moment: datetime) -> None:
        messages = self._fleet.messages(tick, moment, self._fault)
        self._producer.send(Outgoing(self._topic, key, value) for key, value in messages)


def _now() -> datetime:
    now = datetime.now(UTC)
    return now.replace(microsecond=now.microsecond // 1000 * 1000)
