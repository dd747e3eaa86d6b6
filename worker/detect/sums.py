"""The compiled steps that add rows to a block of a window. window.py describes the block."""

import math

import numpy as np

from worker.detect import layout as at
from worker.detect.compiled import entry_point, step, summing_step
from worker.detect.layout import Integers
from worker.detect.pca import MAX_VALUE
from worker.detect.verdicts import Floats

ROWS, LOG_LEVELS, SCORE_COUNTS, ORIGIN = 0, 1, 2, 2 + at.SCORES


@summing_step
def _add_products(series: Floats, starts: Integers, count: int, products: Floats) -> None:
    """products += the upper triangle of Y'Y, where column i of Y is series[starts[i]:][:count].

    Unlike BLAS, this needs no copy of the rows for each lag, and is at its best on small matrices.
    """
    side = len(starts)
    for j in range(0, side, 4):  # Eight sums at a time, from six loads.
        a, b = series[starts[j] :], series[starts[min(j + 1, side - 1)] :]
        c, d = series[starts[min(j + 2, side - 1)] :], series[starts[min(j + 3, side - 1)] :]
        for i in range(0, min(j + 4, side), 2):
            x, y = series[starts[i] :], series[starts[min(i + 1, side - 1)] :]
            xa = xb = xc = xd = ya = yb = yc = yd = 0.0
            for r in range(count):
                xa, xb = xa + x[r] * a[r], xb + x[r] * b[r]
                xc, xd = xc + x[r] * c[r], xd + x[r] * d[r]
                ya, yb = ya + y[r] * a[r], yb + y[r] * b[r]
                yc, yd = yc + y[r] * c[r], yd + y[r] * d[r]
            _add_in_row(products, side, i, j, (xa, xb, xc, xd))
            _add_in_row(products, side, i + 1, j, (ya, yb, yc, yd))


@step
def _add_in_row(triangle: Floats, side: int, i: int, first: int, sums: tuple[float, ...]) -> None:
    for j in range(max(first, i), min(first + len(sums), side)):
        triangle[i * side - i * (i + 1) // 2 + j] += sums[j - first]


@step
def _transpose(rows: Floats, columns: Integers, origin: Floats, series: Floats) -> int:
    """Write each column less its origin, then one of ones. Returns the rows before a gap."""
    room = np.uint64(len(rows))  # Unsigned indices need no check for a count from the end.
    for r in range(len(rows)):
        place = np.uint64(r)
        for j in range(len(columns)):
            value = rows[r, np.uint64(columns[j])]
            if not abs(value) <= MAX_VALUE:
                return r
            series[place] = value - origin[j]
            place += room
        series[place] = 1.0
    return len(rows)


@entry_point
def add_moments(
    rows: Floats, columns: Integers, lags: int, block: Floats, series: Floats, starts: Integers
) -> None:
    """Add each stretch of whole rows. `series` and `starts` are scratch space."""
    width, first = len(columns), 0
    while first < len(rows):
        stretch = rows[first:]
        room = len(stretch)
        for j in range(width):
            if not block[ROWS]:
                block[ORIGIN + j] = stretch[0, columns[j]]
            for lag in range(lags + 1):
                starts[1 + lag * width + j] = j * room + lags - lag
        starts[0] = width * room
        length = _transpose(stretch, columns, block[ORIGIN:], series)
        if length > lags:
            block[ROWS] += length - lags
            _add_products(series, starts, length - lags, block[ORIGIN + width :])
        first += length + 1


@step
def _replace_least(heap: Floats, value: float) -> None:
    place, last = 0, len(heap) - 1
    while 2 * place < last:
        left = 2 * place + 1
        child = left + int(heap[min(left + 1, last)] < heap[left])
        if heap[child] >= value:
            break
        heap[place] = heap[child]
        place = child
    heap[place] = value


@entry_point
def add_score(rows: Floats, score: int, block: Floats, tail: Floats) -> None:
    """Add one of the scores that end the rows. It is NaN where there is none."""
    for r in range(len(rows)):
        value = rows[r, score - at.SCORES]
        if value >= 0:
            block[SCORE_COUNTS + score] += 1
            if score == at.LEVEL_SCORE:
                block[LOG_LEVELS] += math.log(max(value, 1.0))
            if value > tail[0]:
                _replace_least(tail, value)
