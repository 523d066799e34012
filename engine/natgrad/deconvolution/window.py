"""The recent past, made fit for replay, and what a filter's outputs look like on it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from natgrad.deconvolution.config import DeconvolutionConfig
from natgrad.deconvolution.fir import convolve, covariance
from natgrad.deconvolution.score import BLOCK, LINEAR, PEAKED, SPIKY, gaussian_fourth, score_blocks
from natgrad.deconvolution.state import State, samples
from natgrad.result import Array

# A sample this many times its channel's median size is a spike.
_WILD = 25.0
# Rows from before a step in amplitude of this factor are left out.
_LEVEL_STEP = 4.0
# A fainter channel counts as silent: its weights would overflow float32.
_FAINTEST = 1e-25
# Added to the unit diagonal of the covariance, which is singular for noiseless or repeated channels.
_RIDGE = 1e-4
# A fit can make even noise look like a source, so it is judged on this many blocks that came after it.
HELD_OUT = 8


class Scores(NamedTuple):
    """Outputs on a window. See `score_block`."""

    u: Array  # (symbols, outputs)
    e: Array
    power: Array  # (outputs,), as are the rest
    contrast: Array
    curvature: Array
    noise: Array
    scatter: Array
    peakedness: Array  # excess kurtosis, in standard errors of a Gaussian's
    latest_peakedness: Array  # over the last HELD_OUT blocks alone
    latest_contrast: Array


def estimation_error(noise: Array, curvature: Array, config: DeconvolutionConfig) -> Array:
    """The ISI that fitting each output's weights leaves, as a ratio of powers, × the symbols fitted to."""
    ratio: Array = config.width / config.samples_per_symbol * noise / np.square(np.maximum(curvature, 1e-3))
    return ratio


class Window:
    """The rows since the last change: `x`, at unit power, with zeros for bad rows and spikes."""

    def __init__(self, config: DeconvolutionConfig, state: State) -> None:
        self.config, self.taps, self.stride = config, config.span, config.samples_per_symbol
        rows, stop = BLOCK * self.stride, int(state.counts["blocks"])
        blocks = min(stop - int(state.counts["fresh_from"]), len(state.past) // rows - 1)
        reals = state.past.take(np.arange((stop - blocks) * rows, stop * rows), axis=0, mode="wrap")
        x = samples(reals - state.offset, config) * state.inputs.active
        x, good = _steady(x, rows)
        # Whole blocks of symbols, the last of which ends with the last symbol's row.
        symbols = max(len(x) - self.taps, 0) // rows * BLOCK
        length = (symbols - 1) * self.stride + self.taps if symbols else 0
        part = slice(len(x) - self.stride + 1 - length, len(x) - self.stride + 1)
        x, self.good = x[part], good[part]
        self.level = np.sqrt((np.abs(x) ** 2).sum(axis=0) / max(self.good.sum(), 1))
        self.live = self.level > _FAINTEST
        scale = self.live / np.maximum(self.level, _FAINTEST)
        self.x: Array = x * scale
        # Weights for `x`, times these, are weights for the input.
        self.units: Array = np.tile(scale, self.taps)
        bad = np.concatenate([[0], np.cumsum(~self.good)])
        self.usable = (bad[self.taps :] == bad[: -self.taps])[:: self.stride]
        self.symbols = int(self.usable.sum()) if self.live.any() else 0

    @cached_property
    def metric(self) -> Array:
        return inverse(covariance(self.x, self.taps, self.stride) / len(self.usable), _RIDGE)

    def scores(self, weights: Array, shapes: Array) -> Scores:
        y = convolve(self.x, weights, self.stride) * self.usable[:, None]
        u = np.array(y.T, np.complex128, order="C").reshape(len(weights), -1, BLOCK)
        e, moments, parts = np.empty_like(u), np.empty((*u.shape[:2], 5)), self.config.parts
        score_blocks(u, e, np.ascontiguousarray(shapes), parts, moments)
        heard, fourth, gaussian = moments[..., 0] > 0, moments[..., 4], gaussian_fourth(parts)
        # Along a line, even a Gaussian has a higher fourth moment. The contrast leaves that part out.
        moment = np.where((shapes == LINEAR)[:, None], moments[..., 1], fourth)
        excess = (np.minimum(moment, SPIKY) - gaussian) * heard
        # A Gaussian's fourth moment has a variance of 24 if it is real, and 4 if it is complex.
        variance = (4 if parts == 2 else 24) / BLOCK
        peakedness, latest_peakedness = (
            excess[:, first:].sum(axis=1) / np.sqrt(variance * np.maximum(heard[:, first:].sum(axis=1), 1))
            for first in (0, -HELD_OUT)
        )
        sound = heard & ((fourth <= SPIKY) | (shapes == PEAKED)[:, None])
        share = sound / np.maximum(sound.sum(axis=1, keepdims=True), 1)
        power, contrast, curvature, noise, _ = np.einsum("ib,ibk->ki", share, moments)
        scatter = (share * (moments[..., 1] - contrast[:, None]) ** 2).sum(axis=1)
        latest = sound[:, -HELD_OUT:]
        latest_contrast = (latest * moments[:, -HELD_OUT:, 1]).sum(axis=1) / np.maximum(latest.sum(axis=1), 1)
        u, e = ((z * sound[..., None]).reshape(len(weights), -1).T for z in (u, e))
        if parts == 1:
            u, e = u.real, e.real
        power = np.where(power > 0, power, 1)
        return Scores(
            u, e, power, contrast, curvature, noise, scatter, peakedness, latest_peakedness, latest_contrast
        )


def inverse(matrix: Array, ridge: float) -> Array:
    return np.linalg.inv(matrix + ridge * np.eye(len(matrix)))


def _steady(x: Array, rows: int) -> tuple[Array, Array]:
    """The blocks since the last step in level, with bad rows and spikes zeroed, and which rows are good."""
    sizes = np.abs(x)
    good = np.isfinite(sizes.sum(axis=1))
    if not good.any():
        return x[:0], good[:0]
    usual = np.median(sizes[good][-8 * rows :], axis=0)
    sizes = (sizes / np.where(usual > 0, usual, np.inf)).max(axis=1)
    # NaN sorts last, so this is each block's median over its good rows.
    ranked = np.sort(sizes.reshape(-1, rows), axis=1)
    levels = ranked[np.arange(len(ranked)), good.reshape(-1, rows).sum(axis=1) // 2]
    odd = (levels > _LEVEL_STEP) | (levels < 1 / _LEVEL_STEP)
    lasting = np.flatnonzero(odd[1:] & odd[:-1])
    first = (lasting[-1] + 2) * rows if len(lasting) else 0
    good &= sizes < _WILD
    return np.where(good[:, None], x, 0)[first:], good[first:]
