"""Watches each new block before it is learned from, for signs that the mixing has changed.

Under the right weights a block's gradient is noise. Its *dispersion*, the mean square of its normalised
entries, is 1 for independent rows and several times that for real recordings, so it is judged against the
stream's own usual value. An abrupt change or a burst raises the dispersion; only a change keeps it up. A
drift is too small for that, but makes the gradients of many blocks point the same way.
"""

import math
from typing import NamedTuple

import numpy as np

from natgrad.jit import jit
from natgrad.result import Array
from natgrad.simd import LANES, fma, load, splat, store, total, zeros
from natgrad.state import Record, record

# A stream whose usual dispersion is below this is close to the model: independent rows and sources.
IDEAL = 1.6
ALARM_ROWS = 384
_USUAL_BLOCKS = 32
# Gradients are summed over windows of 4, 8, 16, … blocks.
_SHORTEST, _WINDOWS = 4, 10
# Standard deviations by which a window's sum must exceed chance.
_SIGNIFICANT = 4.5
# The weights' own noise lasts a while too, and adds up to this much with no drift at all.
_MARGIN = 1.2


class Monitor(NamedTuple):
    sums: Array  # (window, outputs, outputs)
    energies: Array  # the summed squares of what went into each
    streaks: Array  # significant windows in a row
    # suspicion: rows of evidence for an abrupt change, of which `alarm` call the supervisor. It began at
    # clock `onset`, is `widespread` unless one component holds it, and `stray` if it is a new dimension.
    # lag: once a drift is found, the squared error of a weight. span: the rows that showed it.
    counts: Record


def new_monitor(outputs: int, patience: int) -> Monitor:
    counts = record(
        patience=patience, alarm=ALARM_ROWS, suspicion=0.0, onset=0, widespread=0, stray=0,
        blocks=0, lag=0.0, span=0,
    )  # fmt: skip
    return Monitor(zeros((_WINDOWS, outputs, outputs)), np.zeros(_WINDOWS), np.zeros(_WINDOWS), counts)


def clear_windows(monitor: Monitor) -> None:
    monitor.sums[:] = monitor.energies[:] = monitor.streaks[:] = 0
    monitor.counts["blocks"] = monitor.counts["lag"] = 0


def calm(monitor: Monitor) -> None:
    """Forget all evidence."""
    clear_windows(monitor)
    monitor.counts["alarm"], monitor.counts["suspicion"] = ALARM_ROWS, 0


@jit
def inverse_sizes(values: Array, rank: int, out: Array) -> tuple[float, float]:
    """1 / root mean square of each column; also the mean power, and the largest column's share of it.

    A column far quieter than the rest counts as louder: a pause in one source is no sign of a change.
    """
    for i in range(0, values.shape[1], LANES):
        even = odd = splat(np.float32(0))
        for t in range(0, len(values), 2):
            even = fma(load(values, (t, i)), load(values, (t, i)), even)
            odd = fma(load(values, (t + 1, i)), load(values, (t + 1, i)), odd)
        store(out, i, (even + odd) / len(values))
    power, bounded, largest = 1e-30, 1e-30, 0.0
    for i in range(rank):
        power, bounded, largest = power + out[i], bounded + min(out[i], 1.0), max(largest, out[i])
    for i in range(out.size):
        out[i] = 1 / math.sqrt(max(out[i], 0.3 * bounded / rank))
    return power / rank, largest / power


@jit
def normalise(gradient: Array, y_scales: Array, phi_scales: Array, rows: int, out: Array) -> float:
    """Scale a gradient summed over `rows` rows to unit variance, off the diagonal. Gives its energy."""
    for j in range(len(out)):
        for i in range(0, len(out), LANES):
            store(out, (j, i), load(gradient, (j, i)) * load(phi_scales, i) * (y_scales[j] / math.sqrt(rows)))
    for j in range(len(out)):
        out[j, j] = 0
    return _energy(out)


@jit
def _energy(matrix: Array) -> float:
    energy = splat(np.float32(0))
    for j in range(len(matrix)):
        for i in range(0, len(matrix), LANES):
            energy = fma(load(matrix, (j, i)), load(matrix, (j, i)), energy)
    return float(total(energy))


@jit
def is_surprising(fit: Record, dispersion: float) -> bool:
    """Whether a block stands out from the usual. If not, it becomes part of the usual."""
    pairs = max(fit.rank * (fit.rank - 1) / 2, 1)
    # The fewer the pairs, the more a block's dispersion varies by chance.
    if fit.judged >= 4 and dispersion > fit.usual * (2.5 + 12 / pairs):
        return True
    fit.judged += 1
    ratio = max(dispersion, 0.5) / fit.usual
    fit.usual = max(
        1.0, fit.usual * ratio ** (1 / min(fit.judged, _USUAL_BLOCKS / (4 if ratio < 0.5 else 1)))
    )
    return False


@jit
def weigh_suspicion(
    counts: Record, clock: int, rows: int, surprising: bool, stray: bool, power: float
) -> None:
    """Count a block for or against a change. `stray`: it has energy outside the known subspace."""
    if not (surprising or stray):
        # A new source may be as sparse as blinks, so its evidence fades slowly.
        counts.suspicion = max(counts.suspicion - rows * (1 / 32 if counts.stray else 2.0), 0.0)
        return
    if counts.suspicion == 0:
        counts.onset = clock
    counts.stray = stray
    # Background noise in a pause does not follow the mixing, so quiet blocks count for little.
    counts.suspicion = min(counts.suspicion + (rows if power > 0.01 else rows / 8), counts.patience)


@jit
def weigh_drift(monitor: Monitor, fit: Record, innovation: Array, energy: float, rows: int) -> None:
    """Add a block's normalised gradient to the windows, and test those that it completes."""
    counts, sums = monitor.counts, monitor.sums
    counts.blocks += 1
    entries = max(fit.rank * (fit.rank - 1), 2)
    # Gᵢⱼ and Gⱼᵢ are correlated, which leaves about 0.6 degrees of freedom to an entry. The cube is
    # Wilson and Hilferty's approximation to a quantile of χ².
    chance = (1 + _SIGNIFICANT * math.sqrt(2 / (9 * 0.6 * entries))) ** 3
    _move(innovation, sums[0])
    monitor.energies[0] += energy
    for window in range(_WINDOWS):
        blocks = _SHORTEST << window
        if counts.blocks % blocks:
            return
        span, energy = blocks * rows, monitor.energies[window]
        ratio = _energy(sums[window]) / max(energy, 1e-30)
        # In a real recording the sources themselves come and go, which looks like drift in proportion.
        significant = ratio > _MARGIN * chance * fit.usual
        monitor.streaks[window] = monitor.streaks[window] + 1 if significant else 0
        # A window much shorter than the memory must confirm itself, or a burst could pass for a drift.
        needed = 1 if span > fit.memory / 8 else max(2, min(counts.patience, fit.memory / 2) / span)
        if span <= fit.memory / 2 and monitor.streaks[window] >= needed:
            counts.lag = max(counts.lag, (ratio - 1) / span)
            counts.span = span * int(monitor.streaks[window])
        monitor.energies[window] = 0
        if window + 1 < _WINDOWS:
            monitor.energies[window + 1] += energy
        _move(sums[window], sums[min(window + 1, _WINDOWS - 1)])


@jit
def _move(source: Array, target: Array) -> None:
    """Add `source` to `target`, then clear it."""
    for j in range(len(source)):
        for i in range(0, len(source), LANES):
            store(target, (j, i), load(target, (j, i)) + load(source, (j, i)))
            store(source, (j, i), 0.0)
