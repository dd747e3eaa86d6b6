"""The streaming detector: many entities, each with its own model."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from worker.detect import layout as at
from worker.detect import saved as state
from worker.detect.batch import Batch, make_rules
from worker.detect.clock import Clock
from worker.detect.entity import Entity, Recipe, min_deviations
from worker.detect.layout import Integers, Record
from worker.detect.model import unpack_pca
from worker.detect.overview import summarize
from worker.detect.pca import CorrelationPCA
from worker.detect.roster import Roster
from worker.detect.settings import EntitySettings, IncidentSettings, ModelSettings
from worker.detect.verdicts import Blame, Floats, Overview, Reason, RowStatus, Transition, Verdicts
from worker.errors import UserError

log = logging.getLogger(__name__)

ONLY_ENTITY = ""  # The name used when rows come without entities.
ERROR_SETTINGS = ("error", "components", "rescale", "percentile", "min_deviation")


@dataclass
class _Events:
    """What a batch caused, apart from scores."""

    transitions: list[Transition] = field(default_factory=list)
    refit_seconds: list[float] = field(default_factory=list)
    failed_refits: int = 0
    evicted: int = 0


class Detector:
    """Scores each row, then learns it. Verdicts do not depend on how rows are batched.

    Not safe for use by several threads at once. `timer` serves only to time refits.
    """

    def __init__(
        self,
        features: Sequence[str],
        model: ModelSettings = ModelSettings(),  # noqa: B008 (frozen)
        incidents: IncidentSettings = IncidentSettings(),  # noqa: B008
        entities: EntitySettings = EntitySettings(),  # noqa: B008
        *,
        timer: Callable[[], float] | None = None,
    ) -> None:
        self.features = tuple(features)
        _check_fit(self.features, model)
        minimum = min_deviations(self.features, model.min_deviation)
        self._recipe = Recipe(model, minimum, make_rules(model, incidents))
        self._roster = Roster(entities.max_per_partition)
        self._idle_seconds = entities.idle_seconds
        self._clock = Clock(longest_step=entities.idle_seconds / 4)
        self._timer = timer or float
        self._frozen = False

    def process(
        self,
        values: ArrayLike,
        entities: Sequence[str] | None = None,
        times: Integers | None = None,
        *,
        detail: bool = False,
    ) -> Verdicts:
        """Judge (rows, features) values, NaN where missing. Times are microseconds since 1970."""
        rows = self._as_rows(values, entities, times)
        batch = Batch(rows, self._slots(len(rows), entities), self._recipe.rules, detail)
        events, clock, rules = _Events(), self._clock, self._recipe.rules[0]
        rules["first_row"], rules["alerts"] = clock.rows, 0
        start = 0
        while start < len(rows):
            stop = min(start + clock.rows_to_tick, len(rows))
            rules["time"] = clock.seconds
            self._run(batch, start, stop, events)
            if clock.advance(stop - start, None if times is None else times[start:stop]):
                events.evicted += self._evict_idle()
            start = stop
        self._roster.tidy()
        return _verdicts(batch, events, detail)

    def fit(self, values: ArrayLike, entities: Sequence[str] | None = None) -> None:
        """Fit each entity once, on exactly its rows here, and learn nothing after.

        An entity with fewer than two rows here stays without a model.
        """
        rows = self._as_rows(values, entities, None)
        self._frozen, self._roster = True, Roster(self._roster.cap)
        slots = self._slots(len(rows), entities)
        order = np.argsort(slots, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(slots[order])) + 1) if len(rows) else []
        for own in groups[: self._roster.cap]:
            slot = int(slots[own[0]])
            self._admit(slot, self._clock.rows, _Events())
            try:
                self._entity(slot).freeze(self._roster.cells[slot], rows[own])
            except np.linalg.LinAlgError as error:
                log.warning("No model for %r: %s.", self._roster.names[slot], error)
        self._roster.tidy()

    def close_incident(self, entity: str) -> Transition | None:
        """End an entity's open incident, if it has one, for lack of data."""
        if not self.in_incident(entity):
            return None
        slot = self._roster.slots[entity]
        transition, cell = self._transition(-1, slot, "no_data"), self._roster.cells[slot]
        self._entity(slot).end_incident(cell)
        cell["primed"] = cell["evidence"] = 0
        return transition

    def in_incident(self, entity: str) -> bool:
        slot = self._roster.slots.get(entity)
        return slot is not None and bool(self._roster.cells[slot]["open"])

    def rows_seen(self, entity: str) -> int:
        slot = self._roster.slots.get(entity)
        return 0 if slot is None else int(self._roster.cells[slot]["rows"])

    def overview(self, top: int) -> Overview:
        """Counts over all entities, and the `top` with the highest evidence."""
        return summarize(self._roster, self.features, top)

    def model(self, entity: str = ONLY_ENTITY) -> CorrelationPCA | None:
        """A copy of the entity's present PCA, over its `modelled_features`."""
        slot = self._roster.slots.get(entity, -1)
        found = self._roster.entities.get(slot)
        if found is None or found.model is None:
            return None
        lags = int(self._roster.cells[slot]["lags"])
        return unpack_pca(found.model.copy(), lags, self._recipe.settings.error)

    def modelled_features(self, entity: str = ONLY_ENTITY) -> tuple[str, ...]:
        """The features that the entity's model covers: those for which it has had values."""
        found = self._roster.entities.get(self._roster.slots.get(entity, -1))
        return () if found is None else tuple(self.features[j] for j in found.columns)

    # Saving and loading

    def dump_header(self) -> bytes:
        return state.dump_header(self.features, self._recipe, self._frozen, self._clock)

    def dump_changes(self) -> Iterator[tuple[str, bytes | None]]:
        """The entities that changed since the last call; None for those evicted."""
        roster = self._roster
        for name in list(roster.departed):
            del roster.departed[name]
            if name not in roster.slots:
                yield name, None
            else:
                roster.cells[roster.slots[name]]["dumped"] = 1
        for slot in np.flatnonzero(roster.cells["changed"]).tolist():
            cell = roster.cells[slot]
            cell["changed"], cell["dumped"] = 0, 1
            yield roster.names[slot], state.dump_entity(cell, roster.entities.get(slot))

    @classmethod
    def load(
        cls,
        header: bytes,
        saved: Iterable[tuple[str, bytes]],
        model: ModelSettings = ModelSettings(),  # noqa: B008
        incidents: IncidentSettings = IncidentSettings(),  # noqa: B008
        entities: EntitySettings = EntitySettings(),  # noqa: B008
        *,
        timer: Callable[[], float] | None = None,
    ) -> tuple["Detector", list[str]]:
        """A detector that goes on where the dumped one stopped, and notes on what it relearns."""
        head = state.load_header(header)
        if head.frozen:
            model = ModelSettings(**head.model)
        detector = cls(head.features, model, incidents, entities, timer=timer)
        detector._frozen = head.frozen
        head.restore(detector._clock)
        changed = [name for name in ERROR_SETTINGS if head.model.get(name) != getattr(model, name)]
        lost = sum(not detector._restore(name, data, bool(changed)) for name, data in saved)
        detector._roster.tidy()
        notes = []
        if changed:
            names = ", ".join(f"model.{name}" for name in changed)
            notes.append(f"{names} changed: windows are kept, and alert thresholds are relearned")
        if lost:
            notes.append(f"{lost} entities had too few rows for that, and warm up again")
        return detector, notes

    def _restore(self, name: str, data: bytes, recalibrate: bool) -> bool:
        """Returns False if the entity had to give up its model."""
        roster = self._roster
        slot = roster.reserve(name)
        roster.admit(slot, 0)
        entity, cell = state.load_entity(data, roster.cells, slot, self._recipe), roster.cells[slot]
        cell["dumped"] = 1
        if entity is None:
            return True
        roster.entities[slot] = entity
        entity.follow_settings(cell)
        if recalibrate and cell["width"]:
            cell["changed"] = 1
            try:
                entity.recalibrate(cell)
            except np.linalg.LinAlgError:
                entity.give_up_model(cell)
                return False
        return True

    # Between the rows of the compiled loop

    def _run(self, batch: Batch, start: int, stop: int, events: _Events) -> None:
        while True:
            row, task = batch.run(self._roster.cells, start, stop)
            if task == at.DONE:
                return
            slot, start = int(batch.slots[row]), row + 1
            if task == at.ADMIT:
                if self._admit(slot, int(batch.rules[0]["first_row"]) + row, events):
                    start = row
                else:
                    batch.flags[at.STATUS, row] = RowStatus.OVERFLOW.value
            elif task == at.MAKE_ROOM:
                self._entity(slot).make_room(self._roster.cells[slot])
                start = row
            elif task in (at.LEARN, at.REFIT, at.RELEARN):
                self._learn(slot, task, events)
            else:
                self._turn_incident(row, slot, task, events)
                batch.flags[at.IN_INCIDENT, row] = task == at.OPENED

    def _admit(self, slot: int, row: int, events: _Events) -> bool:
        roster = self._roster
        if roster.residents >= roster.cap:
            if not roster.evict_expired(row):
                return False
            events.evicted += 1
        roster.admit(slot, row)
        cell = roster.cells[slot]
        cell["learning"] = at.FROZEN if self._frozen else at.YOUNG
        cell["due"] = self._recipe.settings.warm_up - 1  # The first row is not stored.
        cell["last_time"], cell["changed"] = self._clock.seconds, 1
        return True

    def _evict_idle(self) -> int:
        if self._frozen:  # It could not learn them again.
            return 0
        return self._roster.evict_idle(self._clock.seconds - self._idle_seconds)

    def _learn(self, slot: int, task: int, events: _Events) -> None:
        entity, cell = self._entity(slot), self._roster.cells[slot]
        if task == at.RELEARN:
            entity.start_over(cell)
        elif entity.learn(cell) or task == at.REFIT:
            self._refit(entity.refit, cell, events)

    def _turn_incident(self, row: int, slot: int, task: int, events: _Events) -> None:
        entity, cell = self._entity(slot), self._roster.cells[slot]
        if task == at.OPENED:
            events.transitions.append(self._transition(row, slot, None))
            entity.begin_incident(cell)
            return
        adopting = task == at.REBASELINED
        reason: Reason = "rebaselined" if adopting else "recovered"
        events.transitions.append(self._transition(row, slot, reason))
        if adopting:
            self._refit(entity.adopt, cell, events)
        entity.end_incident(cell, adopting=adopting)

    def _refit(self, refit: Callable[[Record], None], cell: Record, events: _Events) -> None:
        started = self._timer()
        try:
            with np.errstate(all="ignore"):  # A model that is not finite is refused.
                refit(cell)
        except np.linalg.LinAlgError:
            events.failed_refits += 1
        else:
            events.refit_seconds.append(self._timer() - started)

    def _transition(self, row: int, slot: int, reason: Reason | None) -> Transition:
        peak = float(self._roster.cells[slot]["peak"])
        return Transition(row, self._roster.names[slot], reason, peak, self._entity(slot).blame())

    def _entity(self, slot: int) -> Entity:
        entity = self._roster.entities.get(slot)
        if entity is None:
            entity = self._roster.entities[slot] = Entity(self._recipe)
            entity.attach(self._roster.cells[slot])
        return entity

    def _slots(self, rows: int, entities: Sequence[str] | None) -> Integers:
        if entities is None:
            return np.repeat(self._roster.look_up([ONLY_ENTITY]), rows)
        return self._roster.look_up(entities)

    def _as_rows(
        self, values: ArrayLike, entities: Sequence[str] | None, times: Integers | None
    ) -> Floats:
        rows = np.ascontiguousarray(values, dtype=np.float64)
        if rows.ndim != 2 or rows.shape[1] != len(self.features):
            raise ValueError(f"need values of shape (rows, {len(self.features)}), not {rows.shape}")
        if any(column is not None and len(column) != len(rows) for column in (entities, times)):
            raise ValueError("need one entity and one time for each row")
        return rows if rows.flags.writeable else rows.copy()  # numba would compile for it anew.


def _check_fit(features: tuple[str, ...], model: ModelSettings) -> None:
    if not features:
        raise UserError("There are no features to model.")
    if model.components > len(features):
        raise UserError(
            f"model.components is {model.components}, but there are only {len(features)} features."
        )
    if model.components == len(features) and model.error != "weighted":
        log.warning(
            "model.components equals the number of features, so it would reconstruct every row "
            "exactly and detect nothing. Rolling models keep one component fewer."
        )


def _verdicts(batch: Batch, events: _Events, detail: bool) -> Verdicts:
    error, threshold = batch.scores[at.ERROR], batch.scores[at.THRESHOLD]
    alert_rows = (error > threshold).nonzero()[0]
    cases = batch.alerts[: len(alert_rows)]
    values = batch.values.take(alert_rows, axis=0)
    return Verdicts(
        status=batch.flags[at.STATUS],
        error=error,
        threshold=threshold,
        evidence=batch.scores[at.EVIDENCE],
        in_incident=batch.flags[at.IN_INCIDENT].view(np.bool_),
        alert_rows=alert_rows,
        alert_blame=Blame(
            values, cases[:, at.ALERT_EXPECTED].copy(), cases[:, at.ALERT_SHARES].copy()
        ),
        transitions=events.transitions,
        refit_seconds=events.refit_seconds,
        failed_refits=events.failed_refits,
        evicted=events.evicted,
        reconstructed=batch.detail[:, at.RECONSTRUCTION] if detail else None,
        predicted=batch.detail[:, at.PREDICTION] if detail else None,
    )
