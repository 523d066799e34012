"""The steps of acquisition. Each takes weights for a window's rows, and gives better ones."""

import numpy as np

from natgrad.deconvolution.fir import advanced, convolve, correlate, covariance, lagged, surround
from natgrad.deconvolution.score import FLAT, LINEAR, PEAKED
from natgrad.deconvolution.window import Scores, Window
from natgrad.result import Array

# A mixture is nearly Gaussian, and has too little curvature to divide by.
_LEAST_CURVATURE = 0.25
# The most that one step may change an output by, as an amplitude.
_LARGEST_SEARCH_STEP, _LARGEST_POLISH_STEP = 0.4, 0.5
# A full Newton step rings when there are few symbols for each weight.
_DAMPING = 0.8
# Standard errors of kurtosis at which an output's own evidence outweighs that of all together.
_OWN_EVIDENCE = 4.0
# A spectral line this far above the mean of a periodogram has a chance of e⁻²⁵ a bin.
_LINE = 25.0
# Small enough not to count as noise when delays are compared.
_DELAY_RIDGE = 1e-5
# The share of the error that another delay must save. Otherwise the filter stays central, with room to drift.
_WORTHWHILE = 0.025
# Delays that are equally good differ by up to this many times √weights ÷ symbols of the error.
_CHANCE = 3.0


def relative_gradient(phi: Array, y: Array, reach: int, count: int) -> Array:
    """∇l(z) Wᴴ(z⁻¹) = E φ(y(t)) y(t + τ)ᴴ − I δ(τ): the gradient in the frame dX of eq. 8.6."""
    gradient = lagged(phi, y, reach) / count
    gradient[:, reach] -= np.eye(y.shape[1])
    return gradient


def compose(change: Array, weights: Array, hop: int) -> Array:
    """dW(z) = dX(z) W(z), cut to the filter's length. Of the relative gradient, this is eq. 8.8."""
    reach = change.shape[1] // 2
    moved = np.concatenate([advanced(weights, lag * hop) for lag in range(-reach, reach + 1)])
    product: Array = change.reshape(len(change), -1) @ moved
    return product


def natural_step(window: Window, weights: Array, scores: Scores, reach: int) -> Array:
    """Theorem 7 over the whole window, for lags up to `reach` either way.

    The score is scaled so that E φ′ = 2 and E φ y* = 1. The Hessian then couples dXᵢⱼ(τ) only with dXⱼᵢ(−τ)*,
    in blocks [[2, 1], [1, 2]] as in eq. 7.12, and solving those makes this a Newton step.
    """
    gradient = relative_gradient(scores.u + _newton_error(scores), scores.u, reach, window.symbols)
    change = (2 * gradient - gradient.transpose(2, 1, 0)[:, ::-1].conj()) / 3
    size = np.sqrt((np.abs(change) ** 2).sum(axis=(1, 2)).max())
    step = _DAMPING / max(1, size / _LARGEST_SEARCH_STEP)
    return weights - step * compose(change, weights, window.stride * window.x.shape[1])


def polish(window: Window, weights: Array, scores: Scores) -> Array:
    """The kernel's own step (see `refinement`), over the whole window."""
    gradient = correlate(_newton_error(scores), window.x, window.taps, window.stride) / window.symbols
    direction = gradient @ window.metric
    size = np.sqrt(np.abs((direction * gradient.conj()).sum(axis=1, keepdims=True)))
    polished: Array = weights - _DAMPING * direction / np.maximum(1, size / _LARGEST_POLISH_STEP)
    return polished


def overlaps(window: Window, a: Array, b: Array) -> Array:
    """The correlation of unit-power outputs at every lag by which two filters can differ."""
    return lagged(a, b, -(-window.taps // window.stride)) / window.symbols


def deflation(window: Window, scores: Scores, order: Array) -> Array:
    """The part of each output's weights that brings in the sources of outputs earlier in `order`."""
    place = np.argsort(order)
    shared = overlaps(window, scores.u, scores.u) * (place[:, None] > place)[:, None]
    # Correlations within chance would only add noise.
    shared *= np.abs(shared) ** 2 * window.symbols > 6
    echo = convolve(surround(scores.u, shared.shape[1] // 2), shared.reshape(len(shared), -1))
    part: Array = correlate(echo, window.x, window.taps, window.stride) @ window.metric / len(echo)
    return part


def best_delay(window: Window, weights: Array, scores: Scores, i: int) -> Array:
    """Output i's filter at the delay that a filter of this length can fit best.

    u − e / (E φ′ − β) is the source with its interference cancelled to first order. It stands in for training
    symbols in a least-squares fit at each delay.
    """
    reach = -(-window.taps // window.stride) // 2
    target = (scores.u - _newton_error(scores))[:, i]
    count = len(target) - 2 * reach
    if count < 4 * window.x.shape[1] * reach:
        return np.array(weights[i])
    rows = window.x[reach * window.stride :][: (count - 1) * window.stride + window.taps]
    targets = np.lib.stride_tricks.sliding_window_view(target, 2 * reach + 1)
    cross = correlate(targets, rows, window.taps, window.stride) / count
    moments = covariance(rows, window.taps, window.stride) / count + _DELAY_RIDGE * np.eye(weights.shape[1])
    fits = np.linalg.solve(moments.T, cross.T).T
    errors = (np.abs(targets) ** 2).mean(axis=0) - (fits * cross.conj()).sum(axis=1).real
    best = int(errors.argmin())
    chance = _CHANCE * errors[best] * np.sqrt(weights.shape[1]) / count + min(
        _WORTHWHILE * errors[best], 0.01
    )
    return np.array(fits[best] if errors[reach] - errors[best] > chance else weights[i])


def choose_shapes(scores: Scores, flat: Array) -> Array:
    """Each output's score by the sign of its kurtosis. `flat` is what it takes if that is negative."""
    own = scores.peakedness
    return np.where(np.where(np.abs(own) > _OWN_EVIDENCE, own, own.sum()) > 0, PEAKED, flat)


def flat_shapes(signals: Array) -> Array:
    """LINEAR for complex columns whose square has a spectral line, as BPSK's has at any carrier offset.

    Without that, s₁ + i s₂ of two BPSK sources would pass for one source of constant modulus.
    """
    if signals.dtype.kind != "c":
        return np.full(signals.shape[1], FLAT)
    spectrum = np.abs(np.fft.fft(signals.T**2)) ** 2
    return np.where(spectrum.max(axis=1) > _LINE * spectrum.mean(axis=1), LINEAR, FLAT)


def _newton_error(scores: Scores) -> Array:
    error: Array = scores.e / np.maximum(scores.curvature, _LEAST_CURVATURE)
    return error
