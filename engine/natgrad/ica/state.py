"""The state of an ICA learner, and the sizes that follow from its settings."""

import math
from typing import NamedTuple

import numpy as np

from natgrad.eta import new_schedule
from natgrad.ica.config import ICAConfig
from natgrad.ica.drift import Drift, new_drift
from natgrad.ica.highpass import MEAN_ROWS, Highpass, new_highpass
from natgrad.ica.monitor import new_monitor
from natgrad.ica.past import RECENT_ROWS, Past, new_past
from natgrad.ica.removal import BASELINE_HZ, Removal, new_removal
from natgrad.ica.score import TERMS, Score, new_score
from natgrad.ica.screening import Sensors, new_sensors
from natgrad.result import Array
from natgrad.simd import LANES, padded, zeros
from natgrad.state import Record, record

# WARMING gathers rows to whiten. REPLAYING solves the batch problem on the reservoir as it grows.
# ONLINE takes one step for each new block, which by Theorem 2 keeps up with the batch solution.
WARMING, REPLAYING, ONLINE = range(3)
# Weights are in force as float32, which ends at 3e38. Any that reach this have failed.
LARGEST_WEIGHT = 1e36


class Model(NamedTuple):
    """What has been learned."""

    weights: Array  # Wᵀ in float64: (channels, outputs)
    basis: Array  # its first `rank` columns span the data that W sees
    probe: Array  # a direction in which the data has no energy, or zeros
    score: Score
    own: Array  # the inverse Hessian
    other: Array
    # memory: the rows that the weights stand for. age: rows learned since the last restart.
    # usual, shape: the monitor's usual dispersion and shape, over `judged` blocks.
    fit: Record


class Solver(NamedTuple):
    published: Array  # the weights in force, in float32
    fast: Array  # the replay's noisy iterate, of which the weights are the running mean
    y: Array  # the outputs of the block being filled
    schedule: Record
    # quota: replay steps due in this block, of which `done` are. holding: given weights stay in force.
    # review_at: the clock at which to call the supervisor, who may leave the state `revised`, with the
    # latest `adopt` rows to go into the reservoir.
    plan: Record


class Scratch(NamedTuple):
    y: Array
    phi: Array
    gradient: Array
    step: Array
    change: Array
    levels: Array
    scales: Array
    system: Array


class Core(NamedTuple):
    """The part that the kernel works on."""

    sensors: Sensors
    highpass: Highpass
    removal: Removal
    past: Past
    model: Model
    solver: Solver
    monitor: Record
    drift: Drift
    scratch: Scratch


def block_rows(config: ICAConfig) -> int:
    """Rows for each step: enough that its k² × channels work is small beside theirs."""
    return max(128, 2 << (config.outputs - 1).bit_length())


def warm_up_rows(config: ICAConfig) -> int:
    block = block_rows(config)
    return math.ceil(4 * config.channels / block) * block


def new_model(config: ICAConfig) -> Model:
    width, outputs = padded(config.channels), padded(config.outputs)
    return Model(
        zeros((width, outputs), np.float64),
        zeros((width, outputs), np.float64),
        zeros(width),
        new_score(outputs),
        zeros((outputs, outputs)),
        zeros((outputs, outputs)),
        record(
            phase=WARMING,
            rank=0,
            memory=0.0,
            age=0,
            usual=1.0,
            shape=0.0,
            shape_spread=0.0,
            judged=0,
            ideal=0,
        ),
    )


def new_core(config: ICAConfig) -> Core:
    width, outputs, block = padded(config.channels), padded(config.outputs), block_rows(config)
    rate = config.sample_rate or 0
    # A burst may last 20 s and not be taken for a change. Fast streams get the recent rows' worth, or 3 s.
    patience = max(min(20 * rate, RECENT_ROWS), min(3 * rate, 2**18), RECENT_ROWS // 2)
    plan = record(
        channels=config.channels, eta=0.0, gain=1.0, quota=0, done=0, steps=0, holding=0,
        review_at=0, revised=0, adopt=0, failed=0,
    )  # fmt: skip
    return Core(
        new_sensors(config.channels, config.unmixed_channels),
        new_highpass(width, config.cutoff),
        new_removal(width, config.outputs, rate / (2 * math.pi * BASELINE_HZ) or MEAN_ROWS),
        new_past(width, config.outputs, block),
        new_model(config),
        Solver(
            zeros((width, outputs)), zeros((width, outputs)), zeros((block, outputs)), new_schedule(), plan
        ),
        new_monitor(int(patience)),
        new_drift(outputs),
        Scratch(
            zeros((block, outputs)),
            zeros((block, outputs)),
            zeros((outputs, outputs)),
            zeros((outputs, outputs)),
            zeros((width, outputs)),
            zeros(outputs),
            zeros(outputs),
            zeros((TERMS, TERMS + 1, LANES), np.float64),
        ),
    )
