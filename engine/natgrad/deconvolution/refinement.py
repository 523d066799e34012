"""What the kernel learns from each block, for the outputs that have a source.

    w ← w − η R⁻¹ Σₜ e(t) x(t)* / (E φ′ − β)

x(t) holds the rows under the filter and R is their covariance. At the solution R⁻¹ is the Wᴴ(z⁻¹) W(z) of
eq. 8.8, so this is Theorem 7's step with the metric of the finite filter, which truncation does not bias.
"""

import math

from natgrad.deconvolution.score import BLOCK, PEAKED, SPIKY, score_block
from natgrad.deconvolution.state import LONGEST_MEMORY, Outputs, State
from natgrad.deconvolution.timing import SLIDE_PERIOD, slide
from natgrad.eta import AUTO, next_eta
from natgrad.jit import jit
from natgrad.result import Array

# Steps are taken this many times in a memory, and at least every LONGEST_PERIOD symbols.
_STEPS_A_MEMORY, _LONGEST_PERIOD = 8, 2048
# The most that one step may change an output by, as an amplitude.
_LARGEST_STEP = 0.25
# Keeps a step finite for an output that is nearly Gaussian.
_LEAST_CURVATURE = 0.1
# The weight of a block in the usual moments, and in the recent power.
_SLOW, _FAST = 1 / 128, 1 / 8
# A block this far from unit power is a spike or a step in gain.
_ODD_POWER = 4.0
# A spike spoils no more blocks than this in a run. Longer trouble is a change, and is learned from.
_SPIKE_BLOCKS = 2
# DC and tones have a constant modulus too, and are told by this correlation between successive symbols.
_COLOURED = 0.7
# The share of the way to a Gaussian that a block may go without adding to suspicion.
TOLERANCE = 0.25
# Standard deviations beyond which a statistic is not taken for chance.
_SURE = 4.5
# A short filter's cosines are never that far from 0, so this counts as sure too.
_SURE_COSINE = 0.8
# The e-folds by which the memory shrinks for each unit of cosine beyond chance.
_HASTE = 4.0
# Suspicion reaches 1 at a summed loss of 4, plus 60 variances: a false alarm then has odds of e⁻³⁰ a block.
_ALARM_LOSS, _ALARM_VARIANCES = 4.0, 60.0
# The metric is measured again after the weights have been renewed this many times, or this many symbols.
_RENEWALS, _LONGEST_REVIEW = 8, 2**18
# Beyond a memory of this many symbols, one block in so many is learned from.
_SETTLED, _BLOCKS_A_LOOK = 2**17, 4


@jit
def resting(state: State) -> bool:
    """Whether to pass over this block: a long memory with no sign of trouble has little to gain from it."""
    outputs = state.outputs
    calm = state.counts.blocks % _BLOCKS_A_LOOK != 0 and state.schedule.rule == AUTO and state.sizes[2] == 1
    for i in range(len(outputs.memory)):
        calm &= outputs.memory[i] > _SETTLED and outputs.suspicion[i] == 0 and outputs.odd_power[i] == 0
        calm &= outputs.outliers[i] == 0
    return bool(calm)


@jit
def judge(state: State, i: int) -> bool:
    """Put output i's errors in `scratch.errors`, and watch its level and contrast. False if it has none."""
    outputs, scratch, parts = state.outputs, state.scratch, state.sizes[3]
    u, e, y = scratch.u, scratch.e, state.y
    count = 0
    for t in range(BLOCK):
        count += state.usable[t]
        u[t] = complex(y[t, i * parts], y[t, i * parts + parts - 1] * (parts - 1)) if state.usable[t] else 0j
    power, contrast, curvature, noise, fourth = score_block(u, e, outputs.shape[i], parts)
    if power == 0:
        return False
    outlier = contrast - outputs.contrast[i] > _SURE * math.sqrt(outputs.scatter[i])
    outputs.outliers[i] = outputs.outliers[i] + 1 if outlier else 0
    spiked = 0 < outputs.outliers[i] <= _SPIKE_BLOCKS or (fourth > SPIKY and outputs.shape[i] != PEAKED)
    gain, steady = (1.0, True) if spiked else _follow_level(outputs, i, power, fourth)
    if gain != 1:
        outputs.gain[i] *= gain
        for k in range(state.weights.shape[1]):
            state.weights[i, k] *= gain
        state.counts.revised = 1
    if not steady:
        return False
    distance = max(outputs.gaussian[i] - outputs.contrast[i], 0.01)
    loss = max(min((contrast - outputs.contrast[i]) / distance, 1.0), -1.0)
    echo = 0j
    for t in range(1, BLOCK):
        echo += u[t] * u[t - 1].conjugate()
    coloured = echo.real**2 + echo.imag**2 > (_COLOURED * count) ** 2
    loss = 1.0 if coloured else loss
    alarm = _ALARM_LOSS + _ALARM_VARIANCES * outputs.scatter[i] / distance**2
    outputs.suspicion[i] = max(outputs.suspicion[i] + (loss - TOLERANCE) * count / BLOCK / alarm, 0.0)
    if coloured or spiked:
        return False
    if outputs.suspicion[i] < TOLERANCE:
        outputs.scatter[i] += _SLOW * ((loss * distance) ** 2 - outputs.scatter[i])
        # No faster than the weights, or a slight loss would become the usual before it raised an alarm.
        outputs.contrast[i] += min(_SLOW, 2 * count / outputs.memory[i]) * loss * distance
        outputs.curvature[i] += _SLOW * (curvature - outputs.curvature[i])
        outputs.noise[i] += _SLOW * (noise - outputs.noise[i])
    for t in range(BLOCK):
        scratch.errors[i * parts + parts - 1, t] = e[t].imag
        scratch.errors[i * parts, t] = e[t].real
    outputs.pending[i] += count
    state.counts.wear += count * (rate(state, i) / _RENEWALS + 1 / _LONGEST_REVIEW) / len(outputs.gain)
    return True


@jit
def _follow_level(outputs: Outputs, i: int, power: float, fourth: float) -> tuple[float, bool]:
    """The factor that brings output i back to unit power, and whether the block is fit to learn from."""
    if not 1 / _ODD_POWER < power < _ODD_POWER:
        before, outputs.odd_power[i] = outputs.odd_power[i], power
        if not before / 2 < power < before * 2:  # A spike passes; a new level lasts.
            return 1.0, False
        outputs.odd_power[i], outputs.power[i] = 0.0, 1.0
        return 1 / math.sqrt(power), False
    outputs.odd_power[i] = 0.0
    outputs.power[i] += _FAST * (power - outputs.power[i])
    chance = math.sqrt(max(fourth - 1, 0.01) * _FAST / (2 * BLOCK))
    if abs(outputs.power[i] - 1) < _SURE * chance:
        return 1.0, True
    gain, outputs.power[i] = 1 / math.sqrt(outputs.power[i]), 1.0
    return gain, True


@jit
def gather(state: State, i: int) -> bool:
    """Add the block's Σ e x* to output i's gradient. True if a step is due."""
    products, gradient, units = state.scratch.products, state.gradient[i], state.units
    gain = state.outputs.gain[i]
    if state.sizes[3] == 1:
        for k in range(len(gradient)):
            gradient[k] += products[i, k] * units[k] * gain
    else:
        real, imaginary = products[2 * i], products[2 * i + 1]
        for k in range(0, len(gradient), 2):
            gradient[k] += (real[k] + imaginary[k + 1]) * units[k] * gain
            gradient[k + 1] += (imaginary[k] - real[k + 1]) * units[k] * gain
    longest = _LONGEST_PERIOD // (_BLOCKS_A_LOOK if state.outputs.memory[i] > _SETTLED else 1)
    longest = longest if state.sizes[2] == 1 else SLIDE_PERIOD
    return bool(state.outputs.pending[i] >= min(1 / (_STEPS_A_MEMORY * rate(state, i)), longest))


@jit
def rate(state: State, i: int) -> float:
    """η for one symbol of output i."""
    auto = 1 / state.outputs.memory[i] if state.outputs.locked[i] else state.counts.search_eta
    return next_eta(state.schedule, float(state.counts.blocks * BLOCK), auto, 0.0)


@jit
def descend(state: State, i: int, direction: Array) -> None:
    """Step output i along `direction`, which is R⁻¹ times its gradient, and adapt its memory.

    Under the best η successive gradients are uncorrelated. The memory grows by one for each symbol, which is
    η = 1/t, and shrinks by the cosine between this gradient and those before it.
    """
    outputs, gradient, trend, weights = state.outputs, state.gradient[i], state.trend[i], state.weights[i]
    size, count, memory = len(gradient), outputs.pending[i], outputs.memory[i]
    length, overlap = 0.0, 0.0
    for k in range(size):
        length += gradient[k] * direction[k]
        overlap += trend[k] * direction[k]
    sound = 0 < length < 1e30
    # A step longer than Newton's overshoots, as does a memory shorter than the filter.
    shortest = max(2.0 * BLOCK, 2.0 * size / (state.sizes[2] * state.sizes[3]))
    eta = min(rate(state, i), 1 / shortest)
    curvature = max(outputs.curvature[i], _LEAST_CURVATURE)
    step = min(eta / curvature, _LARGEST_STEP / math.sqrt(length))
    if sound and state.sizes[2] == 2:
        slide(state, i, curvature)
    level = outputs.power[i] ** (-eta * count / 2)
    keep = 1 - 1 / _STEPS_A_MEMORY
    for k in range(size):
        if sound:
            weights[k] = level * (weights[k] - step * direction[k] * state.units[k] * outputs.gain[i])
            trend[k] = keep * trend[k] + gradient[k]
        gradient[k] = 0
    outputs.pending[i] = 0
    if not sound:
        return
    outputs.gain[i] *= level
    cosine = max(min(overlap / math.sqrt(length * outputs.trend_norm[i] + 1e-300), 1.0), -1.0)
    outputs.trend_norm[i] = max(keep * keep * outputs.trend_norm[i] + 2 * keep * overlap + length, 0.0)
    chance = math.sqrt(state.sizes[2] / size)
    trust = min(count * _STEPS_A_MEMORY / memory, 1.0) * min(1 / (_STEPS_A_MEMORY * chance), 1.0)
    shrink = trust * cosine + _HASTE * max(cosine - min(_SURE * chance, _SURE_COSINE), 0.0)
    outputs.memory[i] = min(max(memory * math.exp(-shrink) + count, shortest), LONGEST_MEMORY)
    state.counts.revised = 1
