"""The geometry of the page's charts. The template turns it into SVG."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from worker.backtest.report.traces import Envelope, Trace
from worker.detect.verdicts import Floats
from worker.events import format_times

LEFT, RIGHT, TOP, BOTTOM = 56, 8, 8, 24
_FARTHEST = 1e300  # Beyond this, differences overflow.
_DECADES_BELOW_USUAL = 1.5
_NARROWEST_BAND = 2.0

Ticks = list[tuple[float, str]]


@dataclass(frozen=True)
class Chart:
    width: int
    height: int
    paths: dict[str, str]  # By CSS class, as are the bands.
    bands: dict[str, list[tuple[float, float]]]  # Left edge and width.
    x_ticks: Ticks
    y_ticks: Ticks
    left: int = LEFT
    right: int = RIGHT
    top: int = TOP
    bottom: int = BOTTOM


def chart(
    trace: Trace, series: Mapping[str, Envelope], size: tuple[int, int], *, log: bool = False
) -> Chart:
    width, height = size
    span = width - LEFT - RIGHT
    xs = LEFT + span * (np.array(trace.rows) - trace.first) / max(1, trace.last - trace.first)
    values = np.concatenate([side for envelope in series.values() for side in envelope])
    scale, ticks = (_log_scale if log else _linear_scale)(values[~np.isnan(values)])

    def ys(values: Floats) -> Floats:
        return TOP + (height - TOP - BOTTOM) * (1 - np.clip(scale(values), 0, 1))

    return Chart(
        width,
        height,
        {name: _outline(xs, ys(low), ys(high)) for name, (low, high) in series.items()},
        {name: _bands(xs, trace.envelope(name)[1] > 0) for name in ("in_incident", "labelled")},
        _x_ticks(trace, xs, 6 if width > 500 else 3),
        [(round(float(ys(np.array(value))), 1), label) for value, label in ticks],
    )


def _linear_scale(values: Floats) -> tuple[Callable[[Floats], Floats], Ticks]:
    values = np.clip(values, -_FARTHEST, _FARTHEST) if len(values) else np.zeros(1)
    low, high = float(values.min()), float(values.max())
    margin = max((high - low) / 20, abs(high) * 1e-12, 1e-300) if high > low else abs(high) or 1
    low, high = low - margin, high + margin
    unit = 10.0 ** math.floor(math.log10((high - low) / 4))
    step = next(unit * n for n in (1, 2, 5, 10) if (high - low) / (unit * n) <= 5)
    digits = max(4, 1 + math.ceil(math.log10(max(abs(low), abs(high)) / step)))
    marks = [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return (
        lambda values: (np.clip(values, low, high) - low) / (high - low),
        [(mark, number(mark, digits)) for mark in marks],
    )


def _log_scale(values: Floats) -> tuple[Callable[[Floats], Floats], Ticks]:
    logs = np.log10(np.minimum(values[values > 0], _FARTHEST))
    logs = logs if len(logs) else np.zeros(1)
    low = max(logs.min(), np.percentile(logs, 25) - _DECADES_BELOW_USUAL) - 0.05
    high = max(logs.max() + 0.1, low + 1.2)
    step = math.ceil((high - low) / 5)
    marks = [10.0 ** (n * step) for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return (
        lambda values: (np.log10(np.clip(values, 1e-320, _FARTHEST)) - low) / (high - low),
        [(mark, number(mark)) for mark in marks],
    )


def _runs(flags: NDArray[np.bool_]) -> Iterator[slice]:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return map(slice, edges[::2], edges[1::2])


def _outline(xs: Floats, lows: Floats, highs: Floats) -> str:
    """Out along the highs and back along the lows: a line where they agree, or else a ribbon."""
    shapes = []
    for run in _runs(~np.isnan(lows)):
        out, back = zip(xs[run], highs[run], strict=True), zip(xs[run], lows[run], strict=True)
        shapes.append("M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in [*out, *reversed([*back])]))
    return "".join(shapes)


def _bands(xs: Floats, flags: NDArray[np.bool_]) -> list[tuple[float, float]]:
    edges = [(xs[run.start], xs[min(run.stop, len(xs) - 1)]) for run in _runs(flags)]
    return [(round(left, 1), round(max(right - left, _NARROWEST_BAND), 1)) for left, right in edges]


def _x_ticks(trace: Trace, xs: Floats, count: int) -> Ticks:
    """Rows are evenly spaced, so that a wrong time distorts nothing; ticks say when they were."""
    targets = xs[0] + (xs[-1] - xs[0]) * (np.arange(count) + 0.5) / count
    points = np.unique(np.searchsorted(xs, targets).clip(max=len(xs) - 1))
    times = [time for time in format_times(np.array(trace.times)[points]) if time]
    if len(set(times)) < len(points):
        labels = [f"row {trace.rows[point]:,}" for point in points]
    elif times[0][:10] == times[-1][:10] and count < 5:
        labels = [time[11:19] for time in times]
    elif len({time[:7] for time in times}) > 2:
        labels = [time[:10] for time in times]
    else:
        end = 16 if len({time[:16] for time in times}) == len(times) else 19
        labels = [time[0 if count > 3 else 5 : end].replace("T", " ") for time in times]
    return list(zip(xs[points].round(1).tolist(), labels, strict=True))


def number(value: float | None, digits: int = 4) -> str:
    if value is None or math.isnan(value):
        return "missing"
    if 10**digits <= abs(value) < 1e6:
        return f"{value:,.0f}"
    return f"{value + 0.0:.{digits}g}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")
