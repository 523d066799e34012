"""Turns a row into features: screens the inputs, runs the delay lines, and takes off an origin."""

from typing import NamedTuple

import numpy as np

from natgrad.inputs import LARGEST, Inputs, check_inputs, count_row, new_inputs
from natgrad.jit import inline, jit
from natgrad.result import Array
from natgrad.simd import LANES, any_lane, load, maximum, padded, splat, store, where, zeros
from natgrad.state import Record, record, require_range
from natgrad.supervised.config import SupervisedConfig

# A feature this many times its largest so far is a glitch, unless it keeps coming.
_WILD, _WILD_GROWTH = 100.0, 4.0
# Rows in which the features' sizes are first seen, and none is wild.
_GRACE = 32
# Smaller features count as zero: their squares' inverses would overflow.
_SMALLEST = 1e-60


class Features(NamedTuple):
    inputs: Inputs  # a constant input is no fault here, so only a missing one is `stuck`
    raw: Array  # the features in their own units, then a 1 for the bias, then padding
    origin: Array  # the first features learned from. Without it, an offset would cost precision.
    x: Array  # raw − origin
    peaks: Array  # the largest |x| so far; 0 for a feature that has never moved
    # tainted: rows for which the delay line still holds a bad row. grown: a peak has left zero.
    counts: Record


def new_features(config: SupervisedConfig) -> Features:
    raw, origin, x, peaks = zeros((4, padded(config.features + 1)), np.float64)
    raw[config.features] = 1
    counts = record(
        size=config.features, lagged=config.features - config.target_lags,
        primed=0, tainted=0, rows=0, aside=0, grown=0,
    )  # fmt: skip
    return Features(new_inputs(config.inputs, np.float64), raw, origin, x, peaks, counts)


def check_features(features: Features) -> None:
    check_inputs(features.inputs)
    require_range("a feature", [features.raw, features.origin], -LARGEST, LARGEST)
    require_range("a feature's peak", features.peaks[features.peaks != 0], _SMALLEST, 2 * LARGEST)


def check_admitted(features: Features, rows: Array) -> None:
    """Rows that `admit` has passed lie within the peaks."""
    peaks = np.maximum(features.peaks[: rows.shape[1]], _SMALLEST)
    require_range("a kept feature's share of its peak", np.abs(rows).max(axis=0) / peaks, 0, 1)


@inline
def take_row(features: Features, chunk: Array, t: int) -> bool:
    """Shift row `t`'s inputs in and set `x`. False if an active input is missing."""
    raw, counts, inputs = features.raw, features.counts, features.inputs.last.size
    for j in range(counts.lagged - 1, inputs - 1, -1):
        raw[j] = raw[j - inputs]
    whole = inputs - inputs % LANES
    missing, good = splat(False), True
    for j in range(0, whole, LANES):
        value = load(chunk, (t, j))
        finite = abs(value) < LARGEST
        missing |= ~finite
        store(raw, j, where(finite, value, load(raw, j)))
    for j in range(whole, inputs):
        if abs(chunk[t, j]) < LARGEST:
            raw[j] = chunk[t, j]
        else:
            good = False
    counts.tainted = max(counts.tainted - 1, 0)
    if any_lane(missing) or not good or counts.aside or not counts.primed:
        good = _take_unusual(features, chunk, t)
    for j in range(0, raw.size, LANES):
        store(features.x, j, load(raw, j) - load(features.origin, j))
    return good


@jit
def _take_unusual(features: Features, chunk: Array, t: int) -> bool:
    inputs, counts, raw = features.inputs, features.counts, features.raw
    columns, good, live = inputs.last.size, True, False
    for j in range(columns + 1):
        live |= abs(chunk[t, j]) < LARGEST
    counts.aside = 0
    for j in range(columns):
        finite = abs(chunk[t, j]) < LARGEST
        good &= finite or not inputs.active[j]
        if live:  # What befalls a whole row is no input's fault.
            count_row(inputs, j, finite)
        counts.aside |= inputs.stuck[j] > 0 or not inputs.active[j]
    depth = counts.lagged // columns
    if not good:
        inputs.counts.bad += 1
        counts.tainted = max(counts.tainted, depth)
    elif not counts.primed:
        # As if this row had always been there. That is a guess, so it is not learned from.
        for j in range(columns, counts.lagged):
            raw[j] = raw[j - columns]
        counts.primed, counts.tainted = 1, max(depth - 1, counts.size - counts.lagged)
    return good


@inline
def admit(features: Features) -> bool:
    """Whether the present features may be learned from. If so, they are noted in `origin` and `peaks`."""
    counts, x, peaks = features.counts, features.x, features.peaks
    if counts.tainted:
        return False
    if counts.rows == 0:
        for j in range(counts.size):
            features.origin[j], x[j] = features.raw[j], 0
    counts.rows += 1
    wild = grown = splat(False)
    limit = _WILD if counts.rows > _GRACE else np.inf
    for j in range(0, x.size, LANES):
        size, peak = abs(load(x, j)), load(peaks, j)
        known = peak > 0.0
        glitch = known & (size > peak * limit)
        wild |= glitch
        grown |= ~known & (size > _SMALLEST)
        store(
            peaks, j, where(glitch, peak * _WILD_GROWTH, where(size > _SMALLEST, maximum(size, peak), peak))
        )
    counts.grown |= any_lane(grown)
    return not any_lane(wild)


@inline
def push_target(features: Features, target: float, prediction: float) -> None:
    """End a row. Where its target is unknown, the prediction stands in for it in the delay line."""
    raw, counts = features.raw, features.counts
    features.inputs.counts.bad += abs(target) >= LARGEST and not np.isnan(prediction)
    if counts.size > counts.lagged:
        for j in range(counts.size - 1, counts.lagged, -1):
            raw[j] = raw[j - 1]
        if abs(target) < LARGEST:
            raw[counts.lagged] = target
        elif abs(prediction) < LARGEST:
            raw[counts.lagged] = prediction
