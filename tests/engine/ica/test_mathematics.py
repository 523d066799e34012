"""The kernel's parts against the equations."""

import numpy as np
import pytest
from numba import njit

import natgrad
from benchmarks.measures import highpass
from natgrad.ica import newton, score
from natgrad.simd import zeros


@njit
def fit(fitted, y, phi, levels, system):
    score.fit_score(fitted, y, 1.0, 1e-9, False, levels, system)
    score.apply_score(fitted.theta, y, phi)


@njit
def direction(fitted, gradient, own, other, step):
    newton.invert_hessian(fitted, own, other)
    newton.newton_step(gradient, own, other, 1.0, step)


@pytest.fixture(scope="module")
def fitted():
    """Scores fitted to Gaussian, Laplace and uniform columns, those columns, and their φ."""
    rng, rows = np.random.default_rng(0), 200_000
    columns = [rng.normal(size=(rows, 1)), rng.laplace(0, 0.8, (rows, 4)), rng.uniform(-1.6, 1.6, (rows, 3))]
    y, scores = np.hstack(columns).astype(np.float32), score.new_score(8)
    phi = np.empty_like(y)
    fit(scores, y, phi, zeros(8), zeros((score.TERMS, score.TERMS + 1, 8), np.float64))
    return scores, y, phi


def test_the_fitted_score_is_the_true_one(fitted):
    scores, y, phi = fitted
    assert np.sqrt(np.mean((phi[:, 0] - y[:, 0]) ** 2)) < 0.02
    beyond = np.abs(y[:, 1]) > 0.8
    assert np.abs(phi[beyond, 1] - np.sign(y[beyond, 1]) / 0.8).mean() < 0.05
    # The Fisher information for location, times the variance: 1 and 2, and unbounded for the uniform.
    assert scores.curvature[0] == pytest.approx(1, abs=0.01)
    assert 1.8 < scores.curvature[1] <= 2
    assert scores.curvature[7] > 1.4
    np.testing.assert_allclose((phi * y).mean(axis=0, dtype=float), 1, atol=0.01)


def test_a_newton_step_undoes_a_small_mixing(fitted):
    scores, y, _ = fitted
    error = np.random.default_rng(1).normal(size=(8, 8)) * 0.02 * (1 - np.eye(8))
    mixed = y + y @ error.T
    phi = sum(theta * mixed.clip(-knot, knot) for theta, knot in zip(scores.theta, score.KNOTS, strict=True))
    step = zeros((8, 8))
    direction(scores, (mixed.T @ phi / len(y)).astype(np.float32), zeros((8, 8)), zeros((8, 8)), step)
    assert np.linalg.norm(step.T - error) < 0.2 * np.linalg.norm(error)


@pytest.mark.parametrize(("rate", "hz"), [(128, None), (1000, 0.3), (48_000, None)])
def test_the_high_pass_is_a_fourth_order_butterworth(rate, hz):
    x = np.random.default_rng(0).normal(size=(3000, 2)) + 1e4
    ica = natgrad.ICA(2, sample_rate=rate, highpass_hz=hz, initial_unmixing=np.eye(2), frozen=True)
    np.testing.assert_allclose(ica.process(x).signals, highpass(x, rate, hz or 1), atol=1e-5)


def test_without_a_rate_a_running_mean_is_removed():
    x = np.random.default_rng(0).normal(size=(3000, 2)) + 1e4
    signals = natgrad.ICA(2, initial_unmixing=np.eye(2), frozen=True).process(x).signals
    np.testing.assert_allclose(signals, x - x.cumsum(axis=0) / np.arange(1, 3001)[:, None], atol=1e-5)
