"""The kernels against their equations, written out in NumPy."""

import numpy as np
import pytest

from benchmarks.rooms import mixed
from natgrad import IVA
from natgrad.iva.lanes import joined
from natgrad.iva.memory import begin_pass, replay
from natgrad.iva.steering import align, steer

BINS = 193


@pytest.fixture
def iva(generated):
    """Has learned three talkers, and has just replayed all of its frames."""
    iva = IVA(3, 8000, frame=256)
    iva.process(mixed(generated(3, 3, seconds=2))[:12_000])
    begin_pass(iva._state)
    replay(iva._handle, 1000)
    iva._state.model.covariances[:] = iva._state.tally.covariances
    return iva


def statistics(state):
    """The frames (bin, time, channel), and each output's mass / σ² on them."""
    stored = state.past.counts["stored"]
    assert state.past.counts["first"] == 0
    x = joined(state.past.frames[:stored], BINS)
    power = np.abs(np.einsum("fkj,ftj->ftk", joined(state.model.weights, BINS), x)) ** 2
    r2 = power.sum(axis=0) / state.watch.curvature.shape[2] + 1e-6
    return x, state.past.masses[:stored, None] / (r2**0.25 * np.sqrt(power + r2 / 10))


def test_steps_lower_the_bound_until_the_natural_gradient_vanishes(iva):
    x, weights = statistics(iva._state)
    w = iva._state.model.weights
    w[0] += 0.5 * w[1]
    bounds, sizes = [], []
    for _ in range(60):
        y = np.einsum("fkj,ftj->ftk", joined(w, BINS), x)[1:]
        correlation = np.einsum("fti,ftk->fik", weights[1:] * y, y.conj())
        volume = 2 * np.linalg.slogdet(joined(w, BINS)[1:])[1]
        bounds.append(np.mean(np.einsum("fii->f", correlation).real - volume))
        sizes.append(np.median(np.linalg.norm(np.eye(3) - correlation, axis=(1, 2))))
        steer(iva._handle, 0.0)
    assert np.diff(bounds).max() < 1e-5
    assert sizes[0] > 0.3
    assert sizes[-1] < 1e-3


def test_bins_with_their_talkers_swapped_are_put_back(iva):
    w = iva._state.model.weights
    right = w.copy()
    w[[0, 2], ..., 20:120:7] = w[[2, 0], ..., 20:120:7]
    begin_pass(iva._state)
    replay(iva._handle, 1000)
    align(iva._handle)
    np.testing.assert_array_equal(w[..., 20:120:7], right[..., 20:120:7])
