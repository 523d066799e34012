"""The rule against the paper's equations, by finite differences."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.radio import cascade, gaussian, link, through
from natgrad import Deconvolution
from natgrad.deconvolution import fir, score, search
from natgrad.deconvolution.window import Window

either_field = pytest.mark.parametrize("iq", [False, True])


def slope(loss, point):
    """∂/∂Re + i ∂/∂Im of a real loss, by central differences."""
    gradient = np.zeros_like(point)
    for index in np.ndindex(point.shape):
        for unit in (1, 1j) if np.iscomplexobj(point) else (1,):
            step = np.zeros_like(point)
            step[index] = 1e-6 * unit
            gradient[index] += unit * (loss(point + step) - loss(point - step)) / 2e-6
    return gradient


def flat(filters):
    """(taps, outputs, channels) in the order that the engine keeps."""
    return filters[::-1].transpose(1, 0, 2).reshape(filters.shape[1], -1)


def surprise(filters, x):
    """E −log f(y), for the density whose score is |y|² y."""
    return np.sum(abs(through(filters, x)) ** 4) / 4 / len(x)


@either_field
def test_the_gradient_is_eq_8_2(iq):
    random = np.random.default_rng(0)
    x, filters = gaussian(random, (50, 2), iq), gaussian(random, (3, 2, 2), iq)
    rows = np.concatenate([np.zeros((2, 2)), x])
    y = fir.convolve(rows, flat(filters))
    gradient = fir.correlate(abs(y) ** 2 * y, rows, 3) / len(x)
    gradient[:, -2:] -= np.linalg.inv(filters[0]).conj().T
    expected = slope(lambda w: surprise(w, x) - np.linalg.slogdet(w[0])[1], filters)
    np.testing.assert_allclose(gradient, flat(expected), atol=1e-6)


@either_field
def test_the_natural_gradient_is_eq_8_8(iq):
    """For a two-sided filter, the log det W₀ of eq. 8.1 is the mean of log |det W| round the unit circle."""
    random = np.random.default_rng(1)
    x, filters = (
        fir.surround(gaussian(random, (40, 2), iq), 20),
        np.zeros((13, 2, 2), complex if iq else float),
    )
    filters[5:8] = 0.2 * gaussian(random, (3, 2, 2), iq)
    filters[6] += np.eye(2)
    gradient = slope(lambda w: surprise(w, x) - np.linalg.slogdet(np.fft.fft(w, 256, 0))[1].mean(), filters)
    expected = cascade(cascade(gradient, filters[::-1].conj().transpose(0, 2, 1)), filters)[12:-12]
    y = through(filters, x)
    got = search.compose(search.relative_gradient(abs(y) ** 2 * y, y, 6, len(x)), flat(filters), 2)
    # The outer taps would need the gradient beyond the filter's ends.
    np.testing.assert_allclose(got[:, 4:-4], flat(expected[2:-2]), atol=1e-6)


@either_field
@pytest.mark.parametrize(
    ("shape", "contrast"),
    [(score.FLAT, lambda s: s**2 / 4), (score.PEAKED, lambda s: np.sqrt(s + score.ROUNDING))],
)
def test_the_error_is_the_gradient_of_a_contrast_that_ignores_scale(iq, shape, contrast):
    y = gaussian(np.random.default_rng(2), (1, 1, score.BLOCK), iq)
    y /= np.sqrt(np.mean(abs(y) ** 2))
    e = np.empty(y.shape, complex)
    score.score_blocks(y.astype(complex), e, np.array([shape]), 1 + iq, np.empty((1, 1, 5)))
    expected = slope(lambda v: contrast(abs(v) ** 2 / np.mean(abs(v) ** 2)).sum(), y)
    np.testing.assert_allclose(e, expected, atol=1e-6)


@settings(max_examples=30)
@given(st.integers(2, 9), st.integers(1, 2), st.integers(1, 3), st.integers(12, 40))
def test_the_covariance_is_that_of_the_rows_under_the_filter(taps, stride, channels, count):
    rows = gaussian(np.random.default_rng(3), (count, channels), True)
    under = np.array([rows[t : t + taps].ravel() for t in range(0, count - taps + 1, stride)])
    np.testing.assert_allclose(fir.covariance(rows, taps, stride), under.T @ under.conj(), atol=1e-10)


@pytest.mark.parametrize("kind", ["qpsk", "pam2"])
def test_the_kernel_steps_by_the_inverse_covariance_times_the_gradient(kind):
    x = link(0, 3000, 2, kind)[0]
    equaliser = Deconvolution(2, taps=12, iq=kind == "qpsk", eta={"rule": "constant", "value": 1 / 400})
    row = 0
    while not equaliser.health()["acquired"]:
        equaliser.process(x[row : (row := row + score.BLOCK)])
    before, window = flat(equaliser.filters), Window(equaliser.config, equaliser._state)
    y = equaliser.process(x[row : row + score.BLOCK]).signals
    u = y / np.sqrt(np.mean(abs(y) ** 2, axis=0))
    e = (abs(u) ** 2 - np.mean(abs(u) ** 4, axis=0)) * u
    gradient = fir.correlate(e, x[row - 11 : row + score.BLOCK], 12) * window.units
    expected = -gradient @ window.metric * window.units / 400 / equaliser._state.outputs.curvature[:, None]
    assert np.linalg.norm(flat(equaliser.filters) - before - expected) < 0.05 * np.linalg.norm(expected)
