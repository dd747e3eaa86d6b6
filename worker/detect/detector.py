"""The streaming detector: many entities, each with its own model."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike

from worker.detect import layout as at
from worker.detect import saved as state
from worker.detect.batch import Batch
from worker.detect.clock import Times
from worker.detect.engine import Engine, Events
from worker.detect.layout import Integers
from worker.detect.model import unpack_pca
from worker.detect.overview import summarize
from worker.detect.pca import CorrelationPCA
from worker.detect.recipe import Recipe
from worker.detect.roster import Roster
from worker.detect.settings import EntitySettings, IncidentSettings, ModelSettings
from worker.detect.verdicts import Blame, Floats, Overview, Transition, Verdicts

ONLY_ENTITY = ""  # The name used when rows come without entities.
ERROR_SETTINGS = ("error", "components", "rescale", "percentile", "min_deviation")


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
        self._engine = Engine(Recipe(self.features, model, incidents), entities, timer or float)

    def process(
        self,
        values: ArrayLike,
        entities: Sequence[str] | None = None,
        times: Times | None = None,
        *,
        detail: bool = False,
    ) -> Verdicts:
        """Judge (rows, features) values, NaN where missing. Times are microseconds since 1970."""
        rows = self._as_rows(values, entities, times)
        batch = Batch(rows, self._slots(len(rows), entities), self._engine.recipe.rules, detail)
        return _verdicts(batch, self._engine.run(batch, times), detail)

    def fit(self, values: ArrayLike, entities: Sequence[str] | None = None) -> None:
        """Fit each entity once, on exactly its rows here, and learn nothing after.

        An entity with fewer than two rows here stays without a model.
        """
        rows = self._as_rows(values, entities, None)
        engine = self._engine
        engine.frozen, engine.roster = True, Roster(self._roster.cap)
        slots = self._slots(len(rows), entities)
        order = np.argsort(slots, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(slots[order])) + 1) if len(rows) else []
        for own in groups[: self._roster.cap]:
            slot = int(slots[own[0]])
            engine.admit(slot, engine.clock.rows)
            with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
                engine.learner(slot).freeze(rows[own])
        self._roster.tidy()

    def close_incident(self, entity: str) -> Transition | None:
        """End an entity's open incident, if it has one, for lack of data."""
        if not self.in_incident(entity):
            return None
        slot, events = self._roster.slots[entity], Events()
        self._engine.close_incident(-1, slot, "no_data", events)
        cell = self._roster.cells[slot]
        cell["primed"] = cell["evidence"] = 0
        return events.transitions[0]

    def in_incident(self, entity: str) -> bool:
        slot = self._roster.slots.get(entity)
        return slot is not None and bool(self._roster.cells[slot]["open"])

    def rows_seen(self, entity: str) -> int:
        """Not counting rows with too few values to score: those are as good as silence."""
        if entity not in self._roster.slots:
            return 0
        cell = self._roster.cells[self._roster.slots[entity]]
        return int(cell["rows"] - cell["unscorable"])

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
        return unpack_pca(found.model.copy(), lags, self._engine.recipe.settings.error)

    def modelled_features(self, entity: str = ONLY_ENTITY) -> tuple[str, ...]:
        """The features that the entity's model covers: those for which it has had values."""
        found = self._roster.entities.get(self._roster.slots.get(entity, -1))
        return () if found is None else tuple(self.features[j] for j in found.columns)

    # Saving and loading

    def dump_header(self) -> bytes:
        return state.dump_header(self._engine)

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
        head.restore(detector._engine)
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
        entity = state.load_entity(data, roster.cells, slot, len(self.features))
        roster.cells[slot]["dumped"] = 1
        if entity is None:
            return True
        roster.entities[slot] = entity
        learner = self._engine.learner(slot)
        learner.resize_window()
        if recalibrate and entity.model is not None:
            learner.cell["changed"] = 1
            try:
                learner.recalibrate()
            except np.linalg.LinAlgError:
                entity.forget_model(learner.cell)
                learner.start_over()
                return False
        return True

    @property
    def _roster(self) -> Roster:
        return self._engine.roster

    def _slots(self, rows: int, entities: Sequence[str] | None) -> Integers:
        if entities is None:
            return np.repeat(self._roster.look_up([ONLY_ENTITY]), rows)
        return self._roster.look_up(entities)

    def _as_rows(
        self, values: ArrayLike, entities: Sequence[str] | None, times: Times | None
    ) -> Floats:
        rows = np.ascontiguousarray(values, dtype=np.float64)
        if rows.ndim != 2 or rows.shape[1] != len(self.features):
            raise ValueError(f"need values of shape (rows, {len(self.features)}), not {rows.shape}")
        if any(column is not None and len(column) != len(rows) for column in (entities, times)):
            raise ValueError("need one entity and one time for each row")
        return rows if rows.flags.writeable else rows.copy()  # numba would compile for it anew.


def _verdicts(batch: Batch, events: Events, detail: bool) -> Verdicts:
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
