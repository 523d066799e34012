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
# Standard deviations above chance at which a drift is found.
_SIGNIFICANT = 3.5
# Replay trails its data a little, which raises the sums this much with no drift at all, while the memory
# reaches back to this age.
_REPLAY_BIAS, _BIASED_AGE = 1.2, 40_000
# While a drift is followed, evidence is gathered until it calls for this much less memory, as a logarithm.
_LEAST_PRESSURE, _PRESSURE_GAIN = 0.25, 3.0


class Drift(NamedTuple):
    sums: Array  # (window, outputs, outputs)
    energies: Array  # of what went into each sum: the symmetric and the antisymmetric parts
    streaks: Array  # significant windows in a row
    # factor: once it is over 1, how much shorter the memory should be. found: that is beyond doubt.
    # span: the rows since it came, if abruptly. ceiling: a drift is followed while the memory is below this.
    counts: Record


def new_drift(outputs: int) -> Drift:
    counts = record(blocks=0, factor=0.0, found=0, span=0, turning=0, pressure=0.0, ceiling=0.0)
    return Drift(zeros((_WINDOWS, outputs, outputs)), np.zeros((_WINDOWS, 2)), np.zeros(_WINDOWS), counts)


def clear_windows(drift: Drift) -> None:
    drift.sums[:] = drift.energies[:] = drift.streaks[:] = 0
    drift.counts["blocks"] = drift.counts["factor"] = drift.counts["pressure"] = 0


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
    half, crossed = float(total(squares)) / 2, float(even + odd)
    return half + crossed, half - crossed


@jit
def _chance(deviations: float, freedom: float) -> float:
    """Wilson and Hilferty's approximation to a quantile of χ² / its degrees of freedom."""
    spread = math.sqrt(2 / (9 * freedom))
    return (1 - spread * spread + deviations * spread) ** 3


@jit
def weigh_drift(
    drift: Drift, fit: Record, gradient: Array, energies: tuple[float, float], rows: int, patience: int
) -> None:
    """Add a block's normalised gradient to the windows, and test those that it completes."""
    counts, sums = drift.counts, drift.sums
    counts.blocks += 1
    source, (stretch, turn) = gradient, energies
    for window in range(_WINDOWS):
        _move(source, sums[window])
        stretch, turn = drift.energies[window, 0] + stretch, drift.energies[window, 1] + turn
        blocks = _SHORTEST << window
        if counts.blocks % blocks:
            drift.energies[window, 0], drift.energies[window, 1] = stretch, turn
            return
        drift.energies[window, 0] = drift.energies[window, 1] = 0
        source = sums[window]
        # Within a longer window the weights move, so its sum would be their movement and not their lag.
        if blocks * rows <= 0.75 * fit.memory:
            sum_stretch, sum_turn = energies_of(source)
            ratios = (sum_stretch / (stretch + 1e-9), sum_turn / (turn + 1e-9))
            _test(drift, fit, window, blocks * rows, ratios, patience)
    _move(source, source)


@jit
def _test(
    drift: Drift, fit: Record, window: int, span: int, ratios: tuple[float, float], patience: int
) -> None:
    counts = drift.counts
    pairs = max(fit.rank * (fit.rank - 1) / 2, 1)
    # In a real recording the sources themselves come and go, which looks like drift in proportion.
    expected = (_REPLAY_BIAS if fit.age - fit.memory < _BIASED_AGE and fit.age < 2**17 else 1.0) * (
        1.0 if fit.ideal else fit.usual
    )
    ratio = max(ratios) / expected
    drift.streaks[window] = (
        drift.streaks[window] + 1 if ratio > max(_chance(_SIGNIFICANT, pairs), 1.25) else 0
    )
    long = span > fit.memory / 6
    # A window much shorter than the memory must confirm itself, or a burst could pass for a drift.
    if drift.streaks[window] >= (1 if long else max(2, min(patience, fit.memory / 2) / span)):
        # The weights' squared error over what their memory accounts for.
        counts.factor = max(counts.factor, 1 + (ratio - 1) * fit.memory / span)
        counts.found, counts.turning = 1, ratios[1] > ratios[0]
        counts.span = max(counts.span, 0 if long else span * int(drift.streaks[window] - 1))
    elif fit.memory < counts.ceiling and long:
        # Evidence of either sign counts, so chance alone lets the memory grow. It settles where the
        # pressure balances that growth: where lag adds about a tenth to the sums.
        excess = (ratios[1] if counts.turning else ratios[0]) / expected - 1
        counts.pressure = max(counts.pressure + excess * _PRESSURE_GAIN * pairs / (pairs + 6), -0.5)
        if counts.pressure > _LEAST_PRESSURE:
            counts.factor = math.exp(counts.pressure)


@jit
def _move(source: Array, target: Array) -> None:
    """Add `source` to `target`, then clear it."""
    for j in range(len(source)):
        for i in range(0, len(source), LANES):
            store(target, (j, i), load(target, (j, i)) + load(source, (j, i)))
            store(source, (j, i), 0.0)
