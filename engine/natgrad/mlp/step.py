"""The kernel: predict each row, then take a natural gradient step."""

from typing import NamedTuple

import numpy as np

from natgrad.eta import AUTO
from natgrad.inputs import LARGEST
from natgrad.jit import jit, kernel
from natgrad.mlp.metric import absorb_row, damp
from natgrad.mlp.network import Network, forward, unit_sum
from natgrad.mlp.pace import MOST, auto_eta
from natgrad.mlp.sample import Sample, collect, draw, keep
from natgrad.result import Array
from natgrad.simd import LANES, fma, load, splat, store, total
from natgrad.state import Record
from natgrad.supervised.features import Features, admit, push_target, take_row
from natgrad.supervised.fisher import Fisher, settle, solve
from natgrad.supervised.noise import believe
from natgrad.supervised.rates import guarded_eta

# No step may move a hidden sum of its own row by more than this, out of f's linear range.
_MOST_SHIFT = 2.0
# The target's spread follows this many rows, and one row counts as at most so many spreads.
_SPREAD_ROWS, _MOST_DEVIATION = 1000, 10.0
# A smaller spread counts as this: its square's inverse would overflow.
LEAST_SPREAD = 1e-40
# Far from the optimum, steps are scarcer than information. So each of the first rows brings some old ones.
REPLAY_ROWS = 512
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
    # rows: those learned from since the start. replays: old rows for each early one.
    # centre, spread, last: of the target.
    progress: Record


@kernel
def step(state: State, chunk: Array, t: int, signals: Array, eta: Array) -> int:
    """Process rows from `t` on. Gives −1 at the end of the chunk, or the next row if Python is due first."""
    features, network, fisher, sample = state.features, state.network, state.fisher, state.sample
    progress, noise, schedule = state.progress, state.noise, state.schedule
    while t < len(eta):
        x, target, prediction = features.x, chunk[t, chunk.shape[1] - 1], np.nan
        eta[t] = 0.0 if schedule.frozen else progress.eta
        learning = take_row(features, chunk, t)
        if learning:
            prediction = forward(network, x)
            learning = not schedule.frozen and abs(target) < LARGEST and admit(features)
        if learning and not progress.started:  # Until the start, the output bias is the mean of the targets.
            progress.start_due = collect(sample, x, target)
            network.theta[len(fisher.inverse) - 1] += (target - prediction) / sample.counts.seen
        elif learning:
            progress.rows += 1
            _follow_target(progress, target)
            keep(sample, x, target)
            replays = progress.replays if schedule.rule == AUTO and progress.rows <= REPLAY_ROWS else 0
            residual, wild = target - prediction, noise.wild
            for turn in range(1 + replays):
                if turn:
                    k = draw(sample)
                    x = sample.rows[k]
                    residual = sample.targets[k] - forward(network, x)
                leverage = solve(fisher, network.scratch.jacobian)
                if not (0 < leverage < _MOST_LEVERAGE and abs(residual) < _MOST_RESIDUAL):
                    progress.spoiled = 1
                    break
                push, loss = _descend(state, x, residual, leverage)
                rate = absorb_row(fisher, progress.eta, leverage, state.scales)
                damp(fisher, network, sample, noise.variance, progress.spread, progress.eta, rate)
                settle(fisher)
                if turn == 0:
                    wild = noise.wild
                    _set_eta(state, push, loss)
            noise.wild = wild  # A wild target counts once, however often it is replayed.
        signals[t, 0] = prediction
        push_target(features, target, prediction)
        t += 1
        due = progress.start_due or progress.spoiled or (progress.started and features.counts.grown)
        if due or features.inputs.counts.switch_due:
            return t
    return -1


@jit
def _descend(state: State, x: Array, residual: float, leverage: float) -> tuple[float, float]:
    """θ ← θ + η r G⁻¹J / (1 + η JᵀG⁻¹J). The divisor keeps any η from overshooting the row.

    Gives r J · m, which steers `auto`, and the loss r² / 2, each as far as the row is believed.
    """
    network, eta, d, m = state.network, state.progress.eta, state.fisher.d, state.sensitivity
    hidden, width, _ = network.grid.shape
    # What the weights' own uncertainty explains of a residual is no sign of a wild target.
    share = 1 / (1 + eta * leverage)
    weight = believe(state.noise, residual * residual * share)
    gain, shift = eta * share * weight, 0.0
    for i in range(hidden):
        shift = max(shift, abs(gain * residual * unit_sum(d, i, x, width)))
    gain /= max(shift / _MOST_SHIFT, 1.0)
    products = splat(0.0)
    for j in range(0, d.size, LANES):
        products = fma(load(network.scratch.jacobian, j), load(m, j), products)
    effect = total(products)
    for j in range(0, d.size, LANES):
        store(network.theta, j, fma(gain * residual, load(d, j), load(network.theta, j)))
        store(m, j, fma(gain * (residual - effect), load(d, j), load(m, j)))
    return residual * effect * share * weight, weight * residual * residual / 2


@jit
def _set_eta(state: State, push: float, loss: float) -> None:
    progress, rule, parameters = state.progress, state.schedule.rule, len(state.fisher.inverse)
    if rule == AUTO:
        progress.eta = auto_eta(
            state.pace, progress.eta, push, state.noise.variance, progress.rows, parameters
        )
    progress.eta = guarded_eta(state.schedule, progress.rows, progress.eta, loss, MOST / parameters)


@jit
def _follow_target(progress: Record, target: float) -> None:
    """Its mean and its mean deviation. A stuck target says nothing of either."""
    if target != progress.last:
        rate, most = 1 / min(progress.rows + _MOST_DEVIATION, _SPREAD_ROWS), _MOST_DEVIATION * progress.spread
        deviation = min(max(target - progress.centre, -most), most)
        progress.centre += rate * deviation
        progress.spread = max(progress.spread + rate * (abs(deviation) - progress.spread), LEAST_SPREAD)
        progress.last = target
