"""The natural gradient of Theorem 6, preconditioned by the Hessian of eq. 7.12.

Matrices are stored transposed, so that the lanes of a vector run over components: `gradient[j, i]` is
Gᵢⱼ = E[φᵢ(yᵢ) yⱼ], and `weights[c, i]` is the weight of channel c in component i.
"""

import math

import numpy as np

from natgrad.ica.score import LEVEL, Score
from natgrad.jit import jit
from natgrad.result import Array
from natgrad.simd import LANES, element, fma, load, maximum, minimum, splat, store

# The least curvature that a pair is given. Two nearly Gaussian components have almost none.
FLOOR = 0.1
# No step may add more than this share of the other components to one.
_TRUST = 0.2


@jit
def invert_hessian(score: Score, own: Array, other: Array) -> None:
    """Coefficients such that the Newton direction is Dᵢⱼ = ownᵢⱼ Gᵢⱼ − otherᵢⱼ Gⱼᵢ.

    In the frame dX = dW W⁻¹, and for unit variances, the Hessian splits into blocks [[kᵢ, 1], [1, kⱼ]]
    with kᵢ = E[φ′ᵢ] E[yᵢ²]. Each has its smaller eigenvalue raised to FLOOR.
    """
    for j in range(len(own)):
        k_j, variance_j = score.curvature[j], max(score.gram[0, 0, j], np.float32(1e-9))
        for i in range(0, len(own), LANES):
            k_i = load(score.curvature, i)
            least = (k_i + k_j - math.sqrt(fma(k_i - k_j, k_i - k_j, 4.0))) * 0.5
            lift = maximum(FLOOR - least, 0.0)
            inverse = 1.0 / ((k_i + lift) * (k_j + lift) - 1.0)
            store(own, (j, i), (k_j + lift) * inverse * load(score.gram, (0, 0, i)) / variance_j)
            store(other, (j, i), inverse)


@jit
def newton_step(gradient: Array, own: Array, other: Array, rate: float, step: Array) -> None:
    """step = rate × D with a zero diagonal, bounded for each component."""
    outputs = len(step)
    for j in range(outputs):
        for i in range(outputs):
            step[j, i] = element(gradient, (i, j))
    for j in range(outputs):
        for i in range(0, outputs, LANES):
            mine = load(own, (j, i)) * load(gradient, (j, i))
            store(step, (j, i), (mine - load(other, (j, i)) * load(step, (j, i))) * rate)
    for j in range(outputs):
        step[j, j] = 0
    for i in range(0, outputs, LANES):
        size = splat(np.float32(0))
        for j in range(outputs):
            size = fma(load(step, (j, i)), load(step, (j, i)), size)
        scale = minimum(_TRUST / math.sqrt(size), 1.0)
        for j in range(outputs):
            store(step, (j, i), load(step, (j, i)) * scale)


@jit
def rescale(step: Array, levels: Array, rate: float) -> None:
    """Fill the diagonal, which draws each component's mean |y| towards LEVEL."""
    for i in range(len(step)):
        step[i, i] = 2 * rate * (levels[i] - LEVEL) / (levels[i] + LEVEL)
