"""The geometry against Monte Carlo and finite differences, and the kernels against the geometry."""

import doctest
import re

import numpy as np
import pytest
from numba import njit
from scipy.linalg import eigvalsh, expm
from scipy.optimize import brentq

from benchmarks.launch import ROOT
from benchmarks.mixtures import sources
from benchmarks.radio import cascade, gaussian, through
from benchmarks.teachers import ACTIVATIONS
from natgrad import Perceptron, geometry
from natgrad.deconvolution import fir, search
from natgrad.ica import newton
from natgrad.ica.score import new_score
from natgrad.perceptron import closed_form
from natgrad.perceptron.activation import BIPOLAR
from natgrad.simd import zeros

either_field = pytest.mark.parametrize("iq", [False, True])
f = ACTIVATIONS["bipolar"]
# Each score as −log f, φ and φ′.
SCORES = {
    "tanh": (lambda y: np.log(np.cosh(y)), np.tanh, lambda y: 1 - np.tanh(y) ** 2),
    "cube": (lambda y: y**4 / 4, lambda y: y * y * y, lambda y: 3 * y**2),
}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def derivative(function, point, direction):
    return (function(point + 1e-6 * direction) - function(point - 1e-6 * direction)) / 2e-6


def sampled_fisher(rng, model, point, inputs, sigma, rows=200_000):
    """Eq. 3.5 as it stands: the mean outer product of ∇ log p over rows drawn from the model."""
    x = rng.normal(size=(rows, inputs))
    y = model(point, x) + sigma * rng.normal(size=rows)

    def log_density(parameters):
        return -((y - model(parameters, x)) ** 2) / (2 * sigma**2)

    scores = np.array([derivative(log_density, point, axis) for axis in np.eye(len(point))])
    return scores @ scores.T / rows


def mismatch(metric, reference):
    """The largest relative error of a squared length, over all directions."""
    return np.abs(eigvalsh(metric, reference) - 1).max()


def at_equilibrium(s, phi):
    """The columns, each scaled so that E φ y = 1."""
    return s * [brentq(lambda k, c=column: np.mean(phi(k * c) * k * c) - 1, 0.1, 10) for column in s.T]


def test_the_example_runs():
    assert doctest.testmod(geometry) == (0, 4)


def test_the_manual_names_code_and_tests_that_exist():
    page = (ROOT / "docs" / "theory.md").read_text("utf-8")
    modules, tests = re.findall(r"`([\w/]+\.py)`", page), re.findall(r"`([\w/]+\.py)::(\w+)`", page)
    assert modules and tests
    for module in modules:
        assert (ROOT / "engine" / "natgrad" / module).is_file()
    for path, name in tests:
        assert f"def {name}(" in (ROOT / "tests" / "engine" / path).read_text("utf-8")


@pytest.mark.parametrize("length", [0, 0.5, 3, 10])
def test_theorem_3_is_the_covariance_of_the_score(rng, length):
    w = length * np.array([2, -1, 2]) / 3
    sampled = sampled_fisher(rng, lambda w, x: f(x @ w), w, 3, sigma=0.3)
    assert mismatch(sampled, geometry.perceptron_fisher(w, 0.3)) < 0.05


@pytest.mark.parametrize("length", [0, 1e-9, 2, 300])
def test_theorem_4_inverts_theorem_3(rng, length):
    w = length * rng.normal(size=5)
    product = geometry.perceptron_inverse_fisher(w, 0.3) @ geometry.perceptron_fisher(w, 0.3)
    np.testing.assert_allclose(product, np.eye(5), atol=1e-9)


@pytest.mark.parametrize("inputs", [1, 2, 3])
def test_theorem_5_is_the_root_determinant_over_its_integral(rng, inputs):
    def root_determinant(w):
        return np.sqrt(np.linalg.det(geometry.perceptron_fisher(w, 0.5)))

    cube = rng.uniform(-3, 3, (6000, inputs))
    ball = cube[np.linalg.norm(cube, axis=1) <= 3]
    volume = geometry.perceptron_volume(inputs, 3, 0.5)
    assert volume == pytest.approx(6**inputs * sum(map(root_determinant, ball)) / len(cube), rel=0.04)
    for w in ball[:3]:
        assert geometry.jeffreys_density(w, 3) == pytest.approx(root_determinant(w) / volume)
    assert geometry.jeffreys_density(np.full(inputs, 3.01), 3) == 0


@pytest.mark.parametrize("inputs", [1, 2, 3, 6])
def test_the_volume_is_finite_for_one_input_only(inputs):
    """Each tenfold bound adds 10^((n − 2) / 2) times what the last did."""
    first, second = np.diff([geometry.perceptron_volume(inputs, bound) for bound in (1e3, 1e4, 1e5)])
    assert second / first == pytest.approx(10 ** ((inputs - 2) / 2), rel=1e-3)


@pytest.mark.parametrize("w", [[[1, 0, 2, 0], [2, 1, 2, 0], [0, -3, 1, 1]], [[1], [-4]]])
def test_eq_6_13_is_the_covariance_of_the_score(rng, w):
    w, v = np.array(w), rng.normal(size=len(w))
    hidden, inputs = w.shape

    def network(parameters, x):
        return f(x @ parameters[:-hidden].reshape(w.shape).T) @ parameters[-hidden:]

    sampled = sampled_fisher(rng, network, np.append(w, v), inputs, sigma=0.3)
    assert mismatch(sampled, geometry.mlp_fisher(w, v, 0.3)) < 0.08


def test_a_units_own_block_is_a_perceptrons(rng):
    w = 3 * rng.normal(size=(2, 4))
    block = geometry.mlp_fisher(w, [1, -3])[4:8, 4:8]
    assert mismatch(block, 9 * geometry.perceptron_fisher(w[1])) < 1e-6


def test_the_metric_loses_a_units_rank_where_two_coincide(rng):
    w = rng.normal(size=(3, 4))
    ranks = [np.linalg.matrix_rank(geometry.mlp_fisher(u, [1, 2, 3]), 1e-10) for u in (w, w[[0, 0, 2]])]
    assert ranks == [15, 10]


@either_field
def test_the_metrics_are_euclidean_at_the_identity_and_invariant(rng, iq):
    a, b, system = gaussian(rng, (3, 4, 3, 3), iq)
    moved = geometry.matrix_inner(system[0], a[0] @ system[0], b[0] @ system[0])
    assert moved == pytest.approx(np.vdot(a[0], b[0]).real)
    system[1] += 8 * np.eye(3)  # Its stable inverse is not causal.
    moved = geometry.filter_inner(system, cascade(a, system), cascade(b, system))
    assert moved == pytest.approx(np.vdot(a, b).real)


def test_theorem_6_makes_eq_7_11_the_steepest_descent_of_eq_7_9(rng):
    (w, change), x = rng.normal(size=(2, 3, 3)), sources(rng, 100, 3)
    surprise, phi, _ = SCORES["tanh"]
    y = x @ w.T
    natural = geometry.matrix_natural_gradient(w, phi(y).T @ x / len(x) - np.linalg.inv(w).T)
    slope = derivative(lambda w: surprise(x @ w.T).sum() / len(x) - np.linalg.slogdet(w)[1], w, change)
    assert geometry.matrix_inner(w, natural, change) == pytest.approx(slope)
    np.testing.assert_allclose(-natural, (np.eye(3) - phi(y).T @ y / len(y)) @ w)


@either_field
def test_theorem_7_is_the_steepest_direction_in_its_metric(rng, iq):
    """Theorem 1: its inner product with any change is the loss's derivative along that change."""
    w, x, change = gaussian(rng, (3, 2, 2), iq), gaussian(rng, (50, 2), iq), gaussian(rng, (3, 2, 2), iq)
    w[1] += 5 * np.eye(2)
    y = through(w, x)
    gradient = np.array([(abs(y) ** 2 * y)[lag:].T @ x[: len(x) - lag].conj() for lag in range(3)])
    natural = geometry.filter_natural_gradient(w, gradient)
    slope = derivative(lambda w: np.sum(abs(through(w, x)) ** 4) / 4, w, change)
    assert geometry.filter_inner(w, natural, np.pad(change, [(2, 2), (0, 0), (0, 0)])) == pytest.approx(slope)


def test_the_blocks_of_eq_7_12_give_the_second_difference_of_the_loss(rng):
    surprise, phi, slope = SCORES["tanh"]
    y = at_equilibrium(sources(rng, 100_000, 3, uniform=1), phi)
    blocks = geometry.separation_hessian(y, slope(y))
    for change in rng.normal(size=(5, 3, 3)):
        # log |det| is linear along this path, and drops out.
        losses = [surprise(y @ expm(step * change).T).sum() / len(y) for step in (-1e-3, 0, 1e-3)]
        pairs = np.stack([change, change.T], axis=-1)
        expected = np.einsum("ijk,ijkl,ijl", pairs, blocks, pairs) / 2
        assert np.diff(losses, 2)[0] / 1e-6 == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize(
    ("score", "uniform", "stable"),
    [("tanh", 0, True), ("tanh", 2, False), ("cube", 0, False), ("cube", 2, True)],
)
def test_the_stability_test_foretells_whether_eq_7_11_returns(rng, score, uniform, stable):
    _, phi, slope = SCORES[score]
    s = at_equilibrium(sources(rng, 10_000, 2, uniform), phi)
    w = np.array([[1, 0.1], [-0.1, 1]])
    for _ in range(150):
        y = s @ w.T
        w += 0.2 * (np.eye(2) - phi(y).T @ y / len(y)) @ w
    assert geometry.is_stable(s, slope(s)) == (abs(w[0, 1]) < 0.1) == stable


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (geometry.perceptron_fisher, ([[1, 2]],), r"w must have the shape \(any\), got \(1, 2\)"),
        (geometry.perceptron_fisher, ([np.nan],), "w must be finite"),
        (geometry.perceptron_inverse_fisher, ([1], 0), "sigma must be positive"),
        (geometry.jeffreys_density, ([1, 2], np.inf), "bound must be positive and finite"),
        (geometry.mlp_fisher, (np.eye(2), [1]), r"v must have the shape \(2\)"),
        (geometry.mlp_fisher, ([[1e6]], [1]), "length of up to 50"),
        (geometry.matrix_natural_gradient, (np.ones((2, 3)), np.ones((2, 3))), "as many outputs as channels"),
        (geometry.is_stable, (np.ones((9, 2)), np.ones((9, 1))), r"slopes must have the shape \(9, 2\)"),
    ],
)
def test_a_wrong_argument_is_named(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments)


@njit
def newton_direction(score, gradient, own, other, step):
    newton.invert_hessian(score, own, other)
    newton.newton_step(gradient, own, other, 1.0, step)


def test_icas_step_solves_the_blocks_of_eq_7_12(rng):
    y = sources(rng, 200_000, 8) * np.geomspace(0.7, 1.5, 8)
    slopes, score = np.linspace(2, 4, 8) * SCORES["tanh"][2](y) / y.var(axis=0), new_score(8)
    score.gram[0, 0], score.curvature[:] = y.var(axis=0), slopes.mean(axis=0) * y.var(axis=0)
    gradient, step = 0.005 * rng.normal(size=(8, 8)), zeros((8, 8))
    newton_direction(score, gradient.T.astype(np.float32, "C"), zeros((8, 8)), zeros((8, 8)), step)
    pairs = np.stack([gradient, gradient.T], axis=-1)[..., None]
    expected = np.linalg.solve(geometry.separation_hessian(y, slopes), pairs)[..., 0, 0] * (1 - np.eye(8))
    assert np.linalg.norm(step.T - expected) < 0.02 * np.linalg.norm(expected)


@either_field
def test_deconvolutions_step_is_theorem_7(rng, iq):
    w, x = 0.3 * gaussian(rng, (4, 2, 2), iq), fir.surround(gaussian(rng, (40, 2), iq), 12)
    w[1] += np.eye(2)
    y = through(w, x)
    phi = abs(y) ** 2 * y
    # Eq. 8.2 at lags −3 to 6, which are all that reach the filter's own four.
    errors, rows, response = (np.fft.fft(series, 1024, axis=0) for series in (phi, x, w))
    spectrum = errors[:, :, None] * rows[:, None].conj() / len(x) - np.linalg.inv(response).conj().mT
    expected = geometry.filter_natural_gradient(w, np.fft.ifft(spectrum, axis=0)[np.arange(-3, 7)])[6:10]
    got = search.compose(search.relative_gradient(phi, y, 3, len(x)), np.hstack(w[::-1]), 2)
    np.testing.assert_allclose(got, np.hstack(expected[::-1]), atol=1e-9)


@njit
def closed_direction(form, w, x, size, d):
    return closed_form.solve_closed(form, BIPOLAR, 0.0, w, x, size, d)


@pytest.mark.parametrize("length", [0.1, 2, 20])
def test_the_closed_form_is_theorem_4_on_standardised_inputs(rng, length):
    form, (w, x, d), scales = (
        closed_form.new_closed_form(8),
        zeros((3, 8), np.float64),
        np.geomspace(0.01, 100, 7),
    )
    w[:7], x[7] = length * rng.normal(size=7) / np.sqrt(7) / scales, 1
    for row in (rng.normal(size=(16 * 20 + 1, 7)) + 3) * scales:  # The last row refreshes A and B.
        x[:7] = row
        closed_direction(form, w, x, 7, d)
    deviations = np.sqrt(form.variances[:7])
    expected = geometry.perceptron_inverse_fisher(w[:7] * deviations) @ ((x - form.means)[:7] / deviations)
    np.testing.assert_allclose(d[:7] * deviations, expected, rtol=1e-3)


def test_the_recursive_inverse_fisher_tends_to_theorem_4(rng):
    w, x = np.array([2.0, -1.0, 2.0]), rng.normal(size=(100_000, 3))
    unit, inverses = Perceptron(3, activation="bipolar"), []
    for chunk in np.split(np.column_stack([x, f(x @ w) + 0.1 * rng.normal(size=len(x))]), 50):
        unit.process(chunk)
        inverses.append(unit._state.fisher.inverse[:3, :3].copy())
    assert mismatch(np.mean(inverses[5:], axis=0), geometry.perceptron_inverse_fisher(w)) < 0.05
