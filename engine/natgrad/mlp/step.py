"""The kernel: predict each row, then take a natural gradient step."""

from typing import NamedTuple

import numpy as np

from natgrad.eta import AMARI, AUTO, next_eta
from natgrad.inputs import LARGEST
from natgrad.jit import jit, kernel
from natgrad.mlp.metric import absorb_row, damp
from natgrad.mlp.network import Network, forward, unit_sum
from natgrad.mlp.pace import MOST, auto_eta
from natgrad.mlp.sample import Sample, collect, draw, keep
from natgrad.result import Array
from natgrad.state import Record
from natgrad.supervised.features import Features, admit, push_target, take_row
from natgrad.supervised.fisher import Fisher, solve
from natgrad.supervised.noise import believe

# λ = this × η σ²: a Gaussian prior, of variance 1 / this, that weighs less as η falls.
DAMPING = 0.3
# No step may move a hidden sum of its own row by more than this, out of f's linear range.
_MOST_SHIFT = 2.0
# The target's spread follows this many rows, and one row counts as at most so many spreads.
_SPREAD_ROWS, _MOST_DEVIATION = 1000, 10.0
# A smaller spread counts as this: its square's inverse would overflow.
LEAST_SPREAD = 1e-40
# Eq. 5.2 could never leave zero.
_LEAST_ETA = 1e-30
# Far from the optimum, steps are scarcer than information. So each of the first rows brings a few old ones.
_REPLAY_ROWS, _REPLAYS = 1024, 8
# Beyond these, rounding has spoiled the metric or the weights.
_MOST_LEVERAGE, _MOST_RESIDUAL = 1e200, 1e3 * LARGEST


class State(NamedTuple):
    features: Features
    network: Network
    fisher: Fisher
    scales: Array  # the size of each entry of J
    sensitivity: Array  # ∂θ / ∂ ln η
    sample: Sample
    noise: Record
    schedule: Record
    pace: Record
    # rows: those learned from since the start. centre, spread, last: of the target.
    progress: Record


@kernel
def step(state: State, chunk: Array, t: int, signals: Array, eta: Array) -> int:
    """Process rows from `t` on. Gives −1 at the end of the chunk, or the next row if Python is due first."""
    features, progress = state.features, state.progress
    while t < len(eta):
        target, prediction = chunk[t, chunk.shape[1] - 1], np.nan
        eta[t] = 0.0 if state.schedule.frozen else progress.eta
        if take_row(features, chunk, t):
            prediction = forward(state.network, features.x)
            if not state.schedule.frozen and abs(target) < LARGEST and admit(features):
                if progress.started:
                    _learn(state, target, prediction)
                else:  # Until the start, the output bias is the mean of the targets.
                    progress.start_due = collect(state.sample, features.x, target)
                    state.network.theta[len(state.fisher.inverse) - 1] += (
                        target - prediction
                    ) / state.sample.counts.seen
        signals[t, 0] = prediction
        push_target(features, target, prediction)
        t += 1
        due = progress.start_due or progress.spoiled or (progress.started and features.counts.grown)
        if due or features.inputs.counts.switch_due:
            return t
    return -1


@jit
def _learn(state: State, target: float, prediction: float) -> None:
    """Learn from a new row and set the next η. While `auto` is young, go over some earlier rows as well."""
    progress, sample, noise, rule = state.progress, state.sample, state.noise, state.schedule.rule
    parameters = len(state.fisher.inverse)
    progress.rows += 1
    _follow_target(progress, target)
    keep(sample, state.features.x, target)
    push, loss = _descend(state, state.features.x, target - prediction)
    if rule != AUTO:
        progress.eta = next_eta(state.schedule, progress.rows + 1.0, progress.eta, loss)
        if rule == AMARI:  # Unguarded, eq. 5.2 diverges for large α and β.
            progress.eta = max(min(progress.eta, MOST / parameters), _LEAST_ETA)
        return
    progress.eta = auto_eta(state.pace, progress.eta, push, noise.variance, progress.rows, parameters)
    wild = noise.wild
    for _ in range(_REPLAYS if progress.rows <= _REPLAY_ROWS else 0):
        k = draw(sample)
        x = sample.rows[k]
        _descend(state, x, sample.targets[k] - forward(state.network, x))
    noise.wild = wild  # A wild target counts once.


@jit
def _descend(state: State, x: Array, residual: float) -> tuple[float, float]:
    """θ ← θ + η r G⁻¹J / (1 + η JᵀG⁻¹J). The divisor keeps any η from overshooting the row.

    Gives r J · m, which steers `auto`, and the loss r² / 2, each as far as the row is believed.
    """
    network, fisher, eta = state.network, state.fisher, state.progress.eta
    theta, jacobian, d, m = network.theta, network.scratch.jacobian, fisher.d, state.sensitivity
    hidden, width, _ = network.grid.shape
    leverage = solve(fisher, jacobian)
    if not (0 < leverage < _MOST_LEVERAGE and abs(residual) < _MOST_RESIDUAL):
        state.progress.spoiled = 1
        return 0.0, 0.0
    # What the weights' own uncertainty explains of a residual is no sign of a wild target.
    share = 1 / (1 + eta * leverage)
    weight = believe(state.noise, residual * residual * share)
    gain, shift = eta * share * weight, 0.0
    for i in range(hidden):
        shift = max(shift, abs(gain * residual * unit_sum(d, i, x, width)))
    gain /= max(shift / _MOST_SHIFT, 1.0)
    effect = 0.0
    for j in range(d.size):
        effect += jacobian[j] * m[j]
    for j in range(d.size):
        theta[j] += gain * residual * d[j]
        m[j] += gain * (residual - effect) * d[j]
    rate = absorb_row(fisher, eta, leverage, state.scales)
    damp(
        fisher, network, state.sample, DAMPING * eta * state.noise.variance, state.progress.spread, eta, rate
    )
    return residual * effect * share * weight, weight * residual * residual / 2


@jit
def _follow_target(progress: Record, target: float) -> None:
    """Its mean and its mean deviation. A stuck target says nothing of either."""
    if target != progress.last:
        rate, most = 1 / min(progress.rows + _MOST_DEVIATION, _SPREAD_ROWS), _MOST_DEVIATION * progress.spread
        deviation = min(max(target - progress.centre, -most), most)
        progress.centre += rate * deviation
        progress.spread = max(progress.spread + rate * (abs(deviation) - progress.spread), LEAST_SPREAD)
        progress.last = target
