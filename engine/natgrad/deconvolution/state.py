"""The state of a deconvolution learner.

Kernels see a complex number as two reals side by side, so one compiled variant serves real and I/Q streams.
An output's weights lie in the order of the rows that they multiply: the oldest row's channels come first.
"""

from typing import NamedTuple

import numpy as np

from natgrad.deconvolution.config import DeconvolutionConfig
from natgrad.deconvolution.score import BLOCK
from natgrad.eta import new_schedule
from natgrad.inputs import Inputs, new_inputs
from natgrad.result import Array
from natgrad.simd import LANES, padded, zeros
from natgrad.state import Record, record

# Bounds on the blocks kept for replay. Between them there is one for each weight of an output.
_FEWEST_BLOCKS, _MOST_BLOCKS = 64, 256
# Standard errors at which a mean counts as an offset.
OFFSET_EVIDENCE = 6.0
# The most symbols that the weights average over, so that they can always follow a slow change.
LONGEST_MEMORY = 2.0**19


class Outputs(NamedTuple):
    """One entry for each output."""

    locked: Array  # 1 if it has a source, and the kernel refines it; 0 while it is being acquired
    shape: Array  # which score
    memory: Array  # 1/η under the auto rule, in symbols
    pending: Array  # symbols in its gradient
    curvature: Array  # E φ′ − β
    noise: Array  # E |e|²
    contrast: Array  # the usual β
    scatter: Array  # the variance of β between blocks
    gaussian: Array  # β of a Gaussian
    suspicion: Array  # the cumulative sum that tells a lost source
    outliers: Array  # blocks in a run whose contrast was far above the usual
    power: Array  # recent output power
    odd_power: Array  # the last block's power if that was far from 1, or else 0
    gain: Array  # the factor on the weights since the metric was measured
    trend_norm: Array  # the squared length of `trend` in the metric
    drift: Array  # rows by which its filter slides for each symbol
    centre: Array  # the symbol lag around which its filter lay when it locked


class Kept(NamedTuple):
    """Each output's last good filter, to go back to after a disturbance and to tell its source by."""

    weights: Array
    shape: Array
    contrast: Array
    memory: Array


class Scratch(NamedTuple):
    row: Array  # (1, channels), complex
    u: Array
    e: Array
    errors: Array  # (outputs × parts, BLOCK)
    products: Array
    scaled: Array
    weights: Array


class State(NamedTuple):
    inputs: Inputs
    schedule: Record
    counts: Record
    sizes: Array  # channels, taps, samples a symbol, parts
    offset: Array  # the DC that is taken off each channel
    level_sums: Array  # Σ of one mean a block, for each real column
    level_squares: Array
    line: Array  # taps − 1 rows, then this block's rows
    y: Array  # this block's outputs
    usable: Array  # which of them no bad row has touched
    past: Array  # a ring of recent rows, NaN where bad
    weights: Array  # (outputs, taps × channels × parts)
    bank: Array  # the same as a real matrix, for the filter
    units: Array  # 1 / the level of each weight's channel
    metric: Array  # the inverse covariance of the rows under a filter, in those units, as a real matrix
    gradient: Array
    trend: Array  # a running sum of gradients
    outputs: Outputs
    kept: Kept
    scratch: Scratch


def new_state(config: DeconvolutionConfig) -> State:
    n, parts, stride = config.outputs, config.parts, config.samples_per_symbol
    columns, reals, lanes = config.channels * parts, config.width * parts, padded(n * parts)
    blocks = min(max(config.width // stride, _FEWEST_BLOCKS), _MOST_BLOCKS) + 1
    counts = record(
        fill=0,  # rows in this block
        tainted=config.span - 1,  # rows until the last bad one has left the filter
        quiet=0,  # rows of zeros in a run
        blocks=0,  # blocks in `past` so far
        fresh_from=0,  # the first of them since the last change
        due=0,  # the block at which acquisition goes on
        stage=0,  # the place in an attempt to acquire
        attempts=0,  # attempts that left an output without a source
        acquisitions=0,
        revised=1,  # the weights were changed outside the kernel
        levels=0.0,  # blocks in `level_sums`
        wear=0.0,  # how far the weights may have moved since the metric was measured
        search_eta=0.0,
        eta=0.0,
    )
    return State(
        inputs=new_inputs(config.channels, np.complex128),
        schedule=new_schedule(),
        counts=counts,
        sizes=np.array([config.channels, config.span, stride, parts], np.int64),
        offset=np.zeros(columns),
        level_sums=np.zeros(columns),
        level_squares=np.zeros(columns),
        line=zeros((config.span - 1 + BLOCK * stride) * columns + LANES),
        y=zeros((BLOCK, lanes)),
        usable=np.zeros(BLOCK, np.uint8),
        past=zeros((blocks * BLOCK * stride, columns)),
        weights=np.zeros((n, reals)),
        bank=zeros((reals, lanes)),
        units=np.zeros(reals),
        metric=zeros((reals, padded(reals))),
        gradient=np.zeros((n, reals)),
        trend=np.zeros((n, reals)),
        outputs=Outputs(*np.zeros((2, n), np.int64), *np.ones((len(Outputs._fields) - 2, n))),
        kept=Kept(np.zeros((n, reals)), np.zeros(n, np.int64), np.zeros(n), np.zeros(n)),
        scratch=Scratch(
            np.zeros((1, config.channels), np.complex128),
            np.zeros(BLOCK, np.complex128),
            np.zeros(BLOCK, np.complex128),
            zeros((lanes, BLOCK)),
            zeros((lanes, padded(reals))),
            zeros((padded(n), reals)),
            np.zeros(reals),
        ),
    )


def samples(reals: Array, config: DeconvolutionConfig) -> Array:
    """A view of float64 numbers as the stream's own kind of sample."""
    return reals.view(np.complex128) if config.iq else reals
