"""The inverse of the Fisher metric G ← (1 − ε) G + ε J Jᵀ, kept by the Sherman-Morrison formula."""

import math
from typing import NamedTuple

import numpy as np

from natgrad.jit import inline, jit
from natgrad.result import Array
from natgrad.simd import LANES, element, fma, load, padded, splat, store, total, zeros
from natgrad.state import Record, record

# G averages over this many rows for each parameter. Its own noise then costs under 2% of efficiency.
_MEMORY_EACH = 1000
# Once it is settled, only one ordinary row in so many is absorbed, with that many times the weight.
_THINNING, _SETTLED_EACH = 4, 100
# A row with this many times the usual leverage is not ordinary.
_UNUSUAL = 3.0
# Relative to a parameter's scale. It keeps the inverse finite where inputs are stuck or duplicated.
_RIDGE, _RIDGE_ROWS = 1e-11, 32
# No row may shrink the inverse by more than this factor, which rounding could not survive.
_MOST_SHRINKAGE = 1e12


class Fisher(NamedTuple):
    inverse: Array  # zero in the row and column of a parameter that has had no effect yet
    d: Array  # G⁻¹ J for the latest J
    counts: Record  # rows: those that G stands for, which a learner may lower to make it forget


def new_fisher(parameters: int) -> Fisher:
    width = padded(parameters)
    return Fisher(zeros((parameters, width), np.float64), zeros(width, np.float64), record(rows=0, calls=0))


@jit
def open_parameters(fisher: Fisher, scales: Array, prior: float) -> None:
    """Start each parameter that now has a scale, as if `prior` rows of that size had been seen."""
    for j in range(len(fisher.inverse)):
        if fisher.inverse[j, j] == 0 and scales[j] > 0:
            rows = min(fisher.counts.rows + 1, _MEMORY_EACH * len(fisher.inverse))
            fisher.inverse[j, j] = rows / (prior * scales[j] ** 2)


@inline
def solve(fisher: Fisher, x: Array) -> float:
    """d = G⁻¹ x. Gives x · d."""
    inverse, d, size = fisher.inverse, fisher.d, len(fisher.inverse)
    products = splat(0.0)
    for j in range(0, d.size, LANES):
        s0 = s1 = s2 = s3 = splat(0.0)
        for k in range(0, size - 3, 4):
            s0 = fma(element(x, k), load(inverse, (k, j)), s0)
            s1 = fma(element(x, k + 1), load(inverse, (k + 1, j)), s1)
            s2 = fma(element(x, k + 2), load(inverse, (k + 2, j)), s2)
            s3 = fma(element(x, k + 3), load(inverse, (k + 3, j)), s3)
        for k in range(size - size % 4, size):
            s0 = fma(element(x, k), load(inverse, (k, j)), s0)
        s0 = (s0 + s1) + (s2 + s3)
        store(d, j, s0)
        products = fma(s0, load(x, j), products)
    return float(total(products))


@inline
def absorb(fisher: Fisher, power: float, leverage: float, scales: Array) -> None:
    """Add J = √power × x, for the x just solved, whose x · d was `leverage`. Overwrites `d`."""
    size = len(fisher.inverse)
    fisher.counts.rows += 1
    fisher.counts.calls += 1
    rows = fisher.counts.rows
    rate = 1 / min(rows + 1, _MEMORY_EACH * size)
    if rows < _SETTLED_EACH * size or power * leverage > _UNUSUAL * size:
        add_outer(fisher, 1 - rate, rate * power, leverage)
    elif (
        fisher.counts.calls * 2654435761 >> 16
    ) % _THINNING == 0:  # Not every fourth, which a periodic input could match.
        add_outer(fisher, 1 - _THINNING * rate, _THINNING * rate * power, leverage)
    if fisher.counts.calls % _RIDGE_ROWS == 0:
        j = fisher.counts.calls // _RIDGE_ROWS % size
        for k in range(0, fisher.d.size, LANES):
            store(fisher.d, k, load(fisher.inverse, (j, k)))
        add_outer(fisher, 1.0, rate * _RIDGE_ROWS * size * _RIDGE * scales[j] ** 2, fisher.inverse[j, j])


@jit
def add_outer(fisher: Fisher, keep: float, weight: float, leverage: float) -> None:
    """G ← keep × G + weight × x xᵀ. The inverse stays exactly symmetric, which keeps it stable."""
    inverse, d = fisher.inverse, fisher.d
    weight = min(weight, _MOST_SHRINKAGE / (abs(leverage) + 1e-300))
    root, growth = math.sqrt(weight / (keep + weight * abs(leverage))), 1 / keep
    for j in range(0, d.size, LANES):
        store(d, j, load(d, j) * root)
    for k in range(len(inverse)):
        factor = -element(d, k)
        for j in range(0, d.size, LANES):
            store(inverse, (k, j), fma(factor, load(d, j), load(inverse, (k, j))) * growth)


@jit
def forget(fisher: Fisher) -> None:
    """For a metric that rounding has spoiled. Its parameters must be opened again."""
    for k in range(len(fisher.inverse)):
        for j in range(0, fisher.d.size, LANES):
            store(fisher.inverse, (k, j), 0.0)
    fisher.counts.rows = 0
