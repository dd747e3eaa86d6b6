"""Drives the compiled loop, and does what it hands back between rows."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from worker.detect import layout as at
from worker.detect.batch import Batch
from worker.detect.clock import Clock, Times
from worker.detect.entity import Entity
from worker.detect.learning import Learner
from worker.detect.recipe import Recipe
from worker.detect.roster import Roster
from worker.detect.settings import EntitySettings
from worker.detect.verdicts import Reason, RowStatus, Transition


@dataclass
class Events:
    """What a batch caused, apart from scores."""

    transitions: list[Transition] = field(default_factory=list)
    refit_seconds: list[float] = field(default_factory=list)
    failed_refits: int = 0
    evicted: int = 0


class Engine:
    def __init__(self, recipe: Recipe, limits: EntitySettings, timer: Callable[[], float]) -> None:
        self.recipe = recipe
        self.roster = Roster(limits.max_per_partition)
        self.clock = Clock(longest_step=limits.idle_seconds / 4)
        self.frozen = False
        self._idle_seconds = limits.idle_seconds
        self._timer = timer

    def run(self, batch: Batch, times: Times | None) -> Events:
        events, clock, rules = Events(), self.clock, batch.rules[0]
        rules["first_row"], rules["alerts"] = clock.rows, 0
        start = 0
        while start < len(batch.values):
            stop = min(start + clock.rows_to_tick, len(batch.values))
            rules["time"] = clock.seconds
            self._run_between(batch, start, stop, events)
            ticked = clock.advance(start, stop, times)
            if ticked and not self.frozen:  # A frozen model could not be learned again.
                events.evicted += self.roster.evict_idle(clock.seconds - self._idle_seconds)
            start = stop
        self.roster.tidy()
        return events

    def learner(self, slot: int) -> Learner:
        entity, cell = self.roster.entities.get(slot), self.roster.cells[slot]
        if entity is None:
            entity = self.roster.entities[slot] = Entity(len(self.recipe.features))
            entity.attach(cell)
        return Learner(entity, cell, self.recipe)

    def admit(self, slot: int, row: int) -> None:
        self.roster.admit(slot, row)
        cell = self.roster.cells[slot]
        cell["learning"] = at.FROZEN if self.frozen else at.YOUNG
        cell["due"] = self.recipe.settings.warm_up - 1  # The first row is not stored.
        cell["last_time"], cell["changed"] = self.clock.seconds, 1

    def close_incident(self, row: int, slot: int, reason: Reason, events: Events) -> None:
        events.transitions.append(self._transition(row, slot, reason))
        learner = self.learner(slot)
        if reason == "rebaselined":
            self._refit(learner.adopt_held, events)
        else:
            learner.discard_held()
        learner.end_incident()

    def _run_between(self, batch: Batch, start: int, stop: int, events: Events) -> None:
        while True:
            row, task = batch.run(self.roster.cells, start, stop)
            if task == at.DONE:
                return
            slot, start = int(batch.slots[row]), row + 1
            if task == at.ADMIT:
                if self._try_to_admit(slot, int(batch.rules[0]["first_row"]) + row, events):
                    start = row
                else:
                    batch.flags[at.STATUS, row] = RowStatus.OVERFLOW.value
            elif task == at.MAKE_ROOM:
                self.learner(slot).entity.make_room(self.roster.cells[slot])
                start = row
            elif task in (at.LEARN, at.REFIT):
                learner = self.learner(slot)
                if learner.take_in() or task == at.REFIT:
                    self._refit(learner.refit, events)
            elif task == at.RELEARN:
                self.learner(slot).start_over()
            elif task == at.OPENED:
                events.transitions.append(self._transition(row, slot, None))
                self.learner(slot).begin_incident()
                batch.flags[at.IN_INCIDENT, row] = True
            else:
                reason: Reason = "recovered" if task == at.RECOVERED else "rebaselined"
                self.close_incident(row, slot, reason, events)
                batch.flags[at.IN_INCIDENT, row] = False

    def _try_to_admit(self, slot: int, row: int, events: Events) -> bool:
        if self.roster.residents >= self.roster.cap:
            if not self.roster.evict_expired(row):
                return False
            events.evicted += 1
        self.admit(slot, row)
        return True

    def _refit(self, refit: Callable[[], None], events: Events) -> None:
        started = self._timer()
        try:
            with np.errstate(all="ignore"):  # A model that is not finite is refused.
                refit()
        except np.linalg.LinAlgError:
            events.failed_refits += 1
        else:
            events.refit_seconds.append(self._timer() - started)

    def _transition(self, row: int, slot: int, reason: Reason | None) -> Transition:
        roster = self.roster
        peak = float(roster.cells[slot]["peak"])
        return Transition(row, roster.names[slot], reason, peak, roster.entities[slot].blame())
