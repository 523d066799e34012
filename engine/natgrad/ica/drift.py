"""Finds a drift of the mixing: too small to see in a block, it makes many blocks' gradients agree.

Normalised gradients are summed over windows of 2, 4, 8, … blocks. For noise, a sum's energy is the sum of
the energies. Any excess measures how far the weights lag.
"""

import math
from typing import NamedTuple

import numpy as np

from natgrad.jit import jit
from natgrad.result import Array
from natgrad.simd import LANES, element, fma, load, splat, store, total, zeros
from natgrad.state import Record, record

_SHORTEST, _WINDOWS = 2, 11
# Standard deviations above chance at which a drift is found, and at which one is still followed.
_FINDING, _FOLLOWING = 3.5, 1.0
# The noise of replay lasts a while too, and can add this much with no drift at all.
_MARGIN = 1.45


class Drift(NamedTuple):
    sums: Array  # (window, outputs, outputs)
    energies: Array  # of what went into each sum: the symmetric and the antisymmetric parts
    streaks: Array  # significant windows in a row
    # lag: once found, the squared error of a weight. span: the rows since, if it came abruptly. sure: it is beyond
    # doubt. until: the clock up to which a drift is being followed.
    counts: Record


def new_drift(outputs: int) -> Drift:
    counts = record(blocks=0, lag=0.0, span=0, sure=0, until=0)
    return Drift(zeros((_WINDOWS, outputs, outputs)), np.zeros((_WINDOWS, 2)), np.zeros(_WINDOWS), counts)


def clear_windows(drift: Drift) -> None:
    drift.sums[:] = drift.energies[:] = drift.streaks[:] = 0
    drift.counts["blocks"] = drift.counts["lag"] = drift.counts["sure"] = drift.counts["span"] = 0


@jit
def energies_of(matrix: Array) -> tuple[float, float]:
    """Of the symmetric part, which a stretch of the sources raises, and the antisymmetric: a rotation."""
    squares = splat(np.float32(0))
    even = odd = np.float32(0)
    for j in range(len(matrix)):
        for i in range(0, len(matrix), LANES):
            squares = fma(load(matrix, (j, i)), load(matrix, (j, i)), squares)
    for j in range(0, len(matrix), 2):
        for i in range(j):
            even += element(matrix, (j, i)) * element(matrix, (i, j))
            odd += element(matrix, (j + 1, i)) * element(matrix, (i, j + 1))
        odd += matrix[j + 1, j] * matrix[j, j + 1]
    half = float(total(squares)) / 2
    return half + (even + odd), half - (even + odd)


@jit
def _chance(deviations: float, freedom: float) -> float:
    """Wilson and Hilferty's approximation to a quantile of χ² / its degrees of freedom."""
    spread = math.sqrt(2 / (9 * freedom))
    return (1 - spread * spread + deviations * spread) ** 3


@jit
def weigh_drift(
    drift: Drift, fit: Record, gradient: Array, energies: tuple[float, float], clock: int, rows: int, patience: int
) -> None:
    """Add a block's normalised gradient to the windows, and test those that it completes."""
    counts, sums = drift.counts, drift.sums
    counts.blocks += 1
    pairs = max(fit.rank * (fit.rank - 1) / 2, 1)
    # In a real recording the sources themselves come and go, which looks like drift in proportion.
    usual = min(fit.usual, 1.15) if fit.ideal else fit.usual
    sure = max(_chance(_FINDING, pairs), _MARGIN) * usual
    likely = max(_chance(_FOLLOWING, pairs), 1.15) * usual if clock < counts.until else sure
    source, (stretch, turn) = gradient, energies
    for window in range(_WINDOWS):
        _move(source, sums[window])
        stretch, turn = drift.energies[window, 0] + stretch, drift.energies[window, 1] + turn
        blocks = _SHORTEST << window
        if counts.blocks % blocks:
            drift.energies[window, 0], drift.energies[window, 1] = stretch, turn
            return
        drift.energies[window, 0] = drift.energies[window, 1] = 0
        source, span = sums[window], blocks * rows
        if span > fit.memory * 0.75:
            continue  # The weights have moved within it, so its sum is their movement and not their lag.
        sum_stretch, sum_turn = energies_of(source)
        ratio = max(sum_stretch / (stretch + 1e-9), sum_turn / (turn + 1e-9))
        long = span > fit.memory / 6
        drift.streaks[window] = drift.streaks[window] + 1 if ratio > (likely if long else sure) else 0
        # A window much shorter than the memory must confirm itself, or a burst could pass for a drift.
        if drift.streaks[window] >= (1 if long else max(2, min(patience, fit.memory / 2) / span)):
            counts.lag = max(counts.lag, (ratio - 1) / span)
            if not long:
                counts.span = span * int(drift.streaks[window] - 1)
            counts.sure |= ratio > max(_chance(2.0, pairs), 1.25)
    _move(source, source)


@jit
def _move(source: Array, target: Array) -> None:
    """Add `source` to `target`, then clear it."""
    for j in range(len(source)):
        for i in range(0, len(source), LANES):
            store(target, (j, i), load(target, (j, i)) + load(source, (j, i)))
            store(source, (j, i), 0.0)
