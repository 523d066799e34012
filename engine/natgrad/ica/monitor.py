"""Watches each new block, before it is learned from, for a burst or an abrupt change of mixing.

Under the right weights a block's gradient is noise. Its *dispersion*, the mean square of the normalised
entries off the diagonal, is 1 for independent rows and several times that for real recordings, so it is
judged against the stream's own usual value. A burst and a change both raise it; only a change keeps it up.
"""

import math

import numpy as np

from natgrad.ica.score import count_distinct
from natgrad.jit import jit
from natgrad.result import Array
from natgrad.simd import LANES, any_lane, fma, load, maximum, splat, store, total, where
from natgrad.state import Record, record

# A stream whose usual dispersion is below this is close to the model: independent rows and sources.
IDEAL = 1.6
# One that has long been so stays ideal for this many blocks, so that a change cannot pass for its nature.
_MOST_CREDIT = 128
ALARM_ROWS = 384
_USUAL_BLOCKS = 32
# Powers relative to the other components'.
_QUIET, _SILENT = 0.3, 0.03
# Blocks that stay suspect after a burst, while the high-pass rings.
_COOLING = 2.0


def new_monitor(patience: int) -> Record:
    """`suspicion` is the rows of evidence for a change: `alarm` call the supervisor, `patience` confirm it.

    It began at clock `onset` and last grew at `latest`. It is `widespread` unless one component holds it,
    and `stray` if it lies outside the known subspace.
    """
    return record(
        patience=patience, alarm=ALARM_ROWS, suspicion=0.0,
        onset=0, latest=0, widespread=0, stray=0, cooling=0.0,
    )  # fmt: skip


@jit
def inverse_sizes(values: Array, rank: int, out: Array) -> tuple[float, float]:
    """1 / root mean square of each column; also the mean power, and the largest column's share of it.

    A column far quieter than the rest counts as louder, and a silent one gets 0: what leaks into the
    pause of a source is no sign of a change.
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
    for i in range(0, out.size, LANES):
        relative = load(out, i) * (rank / bounded)
        inverse = math.sqrt(rank / bounded / maximum(relative, _QUIET))
        store(out, i, where(relative > _SILENT, inverse, 0.0))
    return power / rank, largest / power


@jit
def normalise(
    gradient: Array, y_scales: Array, phi_scales: Array, rows: int, out: Array
) -> tuple[float, int]:
    """Scale a gradient summed over `rows` rows to unit variance, with a zero diagonal.

    Gives the mean of the correlations of each φ(yᵢ) with its yᵢ, which rises as outputs become Gaussian,
    and the number of components that are not silent.
    """
    for j in range(len(out)):
        scale = y_scales[j] / math.sqrt(rows)
        for i in range(0, len(out), LANES):
            store(
                out,
                (j, i),
                where(load(y_scales, i) > 0.0, load(gradient, (j, i)) * load(phi_scales, i) * scale, 0.0),
            )
    trace, sounding = 0.0, 0
    for j in range(len(out)):
        trace, sounding = trace + out[j, j], sounding + (y_scales[j] > 0)
        out[j, j] = 0
    return trace / math.sqrt(rows) / max(sounding, 1), sounding


@jit
def is_surprising(monitor: Record, fit: Record, dispersion: float, shape: float, power: float) -> bool:
    """Whether a block stands out from the usual. If it is not even suspect, it joins the usual."""
    pairs = max(fit.rank * (fit.rank - 1) / 2, 1)
    # The fewer the pairs, the more a block's dispersion varies by chance.
    if fit.judged >= 4 and dispersion > fit.usual * (2.5 + 12 / pairs):
        return True
    # A rotation of the sources leaves the outputs uncorrelated and as loud as before, but more Gaussian.
    rise = shape - fit.shape
    if (
        fit.judged >= _USUAL_BLOCKS
        and 0.6 < power < 2.5
        and rise > max(0.03, 3.5 * math.sqrt(fit.shape_spread))
    ):
        return bool(fit.ideal)
    if monitor.cooling > 0:
        monitor.cooling -= 0.25 if dispersion > fit.usual * (1 + 3 / math.sqrt(pairs)) else 1.0
        return False
    fit.judged += 1
    pace = 1 / min(fit.judged, _USUAL_BLOCKS)
    ratio = max(dispersion, 0.5) / fit.usual
    fit.usual = max(1.0, fit.usual * ratio ** (max(pace, 0.125) if ratio < 0.5 else pace))
    fit.ideal = min(fit.ideal + 1, _MOST_CREDIT) if fit.usual < IDEAL else max(fit.ideal - 1, 0)
    fit.shape += pace * rise
    fit.shape_spread += pace * ((1 - pace) * rise * rise - fit.shape_spread)
    return False


@jit
def weigh_suspicion(
    monitor: Record, clock: int, rows: int, surprising: bool, stray: bool, power: float
) -> None:
    """Count a block for or against a change."""
    if not (surprising or stray):
        # A new source may be as sparse as blinks, so its evidence fades slowly.
        monitor.suspicion = max(monitor.suspicion - rows * (1 / 32 if monitor.stray else 3.0), 0.0)
        return
    if monitor.suspicion == 0:
        monitor.onset = clock
    monitor.latest, monitor.stray = clock, stray
    # Background noise in a pause does not follow the mixing, so quiet blocks count for little.
    monitor.suspicion = min(monitor.suspicion + (rows if power > 0.01 else rows / 8), monitor.patience)


@jit
def is_burst(monitor: Record, fit: Record, curvature: Array, surprising: bool, largest_share: float) -> bool:
    """Whether learning from a block would only do harm.

    In a real recording, artefacts are sources to be learned. So is a burst that one component holds.
    """
    if surprising:
        monitor.widespread = largest_share < 0.9
        # Components that are nearly Gaussian have nothing to lose.
        if fit.ideal and monitor.widespread and 2 * count_distinct(curvature, fit.rank) >= fit.rank:
            monitor.cooling = _COOLING + 0.125
    return bool(monitor.cooling > 0)


@jit
def is_stray(rows: Array, probe: Array) -> bool:
    """Whether rows have energy in a direction that was empty."""
    used = splat(False)
    for j in range(0, probe.size, LANES):
        used |= abs(load(probe, j)) > 0.0
    energy = 0.0
    for t in range(len(rows) if any_lane(used) else 0):
        products = splat(np.float32(0))
        for j in range(0, probe.size, LANES):
            products = fma(load(rows, (t, j)), load(probe, j), products)
        energy += total(products) ** 2
    return energy > len(rows)
