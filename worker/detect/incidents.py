"""From one row's scores to evidence, blame, and the opening and closing of incidents."""

import math

from worker.detect import layout as at
from worker.detect import tuning
from worker.detect.compiled import step
from worker.detect.layout import Record, matrix_rows
from worker.detect.scoring import in_units
from worker.detect.verdicts import Floats

TINY = 1e-30  # Keeps a decaying average out of the slow, subnormal range of floats.


@step
def update_level(cell: Record, score: float, alert: bool) -> bool:
    """Take in a row's surprise. Returns whether that is too wild to learn from."""
    size = math.sqrt(1.0 + score)
    cell.level += tuning.SMOOTHING * (size - cell.level)
    if not cell.open and cell.learning != at.FROZEN:
        # Levels past the limit count as at it, or a slow drift would keep raising its own bar.
        rise = 2.0 * math.log(min(cell.level, cell.limit) / cell.usual)
        cell.unrest += tuning.UNREST_SMOOTHING * (rise - cell.unrest) + TINY
    excess = (size / cell.limit) ** 2
    begins = alert and not cell.spiking and excess > tuning.SPIKE
    cell.spike_rate += tuning.SPIKE_SMOOTHING * (begins - cell.spike_rate) + TINY
    cell.spiking = cell.spiking + 1 if begins or (cell.spiking and excess > 1.0) else 0
    wild: bool = excess > tuning.WILD_SCORE
    return wild


@step
def weigh_evidence(cell: Record, rules: Record, distance: float) -> float:
    """The strongest of three signs, each over its own limit."""
    surprising = (cell.level / cell.limit) ** 2
    evidence: float = max(surprising, cell.spike_rate / rules.spike_rate, distance / cell.far_out)
    return evidence


@step
def advance(cell: Record, rules: Record) -> int:
    """Move the incident on by one row. Returns the transition, or DONE."""
    # In a restless spell it takes more to open an incident, and less to close one.
    excused = tuning.UNREST_ALLOWANCE * max(cell.unrest, 0.0)
    if not cell.open:
        return _watch(cell, rules, cell.allowance + excused)
    cell.peak = max(cell.peak, cell.evidence)
    # Healthy rows are unusual now and then, so one of those must not undo a long calm.
    calm = cell.evidence <= math.exp(excused)
    cell.calm = cell.calm + 1 if calm else max(cell.calm - tuning.CALM_TO_CLOSE, 0)
    # A spike echoes for as long as it is among the rows predicted from.
    spiky = cell.spike_rate > rules.spike_rate and cell.spiking <= cell.lags + 1
    if cell.calm < tuning.CALM_TO_CLOSE:
        cell.held += tuning.SPIKY_HOLD if spiky else 1.0
    if cell.calm >= cell.calm_to_close:
        return at.RECOVERED
    # An incident that is calming down is left to recover.
    if cell.held >= rules.hold and cell.calm == 0 and cell.learning != at.FROZEN:
        return at.REBASELINED
    return at.DONE


@step
def _watch(cell: Record, rules: Record, allowance: float) -> int:
    if cell.evidence <= 1.0 and cell.suspicion == 0.0:
        cell.run_up = 0
        return at.DONE
    cell.peak = max(cell.peak, cell.evidence) if cell.run_up else cell.evidence
    cell.run_up += 1
    cell.suspicion = max(cell.suspicion + math.log(cell.evidence) - allowance, 0.0)
    if cell.suspicion <= rules.open_at:
        return at.DONE
    relapse = cell.faded_at > 0 and cell.rows - cell.faded_at <= tuning.RELAPSE_WITHIN
    longer = min(cell.calm_to_close * tuning.RELAPSE_FACTOR, tuning.MAX_CALM_TO_CLOSE)
    cell.calm_to_close = longer if relapse else tuning.CALM_TO_CLOSE
    cell.open, cell.calm, cell.held = 1, 0, 0.0
    return at.OPENED


@step
def add_blame(
    cell: Record, model: Floats, track: Floats, work: Floats, fresh: bool, far_out: bool
) -> None:
    """Add this row to the case against each feature, which starts with the run-up.

    A feature is blamed for its squared distance from what was expected, over the usual square.
    Expected is what the past predicts; or the past and the other features, if that tells more.
    """
    precision = model[matrix_rows(cell.width, cell.lags)[1] :]
    for j in range(cell.width):
        if fresh:
            track[at.BLAME, j] = track[at.PEAK_BLAME, j] = 0.0
            track[at.PEAK_VALUE, j] = track[at.PEAK_EXPECTED, j] = math.nan
        if math.isnan(work[at.VALUE, j]):
            continue
        surprise, expected = work[at.SURPRISE, j], work[at.PREDICTED, j]
        blame = (surprise / model[at.SURPRISE_DEVIATION, j]) ** 2
        unexplained = work[at.WEIGHED, j] / precision[j, j]
        if unexplained**2 * precision[j, j] > blame:
            blame = unexplained**2 * precision[j, j]
            expected += work[at.CLIPPED, j] - unexplained
        if far_out and work[at.Z, j] ** 2 > blame:
            blame, expected = work[at.Z, j] ** 2, 0.0
        track[at.BLAME, j] += blame
        if blame >= track[at.PEAK_BLAME, j]:
            track[at.PEAK_BLAME, j] = blame
            track[at.PEAK_VALUE, j] = work[at.VALUE, j]
            track[at.PEAK_EXPECTED, j] = in_units(expected, model, j)
