"""Holds what the worker published against the faults that were injected."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from worker.demo.fleet import Fault
from worker.events import Incident


@dataclass(frozen=True)
class Catch:
    incident: Incident
    readings: int  # How many faulty readings it took.


@dataclass(frozen=True)
class Scorecard:
    faults: dict[Fault, Catch | None]
    other_incidents: list[Incident]  # Those that were not the first of any fault.

    @property
    def caught(self) -> int:
        return sum(catch is not None for catch in self.faults.values())


def score(
    faults: Sequence[Fault], incidents: Sequence[Incident], tick_at: Callable[[datetime], int]
) -> Scorecard:
    """A fault is caught if an incident opens on its pump while it lasts."""
    card = Scorecard(dict.fromkeys(faults), [])
    for incident in incidents:
        if incident.status != "firing" or incident.started is None:
            continue
        tick = tick_at(datetime.fromisoformat(incident.started))
        for fault, catch in card.faults.items():
            if catch is None and fault.pump == incident.entity and tick in fault.ticks:
                card.faults[fault] = Catch(incident, tick - fault.ticks.start + 1)
                break
        else:
            card.other_incidents.append(incident)
    return card
