"""The natural-gradient step in each bin, and the order of each bin's outputs."""

import math

import numpy as np

from natgrad.iva.lanes import add_correlation, add_product, get, nothing, put, scaled
from natgrad.iva.state import State
from natgrad.jit import kernel
from natgrad.simd import LANES, load, splat

SWEEPS = 2
# Added to each microphone's power, so that an empty bin has a solution. Frames have unit power.
_EMPTY_BIN = 1e-9
# The say that mean shares have beside their variation. It decides where an output is all but silent.
_LEVEL_SAY = 0.25


@kernel
def steer(state: State, loading: float) -> None:
    """W ← (I − D) W, the form of eq. 7.11, for one column k of D at a time (iterative source steering).

    Dᵢₖ = E[φ(yᵢ) yₖ*] / E[|yₖ|² / σᵢ²] = wᵢ Vᵢ wₖᴴ / wₖ Vᵢ wₖᴴ is the natural gradient over its curvature.
    That is the exact minimum of a quadratic bound on the loss, so there is no step size. Row k is then
    scaled to E[φ(yₖ) yₖ*] = 1. The diagonal of V is raised by the share `loading`.
    """
    weights, covariances, matrices = state.model.weights, state.model.covariances, state.scratch.matrices
    m, zero = len(weights), splat(np.float32(0))
    for f in range(0, weights.shape[3], LANES):
        for k in range(m):
            for a in range(m):
                power = load(covariances, (k, a, a, f)) * (1 + loading) + _EMPTY_BIN
                put(matrices, k * m + a, a, 0, (power, zero))
                for b in range(a + 1, m):
                    real, imaginary = load(covariances, (k, a, b, f)), load(covariances, (k, b, a, f))
                    put(matrices, k * m + a, b, 0, (real, imaginary))
                    put(matrices, k * m + b, a, 0, (real, zero - imaginary))
        for turn in range(SWEEPS * m * m):
            k = turn // m % m
            i = (k + 1 + turn) % m  # Row k comes last, since the others need it as it was.
            gradient = curvature = nothing()
            for a in range(m):
                column = nothing()
                for b in range(m):
                    column = add_correlation(column, get(matrices, i * m + a, b, 0), get(weights, k, b, f))
                gradient = add_product(gradient, get(weights, i, a, f), column)
                curvature = add_product(curvature, get(weights, k, a, f), column)
            step = scaled(gradient, -1.0 / curvature[0])
            for a in range(m):
                if i == k:
                    put(weights, k, a, f, scaled(get(weights, k, a, f), 1.0 / math.sqrt(curvature[0])))
                else:
                    put(weights, i, a, f, add_product(get(weights, i, a, f), step, get(weights, k, a, f)))


@kernel
def align(state: State) -> None:
    """Swap two outputs of a bin where each one's share varies more with the other's talker than its own.

    A gradient cannot do this: a bin with its talkers swapped is a local minimum.
    """
    sums, weights = state.tally.agreement, state.model.weights
    archive, covariances, m = state.past.archive, state.model.covariances, len(weights)
    for f in range(sums.shape[2]):
        for i in range(m):
            for j in range(i):
                gain = sums[i, j, f] + sums[j, i, f] - sums[i, i, f] - sums[j, j, f]
                by_chance = (sums[i, m, f] - sums[j, m, f]) * (sums[m, j, f] - sums[m, i, f])
                if gain * sums[m, m, f] > by_chance * (1 - _LEVEL_SAY):
                    for a in range(m + 1):
                        sums[i, a, f], sums[j, a, f] = sums[j, a, f], sums[i, a, f]
                    for array in (weights, archive, covariances):
                        for a in range(m):
                            for b in range(array.shape[2]):
                                array[i, a, b, f], array[j, a, b, f] = array[j, a, b, f], array[i, a, b, f]
