"""Follows the transmitter's clock at two samples a symbol, by sliding the whole filter.

Gradient steps alone lag a drifting clock, and move no weight in the directions that hold only noise, so the
filter twists out of shape as the symbols slide past it.
"""

import math

from natgrad.deconvolution.state import State
from natgrad.jit import jit

# Symbols between slides: at 100 ppm the timing moves by 1% of a symbol in that time.
SLIDE_PERIOD = 128
# Bounds on the loop's time constant, in symbols.
_QUICKEST, _SLOWEST = 256.0, 4096.0
# The curvature of the squared error in timing, for raised-cosine pulses, in rows⁻².
_STIFFNESS = 0.55
# Rows a symbol: 1,000 ppm.
FASTEST_DRIFT = 2e-3


@jit
def slide(state: State, i: int, curvature: float) -> None:
    """One step of a critically damped second-order loop: w(k) ← Σₘ w(k − m) sinc(m − δ).

    The timing error is the gradient's part along the derivative of the filter.
    """
    outputs, weights, gradient, before = (
        state.outputs,
        state.weights[i],
        state.gradient[i],
        state.scratch.weights,
    )
    size, columns, count = len(weights), len(state.offset), outputs.pending[i]
    slope = 0.0
    for k in range(columns, size - columns):
        if state.units[k] > 0:
            slope += gradient[k] / state.units[k] * (weights[k + columns] - weights[k - columns]) / 2
    error = max(min(slope / (outputs.gain[i] * curvature * count * _STIFFNESS), 0.5), -0.5)
    share = count / min(max(outputs.memory[i] / 4, _QUICKEST), _SLOWEST)
    drift = outputs.drift[i] + share * share / 4 * error / count
    outputs.drift[i] = max(min(drift, FASTEST_DRIFT), -FASTEST_DRIFT)
    delta = share * error + outputs.drift[i] * count
    if not 1e-9 < abs(delta) < 1:
        return
    for k in range(size):
        before[k], weights[k] = weights[k], 0.0
    sine = math.sin(math.pi * delta) / math.pi
    for m in range(1 - state.sizes[1], state.sizes[1]):
        tap = sine * (1 - 2 * (m & 1)) / (delta - m)
        source, target = before[max(-m, 0) * columns :], weights[max(m, 0) * columns :]
        for k in range(size - abs(m) * columns):
            target[k] += tap * source[k]
