"""A summary of all entities, for metrics."""

import numpy as np

from worker.detect import tuning
from worker.detect.roster import Roster
from worker.detect.verdicts import EntityView, Overview

MAIN_FEATURES = 3


def summarize(roster: Roster, features: tuple[str, ...], top: int) -> Overview:
    cells = roster.cells
    ready = np.flatnonzero(cells["width"])
    evidence = cells["evidence"][ready]
    highest = np.argpartition(-evidence, top)[:top] if top < len(ready) else np.arange(len(ready))
    highest = highest[np.argsort(-evidence[highest], kind="stable")]
    return Overview(
        warming=roster.residents - len(ready),
        ready=len(ready),
        mean_components=float(cells["components"][ready].sum() / max(len(ready), 1)),
        mean_variance_kept=float(cells["variance_kept"][ready].sum() / max(len(ready), 1)),
        with_dead_features=int(np.count_nonzero(cells["dead"])),
        most_unusual=[_view(roster, features, slot) for slot in ready[highest].tolist()],
    )


def _view(roster: Roster, features: tuple[str, ...], slot: int) -> EntityView:
    cell, entity = roster.cells[slot], roster.entities[slot]
    blame = {}  # Nothing is to blame for ordinary rows.
    if cell["open"] or cell["run_up"]:
        shares = entity.blame().shares[0]
        main = np.argsort(-shares, kind="stable")[:MAIN_FEATURES]
        blame = {features[j]: float(shares[j]) for j in main.tolist() if shares[j] > 0}
    seen = entity.last_seen
    dead = np.flatnonzero((seen > 0) & (cell["rows"] - seen >= tuning.DEAD_AFTER))
    return EntityView(
        entity=roster.names[slot],
        evidence=float(cell["evidence"]),
        error_ratio=float(cell["error_ratio"]),
        blame=blame,
        dead_features=[features[j] for j in dead.tolist()],
    )
