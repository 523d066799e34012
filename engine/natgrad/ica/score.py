"""A score function φ = −p′/p fitted to each component: only the true one is efficient (Theorem 2).

φ(y) = Σₖ θₖ ψₖ(y), where ψₖ clips y to ±KNOTS[k]. Score matching gives θ = E[ψψᵀ]⁻¹ E[ψ′] with no
density estimate, for sub- and super-Gaussian sources alike.
"""

from typing import NamedTuple

import numpy as np

from natgrad.jit import inline, jit
from natgrad.result import Array
from natgrad.simd import LANES, Vector, fma, load, maximum, minimum, splat, store, total, where, zeros
from natgrad.state import Record, record

KNOTS = np.array([np.inf, 0.15, 0.8, 2.0], np.float32)
TERMS = len(KNOTS)
# Close to 1.3 tanh(1.5 y). A fit to few rows is drawn towards it, since most sources are super-Gaussian.
PRIOR = np.array([0.0, 0.65, 1.2, 0.15], np.float32)
# A component with less than this share of its variance beyond the last knot (a Gaussian has 8%) is held to
# one bend. A free score would fit the separate peaks of a sum of two binary sources, and never part them.
_LIGHT_TAIL = 0.065
_LIGHT_PRIOR = np.array([0.0, 0.0, -2.0, 0.0], np.float32)
_LIGHT_PULL = np.array([0.0, 1.0, 0.05, 0.1], np.float32)
# Components are scaled to this mean |y|, that of a standard normal. Variance would follow rare peaks.
LEVEL = 0.8
# A row whose mean |y| is above this many times the usual is scaled down to that before it is learned from.
_LOUDEST = 4.0
# The curvature from which a component is clearly not Gaussian.
DISTINCT = 1.15
# Mixtures of this many sources or more may each be too Gaussian to overcome the prior: below this curvature.
_CROWD, _BLURRED = 8, 1.05
# The variance of a crowd's power, as a share of that of Gaussians, below which its sources are sub-Gaussian.
# Uniform ones give 0.4, and a batch measures it to about 0.12.
_STEADY_POWER = 0.8


class Score(NamedTuple):
    theta: Array  # (TERMS, components)
    gram: Array  # E[ψψᵀ], (TERMS, TERMS, components)
    slopes: Array  # E[ψ′]
    curvature: Array  # E[φ′] E[y²]: 1 for a Gaussian, and more for anything that can be separated
    counts: Record


def new_score(outputs: int) -> Score:
    score = Score(
        zeros((TERMS, outputs)),
        zeros((TERMS, TERMS, outputs)),
        zeros((TERMS, outputs)),
        zeros(outputs),
        record(fits=0),
    )
    forget_score(score)
    return score


def forget_score(score: Score) -> None:
    score.theta[:] = PRIOR[:, None]
    score.curvature[:] = 1
    score.counts["fits"] = 0


@jit
def count_distinct(curvature: Array, rank: int) -> int:
    count = 0
    for i in range(rank):
        count += curvature[i] > DISTINCT
    return count


@inline
def _clip(y: Vector, knot: float) -> Vector:
    return minimum(maximum(y, -knot), knot)


@jit
def tame(y: Array, rank: int) -> None:
    """Bound the weight of rows that are loud in all components. A blink in one component is not."""
    limit = _LOUDEST * LEVEL * rank
    for t in range(len(y)):
        sizes = abs(load(y, (t, 0)))
        for i in range(LANES, y.shape[1], LANES):
            sizes += abs(load(y, (t, i)))
        size = total(sizes)
        if not size <= limit:
            for i in range(0, y.shape[1], LANES):
                scaled = load(y, (t, i)) * (limit / size)
                store(y, (t, i), where(abs(scaled) < np.inf, scaled, 0.0))  # Overflow leaves zeros.


@jit
def apply_score(theta: Array, y: Array, phi: Array) -> None:
    for i in range(0, y.shape[1], LANES):
        t0, t1, t2, t3 = load(theta, (0, i)), load(theta, (1, i)), load(theta, (2, i)), load(theta, (3, i))
        for t in range(len(y)):
            value = load(y, (t, i))
            inner = fma(t1, _clip(value, KNOTS[1]), t0 * value)
            store(phi, (t, i), fma(t3, _clip(value, KNOTS[3]), fma(t2, _clip(value, KNOTS[2]), inner)))


@jit
def hides_light_tails(score: Score, y: Array, rank: int, scales: Array) -> bool:
    """Whether the components that look Gaussian are mixtures of sub-Gaussian sources, on the whole.

    The variance of the power of m white signals is 2m plus the kurtoses of their sources, however those are
    rotated (Mardia). The kurtosis of each signal alone is small, and learning can give it either sign.
    """
    crowd = 0
    for i in range(len(scales)):
        blurred = i < rank and score.curvature[i] < _BLURRED
        crowd, scales[i] = crowd + blurred, blurred / max(score.gram[0, 0, i], 1e-9)
    if crowd < _CROWD or score.counts.fits == 0:
        return False
    mean = square = 0.0
    for t in range(len(y)):
        powers = splat(np.float32(0))
        for i in range(0, y.shape[1], LANES):
            powers = fma(load(y, (t, i)) * load(y, (t, i)), load(scales, i), powers)
        power = float(total(powers))
        mean, square = mean + power, square + power * power
    return square * len(y) < mean * mean * (1 + _STEADY_POWER * 2 / crowd)


@jit
def fit_score(
    score: Score, y: Array, weight: float, pull: float, hidden: bool, levels: Array, system: Array
) -> None:
    """Blend a block's moments in with `weight`, and solve for θ with a ridge of `pull` towards the prior.

    With `hidden`, that of components which look Gaussian is sub-Gaussian. Leaves the mean |y| in `levels`.
    """
    score.counts.fits += 1
    weight = max(weight, 1 / score.counts.fits)
    zero, rows = splat(np.float32(0)), len(y)
    for i in range(0, y.shape[1], LANES):
        products, inside, size = _moments(y, i)
        store(levels, i, size / rows)
        for k in range(TERMS):
            for column in range(TERMS):
                kept = load(score.gram, (k, column, i)) * (1 - weight)
                mean = fma(weight / rows, products[k][column], kept)
                store(score.gram, (k, column, i), mean)
                store(system, (k, column, 0), mean)
            slope = fma(weight / rows, inside[k], load(score.slopes, (k, i)) * (1 - weight))
            store(score.slopes, (k, i), slope)
            store(system, (k, TERMS, 0), slope)
        light = load(score.gram, (3, 3, i)) > load(score.gram, (0, 0, i)) * (1 - _LIGHT_TAIL)
        sub_gaussian = light | (splat(hidden) & (load(score.curvature, i) < _BLURRED))
        for k in range(TERMS):
            # The linear term stays free, so that E[φ y] = 1.
            ridge = where(light, _LIGHT_PULL[k], zero) + (pull if k else 1e-9)
            prior = where(sub_gaussian, _LIGHT_PRIOR[k], splat(PRIOR[k]))
            store(system, (k, k, 0), load(system, (k, k, 0)) + ridge)
            store(system, (k, TERMS, 0), fma(ridge, prior, load(system, (k, TERMS, 0))))
        _solve(system)
        expected_slope = splat(0.0)
        for k in range(TERMS):
            theta = load(system, (k, TERMS, 0))
            store(score.theta, (k, i), theta)
            expected_slope = fma(theta, load(score.slopes, (k, i)), expected_slope)
        store(score.curvature, i, expected_slope * load(score.gram, (0, 0, i)))


@inline
def _moments(y: Array, i: int) -> tuple[tuple[tuple[Vector, ...], ...], tuple[Vector, ...], Vector]:
    """Σ ψψᵀ, Σ ψ′ and Σ |y| over the rows, for the components from i on."""
    zero = splat(np.float32(0))
    aa = ab = ac = ad = bb = bc = bd = cc = cd = dd = in_b = in_c = in_d = size = zero
    for t in range(len(y)):
        a = load(y, (t, i))
        b, c, d = _clip(a, KNOTS[1]), _clip(a, KNOTS[2]), _clip(a, KNOTS[3])
        aa, ab, ac, ad = fma(a, a, aa), fma(a, b, ab), fma(a, c, ac), fma(a, d, ad)
        bb, bc, bd = fma(b, b, bb), fma(b, c, bc), fma(b, d, bd)
        cc, cd, dd = fma(c, c, cc), fma(c, d, cd), fma(d, d, dd)
        in_b += where(abs(a) < KNOTS[1], 1.0, zero)
        in_c += where(abs(a) < KNOTS[2], 1.0, zero)
        in_d += where(abs(a) < KNOTS[3], 1.0, zero)
        size += abs(a)
    products = (aa, ab, ac, ad), (ab, bb, bc, bd), (ac, bc, cc, cd), (ad, bd, cd, dd)
    return products, (zero + len(y), in_b, in_c, in_d), size


@jit
def _solve(system: Array) -> None:
    """Gauss-Jordan on eight positive definite systems at once. The last column becomes the solution."""
    for pivot in range(TERMS):
        scale = 1.0 / load(system, (pivot, pivot, 0))
        for column in range(pivot, TERMS + 1):
            store(system, (pivot, column, 0), load(system, (pivot, column, 0)) * scale)
        for row in range(TERMS):
            factor = load(system, (row, pivot, 0))
            for column in range(pivot, TERMS + 1 if row != pivot else 0):
                reduced = load(system, (row, column, 0)) - factor * load(system, (pivot, column, 0))
                store(system, (row, column, 0), reduced)
