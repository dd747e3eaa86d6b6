"""The little linear algebra that is done for each row. Matrices are runs of a model's rows."""

import math

from worker.detect.compiled import step, summing_step
from worker.detect.layout import Integers
from worker.detect.verdicts import Floats


@summing_step
def dot(a: Floats, b: Floats, length: int) -> float:
    total = 0.0
    for j in range(length):
        total += a[j] * b[j]
    return total


@summing_step
def add_product(out: Floats, weights: Floats, model: Floats, first: int, count: int) -> None:
    """out += weights[:count] @ model[first : first + count]"""
    rows = model[first:]
    whole = count - count % 4
    for i in range(0, whole, 4):  # Four rows at a time: a quarter of the loads and stores.
        a, b, c, d = weights[i], weights[i + 1], weights[i + 2], weights[i + 3]
        row_a, row_b, row_c, row_d = rows[i], rows[i + 1], rows[i + 2], rows[i + 3]
        for j in range(model.shape[1]):
            out[j] += a * row_a[j] + b * row_b[j] + c * row_c[j] + d * row_d[j]
    for i in range(whole, count):
        a, row_a = weights[i], rows[i]
        for j in range(model.shape[1]):
            out[j] += a * row_a[j]


@step
def fill_in(vector: Floats, precision: Floats, missing: Integers, factor: Floats) -> None:
    """Set the missing entries to their most likely values, given the others.

    Leaves the Cholesky factor of their precision in `factor`, for `solve_back`.
    """
    count = len(missing)
    solution = factor[count]
    for index in missing:
        vector[index] = 0.0
    for i in range(count):
        source, row = precision[missing[i]], factor[i]
        for j in range(i):
            row[j] = (source[missing[j]] - dot(row, factor[j], j)) / factor[j, j]
        row[i] = math.sqrt(max(source[missing[i]] - dot(row, row, i), 1e-12))
        solution[i] = (-dot(source, vector, len(source)) - dot(row, solution, i)) / row[i]
    solve_back(factor, count)
    for i in range(count):
        vector[missing[i]] = solution[i]


@step
def solve_back(factor: Floats, count: int) -> None:
    """Solve L' x = b in place, where L is the first `count` rows and b the next."""
    solution = factor[count]
    for i in range(count - 1, -1, -1):
        value = solution[i] = solution[i] / factor[i, i]
        for j in range(i):
            solution[j] -= factor[i, j] * value
