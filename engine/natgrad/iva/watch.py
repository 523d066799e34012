"""Measures on each new frame, before it is learned: has the room changed, and do the filters still move?"""

import numpy as np
from numba import int64  # A bare constant would compile its callee once more.

from natgrad.iva.contrast import unmix, weigh
from natgrad.iva.lanes import add_correlation, add_product, get, nothing, put, scaled, square
from natgrad.iva.state import PRESENT, State
from natgrad.jit import kernel
from natgrad.simd import LANES, fma, load, splat, store, total

# The recent gradient spans about half a second.
_KEEP = np.float32(0.85)
# A step from so few frames is noisy, and does best when shortened.
_SHRINK = 0.7
# Outputs have about unit power. What is far below is no talker, however well it can be predicted.
_FAINT = 1e-3


@kernel
def leakage(state: State) -> float:
    """How much a step on the last few frames alone would take out of this one, from 0 to 1.

    The mean over bins of (|yᵢ|² − |y′ᵢ|²) / (|yᵢ|² + |y′ᵢ|²) with y′ᵢ = yᵢ − Dᵢⱼ yⱼ, for the pair i, j where
    that is largest. It is near zero while W fits the room, whoever is talking.
    """
    weigh(state, int64(PRESENT))
    y, precision, watch = state.scratch.y, state.scratch.precision, state.watch
    m, width = len(precision), watch.curvature.shape[2]
    most = 0.0
    for i in range(m):
        for j in range(m):
            votes = splat(np.float32(0))
            for f in range(0, width if i != j else 0, LANES):
                own, other, weight = get(y, 0, i, f), get(y, 0, j, f), load(precision, (i, f))
                gradient, curvature = get(watch.gradient, i, j, f), load(watch.curvature, (i, j, f))
                before = square(own)
                after = square(add_product(own, scaled(gradient, -_SHRINK / (curvature + _FAINT)), other))
                votes += (before - after) / (before + after + _FAINT)
                gradient = add_correlation(scaled(gradient, splat(_KEEP)), scaled(own, weight), other)
                put(watch.gradient, i, j, f, gradient)
                store(watch.curvature, (i, j, f), fma(square(other) + _FAINT, weight, curvature * _KEEP))
            most = max(most, total(votes) / width)
    return most


@kernel
def compare(state: State, weight: float, share: float) -> None:
    """Sum the outputs' power, and that of their change since the period began; follow their loudness."""
    y, marks, loudness = state.scratch.y, state.watch.marks, state.model.loudness
    unmix(state.output.filters, state.past.frames, int64(PRESENT), y, int64(0))
    unmix(state.watch.earlier, state.past.frames, int64(PRESENT), y, int64(1))
    for k in range(len(loudness)):
        power, moved = nothing()
        for f in range(0, y.shape[3], LANES):
            now, before = get(y, 0, k, f), get(y, 1, k, f)
            power += square(now)
            moved += square((now[0] - before[0], now[1] - before[1]))
        marks.power += weight * total(power)
        marks.moved += weight * total(moved)
        loudness[k] += share * (weight * total(power) - loudness[k])
