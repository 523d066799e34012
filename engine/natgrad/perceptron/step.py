"""The kernel: predict each row, then take the natural gradient step of eq. 4.4 or 5.1."""

import math
from typing import NamedTuple

import numpy as np

from natgrad.eta import AMARI, AUTO
from natgrad.inputs import LARGEST
from natgrad.jit import inline, kernel, splice
from natgrad.perceptron.activation import BIPOLAR, LINEAR, LOGISTIC, activate, slopes
from natgrad.perceptron.closed_form import ClosedForm, solve_closed
from natgrad.perceptron.race import Race, judge, whiten
from natgrad.result import Array
from natgrad.simd import (
    LANES,
    Vector,
    any_lane,
    element,
    fma,
    load,
    maximum,
    minimum,
    splat,
    store,
    total,
    where,
)
from natgrad.state import Record
from natgrad.supervised.features import Features, admit, push_target, take_row
from natgrad.supervised.fisher import Fisher, absorb, forget, open_parameters, solve
from natgrad.supervised.noise import believe
from natgrad.supervised.rates import guarded_eta

# Rows that the metric's diagonal start stands for, by activation. A linear unit starts as least squares,
# and a sigmoid more cautiously. Eq. 5.2 steers by the error, so it must not start by removing all of it.
_PRIORS, _AMARI_PRIOR = (1e-7, 1e-4, 3e-3), 1.0
# The floor of a sigmoid's slope, as a share of its peak, once learning has settled.
_LEAST_SLOPE = 0.01
_SATURATED = 6.0
# For so many rows a parameter, a sigmoid's η falls at this share of the pace of 1/t.
_EARLY_PACE, _EARLY_EACH = 0.2, 30
# The excess of bipolar targets beyond ±1 is judged over so many rows.
_EXCESS_ROWS = 512


class State(NamedTuple):
    features: Features
    fisher: Fisher  # with no rows under the closed form, which uses only its `d`
    closed_form: ClosedForm
    race: Race
    mean: Array  # the racers' weights together, for the closed form
    noise: Record
    schedule: Record
    # rows: those learned from. low, high: the range of their targets. excess: how far bipolar targets have
    # lately lain beyond ±1. cancelling: the learner is a linear filter of its inputs alone.
    unit: Record


@kernel
def step(state: State, chunk: Array, t: int, signals: Array, eta: Array) -> int:
    """Process rows from `t` on. Gives −1 at the end, or the next row if an event is due first."""
    features, race, unit = state.features, state.race, state.unit
    parameters = len(race.weights)
    while t < len(eta):
        target, prediction = chunk[t, chunk.shape[1] - 1], np.nan
        eta[t] = 0.0 if state.schedule.frozen else unit.eta
        if take_row(features, chunk, t):
            even = odd = splat(0.0)
            for j in range(1, parameters, 2):
                even = fma(element(features.x, j - 1), load(race.weights, (j - 1, 0)), even)
                odd = fma(element(features.x, j), load(race.weights, (j, 0)), odd)
            sums = even + odd
            if parameters % 2:
                sums += load(race.weights, (parameters - 1, 0))
            prediction = total(sums * load(race.shares, 0))
            if unit.activation != LINEAR:
                prediction = total(activate(unit.activation, splat(prediction))) / LANES
            learning, output = not state.schedule.frozen and abs(target) < LARGEST, prediction
            if learning and 0 < unit.rows < 2 * parameters:
                # A fit to about as many rows as parameters can be arbitrarily far out.
                prediction = min(max(prediction, unit.low), unit.high)
            if learning and admit(features):
                residuals = target - activate(unit.activation, sums)
                _learn(state, target, output, residuals)
                if unit.activation != LINEAR:
                    _desaturate(race, sums, residuals)
        signals[t, 0] = prediction
        push_target(features, target, prediction)
        t += 1
        if features.inputs.counts.switch_due or unit.report_due:
            return t
    return -1


@kernel
def first_improbable(chunk: Array) -> int:
    """The first row whose target is finite and yet no probability, or −1."""
    for t in range(len(chunk)):
        if 0.5 < abs(element(chunk, (t, chunk.shape[1] - 1)) - 0.5) < np.inf:
            return t
    return -1


@splice
def _learn(state: State, target: float, output: float, residuals: Vector) -> None:
    """w ← w + η r f′ G⁻¹x / (1 + η f′² xᵀG⁻¹x). The divisor keeps any η from overshooting the row."""
    features, fisher, race, unit = state.features, state.fisher, state.race, state.unit
    parameters, rule = len(race.weights), state.schedule.rule
    floor = (
        min(max(math.sqrt(parameters * unit.eta) / 6, _LEAST_SLOPE), 1.0)
        if unit.activation != LINEAR
        else 0.0
    )
    slope, power = slopes(unit.activation, output, floor)
    if len(fisher.inverse):
        if features.counts.grown:
            prior = _PRIORS[unit.activation]
            open_parameters(fisher, features.peaks, _AMARI_PRIOR * parameters if rule == AMARI else prior)
            features.counts.grown = 0
        leverage = solve(fisher, features.x)
        if not 0 < leverage < 1e200:
            forget(fisher)
            features.counts.grown = 1
            return
    else:
        for j in range(parameters if unit.activation != LINEAR else 0):
            state.mean[j] = total(load(race.weights, (j, 0)) * load(race.shares, 0))
        leverage = solve_closed(
            state.closed_form, unit.activation, floor, state.mean, features.x, parameters - 1, fisher.d
        )
    unit.rows += 1
    unit.low, unit.high = min(unit.low, target), max(unit.high, target)
    residual = target - output
    # What the weights' own uncertainty explains of a residual is no sign of a wild target or a poor racer.
    spread = 1 / (1 + unit.eta * power * leverage)
    weight = believe(state.noise, residual * residual * spread)
    if rule != AUTO or unit.activation == LOGISTIC:
        weight = 1.0
    etas = load(race.etas, 0)
    steps = etas * residuals * (slope * weight) / fma(etas, power * leverage, 1.0)
    if (
        unit.activation != LINEAR
    ):  # No step may move the row's own sum by more than 1, out of f's linear range.
        steps = steps / maximum(abs(steps) * leverage, 1.0)
    if not total(abs(steps)) * leverage < 1e100:
        return
    for j in range(parameters):
        store(race.weights, (j, 0), fma(element(fisher.d, j), steps, load(race.weights, (j, 0))))
    if len(fisher.inverse):
        absorb(fisher, power, leverage, features.peaks)
        if unit.activation != LINEAR:
            # A sigmoid's metric depends on its weights, so it must forget faster than they do.
            settled_rows = 0 if unit.eta * parameters > 0.5 else unit.rows // 6
            fisher.counts.rows = min(fisher.counts.rows, 4 * parameters + settled_rows)
    if rule == AUTO:
        variance = state.noise.variance
        if unit.cancelling:
            # A fast bias would take the slow part of the wanted signal with it, so it only keeps the mean.
            hurried = steps * (1.0 - minimum(1 / unit.rows / etas, 1.0))
            store(race.weights, (parameters - 1, 0), load(race.weights, (parameters - 1, 0)) - hurried)
            residuals, variance = whiten(race, residuals, weight)
        # A sigmoid's first steps rest on a poor linearisation, which 1/t would forget too slowly.
        pace = _EARLY_PACE if unit.activation != LINEAR and unit.rows < _EARLY_EACH * parameters else 1.0
        judge(race, residuals * residuals * (weight * spread / (2 * variance + 1e-300)), pace)
        unit.eta = total(load(race.etas, 0) * load(race.shares, 0))
    else:
        unit.eta = guarded_eta(state.schedule, unit.rows, unit.eta, residual * residual / 2, 1 / parameters)
        store(race.etas, 0, unit.eta)
    if unit.activation == BIPOLAR:
        _watch_range(unit, target, output)


@inline
def _desaturate(race: Race, sums: Vector, residuals: Vector) -> None:
    """Halve a fast racer that is deep in saturation on the wrong side, where it has next to no gradient."""
    parameters = len(race.weights)
    wrong = (abs(sums) > _SATURATED) & (sums * residuals < abs(sums) * -0.9)
    lost = wrong & (load(race.etas, 0) > 0.1 / parameters)
    for j in range(parameters if any_lane(lost) else 0):
        store(race.weights, (j, 0), load(race.weights, (j, 0)) * where(lost, 0.5, splat(1.0)))


@inline
def _watch_range(unit: Record, target: float, output: float) -> None:
    """Noise scatters targets either side of a saturated output. Targets out of f's range lie beyond it."""
    beyond = (target * math.copysign(1.0, output) - 1) * (abs(output) > 0.9)
    unit.excess += min(max(beyond, -1.0), 1.0)
    unit.excess_squares += min(beyond * beyond, 1.0)
    if unit.rows % _EXCESS_ROWS == 0:
        exceeded = unit.excess > 4.5 * math.sqrt(unit.excess_squares)
        unit.report_due, unit.exceeded = exceeded and not unit.exceeded, exceeded
        unit.excess = unit.excess_squares = 0.0
