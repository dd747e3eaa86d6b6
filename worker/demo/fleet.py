"""A simulated fleet of pumps, whose sensors follow two hidden loads: demand and weather."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import count, cycle

import msgspec
import numpy as np

TICKS_PER_SECOND = 10  # Each pump sends one message a tick.
PUMPS = [f"pump-{number}" for number in range(1, 9)]
MARK = b'"simulated":true'

# Name: (usual value, response to demand, response to weather, noise).
_SENSORS = {
    "rpm": (1450, 120, 0, 4),
    "flow_m3h": (82, 9, -0.5, 0.35),
    "pressure_bar": (5.2, 0.7, 0, 0.025),
    "current_a": (31, 4.5, 0.4, 0.15),
    "power_kw": (18.5, 3, 0.2, 0.1),
    "motor_c": (68, 4, 5, 0.25),
    "bearing_c": (54, 2, 4.5, 0.2),
    "vibration": (2.4, 0.4, 0.1, 0.02),
}
INPUT = {"entity": "pump", "time": "time", "features": list(_SENSORS)}  # How to read the messages.

# Shifts, in multiples of the noise. Each is smaller than the sensor's everyday swing, so a fixed
# limit would seldom see it: what breaks is the relation between sensors.
_FAULTS = {
    "worn bearing": {"vibration": 14, "bearing_c": 10},
    "clogged outlet": {"flow_m3h": -14, "pressure_bar": 10},
    "blocked fan": {"motor_c": 12},
    "bad current sensor": {"current_a": -12},
    "slipping coupling": {"rpm": -12},
}
_LOAD_PERIODS = np.array([[130, 340], [270, 610]])  # In ticks; two waves for each load.


@dataclass(frozen=True)
class Fault:
    pump: str
    name: str
    ticks: range


def faults(first: int, length: int, every: int) -> Iterator[Fault]:
    """An endless series of faults, each on another pump than the last."""
    pumps = cycle(PUMPS[2::3] + PUMPS[0::3] + PUMPS[1::3])
    for start, pump, name in zip(count(first, every), pumps, cycle(_FAULTS)):
        yield Fault(pump, name, range(start, start + length))


class Fleet:
    def __init__(self, seed: int = 0) -> None:
        self._random = np.random.default_rng(seed)
        table = np.array(list(_SENSORS.values()))
        self._noise = table[:, 3]
        self._responses = table[:, 1:3].T
        self._usual = table[:, 0] * self._random.uniform(0.85, 1.15, (len(PUMPS), len(_SENSORS)))
        self._phases = self._random.uniform(0, 2 * np.pi, (len(PUMPS), *_LOAD_PERIODS.shape))

    def messages(
        self, tick: int, time: datetime, fault: Fault | None = None
    ) -> list[tuple[bytes, bytes]]:
        """The key and value that each pump sends at this tick."""
        loads = np.sin(2 * np.pi * tick / _LOAD_PERIODS + self._phases).mean(axis=2)
        noise = self._random.standard_normal(self._usual.shape)
        if fault is not None and tick in fault.ticks:
            noise[PUMPS.index(fault.pump)] += [
                _FAULTS[fault.name].get(name, 0) for name in _SENSORS
            ]
        readings = (self._usual + loads @ self._responses + noise * self._noise).round(3).tolist()
        return [_message(pump, time, values) for pump, values in zip(PUMPS, readings, strict=True)]


def _message(pump: str, time: datetime, values: list[float]) -> tuple[bytes, bytes]:
    sensors = dict(zip(_SENSORS, values, strict=True))
    message = {"pump": pump, "time": time, **sensors, "simulated": True}
    return pump.encode(), msgspec.json.encode(message)
