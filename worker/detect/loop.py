"""The compiled loop: rows in arrival order, each against its own entity's arrays."""

import math

import numpy as np
from numpy.typing import NDArray

from worker.detect import incidents, scoring, tuning
from worker.detect import layout as at
from worker.detect.compiled import entry_point, floats_at, integers_at, prefetch, step
from worker.detect.layout import Integers, Record, Table
from worker.detect.linear import dot
from worker.detect.verdicts import Floats, RowStatus

SCORED, UNSCORABLE = int(RowStatus.SCORED), int(RowStatus.UNSCORABLE)
MAX_FETCH, CACHED_ENTITIES = 16_384, 256
MAX_REMEMBERED_ERROR = 1e3  # In error units. A model that fits perfectly has a tiny unit.


@step
def _fetch(address: int, size: int) -> None:
    for line in range(address, address + min(size, MAX_FETCH) + at.CACHE_LINE, at.CACHE_LINE):
        prefetch(line)


@step
def _fetch_arrays(cell: Record, features: int) -> None:
    """In a large fleet, each row would otherwise wait for its entity to come from main memory."""
    row = 8 * cell.width
    _fetch(cell.last_seen, 8 * features)
    _fetch(cell.columns, row)
    _fetch(cell.track + at.HISTORY * row, cell.lags * row)
    _fetch(cell.pending + cell.stored * 8 * (features + at.SCORES), 8 * features)
    _, _, precision, components = at.matrix_rows(cell.width, cell.lags)
    _fetch(cell.model + components * row, cell.components * row)
    _fetch(cell.model, precision * row)


@step
def _count_present(cell: Record, values: Floats) -> int:
    last_seen = integers_at(cell.last_seen, (len(values),))
    rows = cell.rows
    present = dead = returned = 0
    for j in range(len(values)):
        here, seen = math.isfinite(values[j]), last_seen[j]
        present += here
        returned += here & (seen > 0) & (rows - seen > tuning.LONG_ABSENCE)
        dead += (not here) & (seen > 0) & (rows - seen >= tuning.DEAD_AFTER)
        last_seen[j] = rows if here else seen
    cell.dead = dead
    if returned:
        cell.primed = 0
    return present


@step
def _store(cell: Record, values: Floats, row: Floats, gap: bool) -> None:
    """Take the next pending row into use, as yet without scores."""
    cell.stored += 1
    _fetch(cell.pending + cell.stored * 8 * len(row), 8 * len(row))  # For the entity's next row.
    for j in range(len(values)):
        row[j] = math.nan if gap else values[j]
    for j in range(len(values), len(row)):
        row[j] = math.nan


@step
def _wants_rows(cell: Record, rules: Record) -> bool:
    keeping = cell.held >= rules.keep_from and cell.calm < tuning.CALM_TO_CLOSE
    wanted: bool = cell.learning != at.FROZEN and (not cell.open or keeping)
    return wanted


@step
def _next_task(cell: Record) -> int:
    if cell.open or cell.learning == at.FROZEN:
        return at.DONE
    if cell.strain >= tuning.STRAIN and cell.rows >= cell.early_from:
        return at.REFIT
    if cell.stored >= cell.due:
        return at.LEARN
    if cell.learning == at.MATURE and cell.misfits >= tuning.MISFITS_TO_RELEARN:
        return at.RELEARN
    return at.DONE


@step
def _spread_out(z: Floats, model: Floats, columns: Integers, out: Floats) -> None:
    """Write standardised values in the user's units, each under its feature."""
    for j in range(len(out)):
        out[j] = math.nan
    for j in range(len(columns)):
        out[columns[j]] = scoring.in_units(z[j], model, j)


@step
def _write_shares(parts: Floats, columns: Integers, out: Floats) -> None:
    total = dot(parts, parts, len(columns))
    for j in range(len(out)):
        out[j] = 0.0
    for j in range(len(columns)):
        out[columns[j]] = parts[j] * parts[j] / total


@entry_point
def score_rows(
    start: int,
    stop: int,
    values: Floats,
    slots: Integers,
    cells: Table,
    rule_table: Table,
    work: Floats,
    factor: Floats,
    absent: Integers,
    flags: NDArray[np.int8],
    scores: Floats,
    alerts: Floats,
    detail: Floats,
) -> tuple[int, int]:
    """Score rows until one needs Python. Returns that row and what it needs, or (stop, DONE)."""
    rules = rule_table[0]
    for row in range(start, stop):
        cell, raw = cells[slots[row]], values[row]
        if len(cells) > CACHED_ENTITIES and row + 2 < stop:
            _fetch(np.int64(cells.ctypes.data) + slots[row + 2] * cells.itemsize, cells.itemsize)
            _fetch_arrays(cells[slots[row + 1]], len(raw))
        if not cell.resident:
            return row, at.ADMIT
        # An entity's first row is only counted, so an id that never returns needs no arrays.
        only_counted = cell.rows == 0 and cell.width == 0
        if cell.stored >= cell.capacity and not only_counted:
            return row, at.MAKE_ROOM
        cell.rows += 1
        cell.last_row, cell.last_time, cell.changed = rules.first_row + row, rules.time, 1
        flags[at.IN_INCIDENT, row] = cell.open
        if only_counted:
            continue

        # 1. Which features does the row have?
        present = _count_present(cell, raw)
        width = cell.width
        model = floats_at(
            cell.model, (at.matrix_rows(width, cell.lags)[3] + cell.components, width)
        )
        columns = integers_at(cell.columns, (width,))
        stored = floats_at(cell.pending, (cell.capacity, len(raw) + at.SCORES))[cell.stored]
        missing = absent[: scoring.standardize(raw, columns, model, work, absent)]
        usable = width - len(missing)
        scorable = usable >= max(tuning.MIN_PRESENT_SHARE * width, width - tuning.MAX_MISSING, 1)
        misfit = present > usable or (present > 0 and not scorable)
        cell.misfits = cell.misfits + 1 if misfit else max(cell.misfits - tuning.MISFIT_DECAY, 0.0)
        if not scorable:
            if width or not present:
                flags[at.STATUS, row] = UNSCORABLE
                cell.unscorable += 1
            if rules.replay:
                cell.primed = 0
            if rules.replay or (present and cell.learning == at.YOUNG and not cell.open):
                _store(cell, raw, stored, not present)
            if _next_task(cell) != at.DONE:
                return row, _next_task(cell)
            continue

        # 2. Its own error, which owes nothing to the rows before it.
        scoring.reconstruct(cell, model, work, missing, factor)
        error = scoring.measure_error(cell, rules.measure, model, work, missing)
        alert = error > cell.threshold
        cell.error_ratio = min(error / cell.threshold, 1e300)
        if alert:
            _spread_out(work[at.REBUILT], model, columns, alerts[rules.alerts, at.ALERT_EXPECTED])
            _write_shares(work[at.PARTS], columns, alerts[rules.alerts, at.ALERT_SHARES])
            rules.alerts += 1

        # 3. The evidence, and what it does to the incident.
        track = floats_at(cell.track, (at.HISTORY + cell.lags, width))
        primed, wild = cell.primed == cell.lags, False
        if primed:
            history = floats_at(cell.track + 8 * at.HISTORY * width, (cell.lags * width,))
            score = scoring.measure_surprise(cell, model, history, work, missing, factor)
            wild = incidents.update_level(cell, score, alert)
            wild |= scoring.has_wild_feature(model, work)
        else:
            scoring.expect_no_surprise(work, width)
        distance = scoring.distance_from_mean(work, width)
        cell.evidence = incidents.weigh_evidence(cell, rules, distance)
        task = at.DONE if rules.replay else incidents.advance(cell, rules)
        cell.strain = max(
            cell.strain + (alert or cell.evidence > tuning.STRAINING) - rules.strain_decay, 0.0
        )
        if cell.run_up:
            fresh = cell.run_up == 1 and (task == at.OPENED or not cell.open)
            incidents.add_blame(cell, model, track, work, fresh, distance > cell.far_out)
        scoring.remember(cell, track, work)

        flags[at.STATUS, row] = SCORED
        scores[at.ERROR, row], scores[at.THRESHOLD, row] = error, cell.threshold
        scores[at.EVIDENCE, row] = cell.evidence
        if len(detail):
            _spread_out(work[at.REBUILT], model, columns, detail[row, at.RECONSTRUCTION])
            _spread_out(work[at.PREDICTED], model, columns, detail[row, at.PREDICTION])

        # 4. Only now may it be learned. Held rows stay as they came: the model no longer fits them.
        if _wants_rows(cell, rules):
            gap = not (cell.open or rules.replay) and (wild or not primed)
            _store(cell, raw, stored, gap)
            if not (gap or cell.open):
                for j in missing:
                    stored[columns[j]] = scoring.in_units(work[at.Z, j], model, j)
                remembered = min(error / cell.error_unit, MAX_REMEMBERED_ERROR)
                stored[len(raw) + at.ERROR_SCORE] = remembered
                stored[len(raw) + at.LEVEL_SCORE] = cell.level
        if task == at.DONE:
            task = _next_task(cell)
        if task != at.DONE:
            return row, task
    return stop, at.DONE
