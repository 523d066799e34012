"""The damped Fisher metric G = E J Jᵀ + λ D.

Where hidden units coincide, or one has no output weight, E J Jᵀ is singular. D is the metric of the penalty
Σᵢ E uᵢ² + (vᵢ / s)², for hidden sums u and a target of spread s. It is regular at those points, and no linear
change of the inputs alters it. Each row adds one term of D, so its inverse too is kept by Sherman-Morrison.
"""

from natgrad.jit import jit
from natgrad.mlp.network import Network, unit_sum
from natgrad.mlp.sample import Sample, draw
from natgrad.result import Array
from natgrad.simd import LANES, element, fma, load, splat, store
from natgrad.supervised.fisher import Fisher, add_outer, add_ridge, settled, solve_axis

# G moves with the weights, so it forgets as fast as they do, but keeps this many rows for each parameter.
_LEAST_MEMORY = 4.0
# The share of the penalty that also pulls on the weights. It keeps units out of saturation.
_DECAY = 0.5
# Relative to a parameter's scale. It keeps the inverse finite where inputs are stuck or duplicated.
RIDGE = 1e-10
_RIDGE_ROWS = 4


@jit
def absorb_row(fisher: Fisher, eta: float, leverage: float, scales: Array) -> float:
    """G ← (1 − ε) G + ε J Jᵀ, for the J just solved. Gives ε."""
    size = len(fisher.inverse)
    rate = min(eta, 1 / (_LEAST_MEMORY * size))
    add_outer(fisher, 1 - rate, rate, leverage)
    fisher.counts.rows += 1
    if fisher.counts.rows % _RIDGE_ROWS == 0:
        add_ridge(fisher, fisher.counts.rows // _RIDGE_ROWS, rate * _RIDGE_ROWS * size * RIDGE, scales)
    return rate


@jit
def damp(
    fisher: Fisher, network: Network, sample: Sample, variance: float, spread: float, eta: float, rate: float
) -> None:
    """Learn from a made-up row which says that one hidden sum, or one output weight, is zero.

    λ = η σ², for residuals of variance σ²: a standard normal prior, which weighs less as η falls.
    """
    theta, d, damping = network.theta, fisher.d, eta * variance
    hidden, width, _ = network.grid.shape
    unit, turn = divmod(fisher.counts.rows % (hidden * (width + 1)), width + 1)
    if turn == width:
        j = hidden * width + unit
        weight, value, leverage = hidden * (width + 1) * damping / spread**2, theta[j], solve_axis(fisher, j)
    else:
        x = sample.rows[draw(sample)]
        for j in range(0, d.size, LANES):
            column = splat(0.0)
            for k in range(width):
                column = fma(element(x, k), settled(fisher, unit * width + k, j), column)
            store(d, j, column)
        weight = hidden * (width + 1) * damping / width
        value, leverage = unit_sum(theta, unit, x, width), unit_sum(d, unit, x, width)
    pull = -_DECAY * value * eta * weight / (1 + eta * weight * abs(leverage))
    for j in range(0, d.size, LANES):
        store(theta, j, fma(pull, load(d, j), load(theta, j)))
    add_outer(fisher, 1.0, rate * weight, leverage)
