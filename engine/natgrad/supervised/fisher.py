"""The inverse of the Fisher metric G ← (1 − ε) G + ε J Jᵀ, kept by the Sherman-Morrison formula.

A large inverse takes longer to fetch than to update. So `add_outer` only notes a row's terms, and `settle`
applies them all in one pass.
"""

import math
from typing import NamedTuple

import numpy as np

from natgrad.jit import inline, jit
from natgrad.result import Array
from natgrad.simd import LANES, Vector, element, fma, load, padded, splat, store, total, zeros
from natgrad.state import Record, record

# G averages over this many rows for each parameter. Its own noise then costs under 2% of efficiency.
_MEMORY_EACH = 1000
# Once it is settled, only one ordinary row in so many is absorbed, with that many times the weight.
_THINNING, _SETTLED_EACH = 4, 100
# Odd and near 2³² / φ, so that its multiples scatter evenly.
GOLDEN = 2654435761
# A row with this many times the usual leverage is not ordinary.
_UNUSUAL = 3.0
# Relative to a parameter's scale. It keeps the inverse finite where inputs are stuck or duplicated.
_RIDGE, _RIDGE_ROWS = 1e-11, 32
# No row may shrink the inverse by more than this factor, which rounding could not survive.
_MOST_SHRINKAGE = 1e12
# A row's own term, the ridge's, and the damping of an MLP.
_MOST_TERMS = 3
# A large inverse is read so many rows at a time: a whole column would overflow a few sets of the cache.
_LARGE, _PANEL = 128, 8


class Pending(NamedTuple):
    """G⁻¹ ← (G⁻¹ − u uᵀ) × growth, for each of the first `counts.terms` u in turn."""

    terms: Array
    growths: Array
    counts: Record


class Fisher(NamedTuple):
    inverse: Array  # zero in the row and column of a parameter that has had no effect yet
    d: Array  # G⁻¹ J for the latest J
    counts: Record  # rows: those that G stands for, which a learner may lower to make it forget
    scratch: Pending


def new_fisher(parameters: int) -> Fisher:
    width = padded(parameters)
    pending = Pending(zeros((_MOST_TERMS, width), np.float64), np.ones(_MOST_TERMS), record(terms=0))
    inverse, d = zeros((parameters, width), np.float64), zeros(width, np.float64)
    return Fisher(inverse, d, record(rows=0, calls=0), pending)


@jit
def open_parameters(fisher: Fisher, scales: Array, prior: float) -> None:
    """Start each parameter that now has a scale, as if `prior` rows of that size had been seen."""
    for j in range(len(fisher.inverse)):
        if fisher.inverse[j, j] == 0 and scales[j] > 0:
            rows = min(fisher.counts.rows + 1, _MEMORY_EACH * len(fisher.inverse))
            fisher.inverse[j, j] = rows / (prior * scales[j] ** 2)


@inline
def solve(fisher: Fisher, x: Array) -> float:
    """d = G⁻¹ x, with no term pending. Gives x · d."""
    inverse, d, size = fisher.inverse, fisher.d, len(fisher.inverse)
    last, products = 0, splat(0.0)
    while last < size:
        first, last, products = last, size if size < _LARGE else min(last + _PANEL, size), splat(0.0)
        for j in range(0, d.size, LANES):
            s0 = s1 = s2 = s3 = splat(0.0)
            if first:
                s0 = load(d, j)
            for k in range(first, last - 3, 4):
                s0 = fma(element(x, k), load(inverse, (k, j)), s0)
                s1 = fma(element(x, k + 1), load(inverse, (k + 1, j)), s1)
                s2 = fma(element(x, k + 2), load(inverse, (k + 2, j)), s2)
                s3 = fma(element(x, k + 3), load(inverse, (k + 3, j)), s3)
            for k in range(last - last % 4, last):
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
    # Not every fourth row, which a periodic input could match.
    elif (fisher.counts.calls * GOLDEN >> 16) % _THINNING == 0:
        add_outer(fisher, 1 - _THINNING * rate, _THINNING * rate * power, leverage)
    if fisher.counts.calls % _RIDGE_ROWS == 0:
        add_ridge(fisher, fisher.counts.calls // _RIDGE_ROWS, rate * _RIDGE_ROWS * size * _RIDGE, scales)
    if fisher.scratch.counts.terms:
        settle(fisher)


@inline
def add_outer(fisher: Fisher, keep: float, weight: float, leverage: float) -> None:
    """G ← keep × G + weight × x xᵀ, for the x just solved. Only the first term of a row may have keep < 1."""
    pending, n = fisher.scratch, fisher.scratch.counts.terms
    weight = min(weight, _MOST_SHRINKAGE / (abs(leverage) + 1e-300))
    root = math.sqrt(weight / (keep + weight * abs(leverage)))
    for j in range(0, fisher.d.size, LANES):
        store(pending.terms, (n, j), load(fisher.d, j) * root)
    pending.growths[n], pending.counts.terms = 1 / keep, n + 1


@jit
def add_ridge(fisher: Fisher, turn: int, weight: float, scales: Array) -> None:
    """Raise G's diagonal by weight × scale², for one parameter at each turn."""
    j = turn % len(fisher.inverse)
    add_outer(fisher, 1.0, weight * scales[j] ** 2, solve_axis(fisher, j))


@jit
def solve_axis(fisher: Fisher, k: int) -> float:
    """`solve` for the k-th unit vector. Terms may be pending."""
    for j in range(0, fisher.d.size, LANES):
        store(fisher.d, j, settled(fisher, k, j))
    return float(fisher.d[k])


@inline
def settled(fisher: Fisher, k: int, j: int) -> Vector:
    """Row k of the inverse from column j on, as `settle` would leave it."""
    terms, values = fisher.scratch.terms, load(fisher.inverse, (k, j))
    for n in range(fisher.scratch.counts.terms):
        values = fma(-element(terms, (n, k)), load(terms, (n, j)), values) * element(
            fisher.scratch.growths, n
        )
    return values


@jit
def settle(fisher: Fisher) -> None:
    """Apply one to three pending terms. The inverse stays exactly symmetric, which keeps it stable."""
    inverse, terms, counts = fisher.inverse, fisher.scratch.terms, fisher.scratch.counts
    count, growth, counts.terms = counts.terms, fisher.scratch.growths[0], 0
    if count == 1:
        for k in range(len(inverse)):
            a = -element(terms, (0, k))
            for j in range(0, inverse.shape[1], LANES):
                store(inverse, (k, j), fma(a, load(terms, (0, j)), load(inverse, (k, j))) * growth)
        return
    for j in range(0, inverse.shape[1] if count == 2 else 0, LANES):
        store(terms, (2, j), 0.0)
    for k in range(len(inverse)):
        a, b, c = -element(terms, (0, k)), -element(terms, (1, k)), -element(terms, (2, k))
        for j in range(0, inverse.shape[1], LANES):
            first = fma(a, load(terms, (0, j)), load(inverse, (k, j))) * growth
            store(inverse, (k, j), fma(c, load(terms, (2, j)), fma(b, load(terms, (1, j)), first)))


@jit
def forget(fisher: Fisher) -> None:
    """For a metric that rounding has spoiled. Its parameters must be opened again."""
    for k in range(len(fisher.inverse)):
        for j in range(0, fisher.d.size, LANES):
            store(fisher.inverse, (k, j), 0.0)
    fisher.counts.rows = 0
