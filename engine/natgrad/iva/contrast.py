"""The model of a talker, which ties the bins together, and the statistics that it gives."""

import math

import numpy as np
from numba import int64  # A bare constant would compile its callee once more.

from natgrad.iva.lanes import add_correlation, add_product, get, nothing, put, square
from natgrad.iva.state import State
from natgrad.jit import jit
from natgrad.result import Array
from natgrad.simd import LANES, fma, load, splat, store, total

# Keeps the weight of an output that is silent finite. Frames and outputs have about unit power.
_SILENT_POWER = 1e-6
# A bin's variance is never below this share of the talker's power over all bins.
_TIE = 0.1
# The eighths of the speech band, up to 3 kHz, that say who is talking: they are the first to separate.
_VOICED_EIGHTHS = 3
# A talker's activity at a bin is in this part that of the bins nearby, the rest that of the voiced band.
_NEARBY = np.float32(0.4)
# "Nearby" fades by this for each eight bins.
_FADE = np.float32(0.1)


@jit
def unmix(matrices: Array, frames: Array, slot: int, y: Array, place: int) -> None:
    """y[place] = W x in every bin."""
    for k in range(len(matrices)):
        for f in range(0, y.shape[3], LANES):
            z = nothing()
            for j in range(len(matrices)):
                z = add_product(z, get(matrices, k, j, f), get(frames, slot, j, f))
            put(y, place, k, f, z)


@jit
def weigh(state: State, slot: int) -> None:
    """A frame's outputs y, and the score φ(yₖ) = yₖ / σₖ² as its `precision` 1 / σₖ².

    σₖ² = rₖ^½ (|yₖ|² + rₖ² / 10)^½, where rₖ² is the mean of |yₖ|² over the bins of speech. The first factor
    ties the bins together. The second lets a talker be sparse in frequency, as harmonics are.
    """
    y, precision, speech = state.scratch.y, state.scratch.precision, state.watch.curvature.shape[2]
    unmix(state.model.weights, state.past.frames, slot, y, int64(0))
    for k in range(len(precision)):
        powers = splat(np.float32(0))
        for f in range(0, speech, LANES):
            powers += square(get(y, 0, k, f))
        power = total(powers) / speech + _SILENT_POWER
        gain, floor = np.float32(1 / math.sqrt(math.sqrt(power))), np.float32(_TIE * power)
        for f in range(0, y.shape[3], LANES):
            store(precision, (k, f), gain / math.sqrt(square(get(y, 0, k, f)) + floor))


@jit
def add_covariances(state: State, slot: int, covariances: Array) -> None:
    """Vₖ += mass · x xᴴ / σₖ², for the frame that was weighed last."""
    frames, precision, mass = state.past.frames, state.scratch.precision, np.float32(state.past.masses[slot])
    m, width = precision.shape
    for i in range(m):
        for j in range(i, m):
            for k in range(m):
                for f in range(0, width, LANES):
                    x = add_correlation(nothing(), get(frames, slot, i, f), get(frames, slot, j, f))
                    weight = load(precision, (k, f)) * mass
                    store(covariances, (k, i, j, f), fma(x[0], weight, load(covariances, (k, i, j, f))))
                    if i < j:
                        store(covariances, (k, j, i, f), fma(x[1], weight, load(covariances, (k, j, i, f))))


@jit
def add_agreement(state: State, slot: int) -> None:
    """Correlate each output's share of a bin, |yᵢ|² / Σ |yⱼ|², with each talker's mean share."""
    y, shares, activity = state.scratch.y, state.scratch.shares, state.scratch.activity
    m, blocks = y.shape[1], activity.shape[1]
    for f in range(0, y.shape[3], LANES):
        power = splat(np.float32(_SILENT_POWER))
        for k in range(m):
            power += square(get(y, 0, k, f))
        for k in range(m):
            share = square(get(y, 0, k, f)) / power
            store(shares, (k, f), share)
            activity[k, f // LANES] = total(share) * np.float32(1 / LANES)
    voiced = state.watch.curvature.shape[2] // LANES * _VOICED_EIGHTHS // 8 + 1
    for k in range(m):
        mean = np.float32(0)
        for b in range(voiced):
            mean += activity[k, b]
        mean = near = mean / np.float32(voiced)
        for b in range(blocks):
            near = activity[k, b] = near + _FADE * (activity[k, b] - near)
        for b in range(blocks - 1, -1, -1):
            near += _FADE * (activity[k, b] - near)
            activity[k, b] = mean + _NEARBY * (near - mean)
    agreement, mass = state.tally.agreement, np.float32(state.past.masses[slot])
    for i in range(m + 1):
        for k in range(m + 1):
            for b in range(blocks):
                place = (i, k, b * LANES)
                share = load(shares, (i, b * LANES))
                store(agreement, place, fma(share, activity[k, b] * mass, load(agreement, place)))
