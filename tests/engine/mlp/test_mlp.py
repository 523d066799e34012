"""The multilayer perceptron, against teachers whose noiseless output is known."""

import numpy as np
import pytest

from benchmarks import mlp_plateau
from benchmarks.mlp_teachers import GAS_TURBINE, gas_turbine, lesson
from natgrad import MLP, ConfigError, Perceptron

NOISE, ROWS, PARAMETERS = 0.02, 12_000, 31


def excess(out, clean, last=2000):
    """The recent squared distance from the teacher, in units of the noise."""
    return np.mean((out.signals[-last:, 0] - clean[-last:]) ** 2) / NOISE**2


def output(x, hidden_weights, hidden_bias, output_weights, output_bias):
    decay = np.exp(-(x @ hidden_weights.T + hidden_bias))
    return (1 - decay) / (1 + decay) @ output_weights + output_bias


def raw(x, seed=0):
    """The same information: mixed with a condition number of 1,000, offset, and in units from 1e-3 to 1e3."""
    left, right = np.linalg.qr(np.random.default_rng(seed).normal(size=(2, 8, 8)))[0]
    return (x @ (left * np.logspace(0, -3, 8) @ right) + 100) * np.logspace(-3, 3, 8)


def test_it_comes_within_twice_the_cramer_rao_bound():
    lessons = [lesson(seed, ROWS) for seed in range(200, 210)]
    errors = [excess(MLP(8, 3).process(taught.rows), taught.clean) for taught in lessons]
    assert np.mean(errors) < 2 * PARAMETERS / (ROWS - 1000)


def test_it_leaves_the_plateau_five_times_sooner_than_tuned_sgd_and_adam():
    lessons = [lesson(seed, 4000) for seed in range(200, 207)]
    rows = {
        name: np.median(mlp_plateau.exits(curves, lessons))
        for name, (_, curves) in mlp_plateau.contest(lessons).items()
    }
    assert 5 * rows["Natural gradient"] <= min(rows["SGD"], rows["Adam"]) < np.inf


@pytest.mark.parametrize(("cosine", "hidden"), [(0.7, 8), (1.0, 3), (0.999, 5)])
def test_spare_and_coinciding_units_stay_stable(cosine, hidden):
    taught, network = lesson(200, 40_000, cosine), MLP(8, hidden)
    out = network.process(taught.rows)
    assert excess(out, taught.clean, 20_000) < 0.02
    assert np.abs(out.signals[5000:, 0] - taught.clean[5000:]).max() < 10 * NOISE
    assert not out.events


def test_raw_constant_and_duplicated_inputs_are_learned_and_exported_in_their_own_units():
    taught, network = lesson(201, ROWS), MLP(10, 3)
    x = raw(taught.x)
    x = np.column_stack([x, np.full(ROWS, 7.0), x[:, 0]])
    rows = np.column_stack([x, 1e4 * taught.y + 1e7])
    errors = (network.process(rows).signals[:, 0] - 1e7) / 1e4 - taught.clean
    assert np.mean(errors[-2000:] ** 2) < 0.01 * NOISE**2
    network.update(frozen=True)
    layers = network.hidden_weights, network.hidden_bias, network.output_weights, network.output_bias
    assert network.hidden_weights.shape == (3, 10)
    np.testing.assert_allclose(network.process(rows).signals[:, 0], output(x, *layers), rtol=0, atol=1e-2)


def test_an_input_that_first_moves_late_is_learned():
    taught = lesson(202, 3 * ROWS)
    x = taught.x.copy()
    x[:5000, 0] = 0
    clean = output(x, np.linalg.qr(taught.x[:8])[0][:2] * 2, 0, np.ones(2), 0)
    assert excess(MLP(8, 3).process(np.column_stack([x, clean + taught.y - taught.clean])), clean) < 0.05


def test_silence_before_and_within_the_stream_does_no_lasting_harm():
    taught, network, silence = lesson(203, 2 * ROWS), MLP(8, 3), np.zeros((20_000, 9))
    network.process(silence)
    assert network.status == "warming_up"
    for _ in range(2):
        assert excess(network.process(taught.rows), taught.clean) < 0.02
        assert np.abs(network.process(silence).signals[-1]) < NOISE


def test_a_constant_target_is_predicted():
    rows = np.column_stack([lesson(0, 500).x, np.full(500, 42.0)])
    np.testing.assert_array_equal(MLP(8, 3).process(rows).signals[1:], 42)


@pytest.mark.parametrize("size", [1, 1000])
def test_wild_targets_do_little_harm(size):
    errors = []
    for seed in range(200, 205):
        taught, network = lesson(seed, ROWS), MLP(8, 3)
        rows = taught.rows
        rows[10::100, -1] += size
        errors.append(
            [
                excess(MLP(8, 3).process(taught.rows), taught.clean),
                excess(network.process(rows), taught.clean),
            ]
        )
        assert network.health()["wild_targets"] == pytest.approx(ROWS / 100, rel=0.25)
    clean, spoiled = np.mean(errors, axis=0)
    assert spoiled < 2 * clean


def test_a_row_without_a_target_is_predicted_and_not_learned_from():
    taught, network = lesson(204, ROWS), MLP(8, 3)
    network.process(taught.rows)
    before = network.learned()
    out = network.process(np.column_stack([taught.x, np.full(ROWS, np.nan)]))
    np.testing.assert_allclose(out.signals[:, 0], output(taught.x, **before), atol=1e-9)
    np.testing.assert_equal(network.learned(), before)
    assert network.health()["bad_rows"] == 0


def test_auto_falls_while_stationary_and_rises_after_a_switch():
    network, second = MLP(8, 3), lesson(206, 20_000)
    before = network.process(lesson(205, 40_000).rows).eta[-1]
    assert before < 5 / 40_000
    assert network.status == "converged"
    assert network.process(second.rows[:100]).eta[-1] > 100 * before
    assert network.status == "tracking"
    assert excess(network.process(second.rows[100:]), second.clean) < 0.01
    assert network.status == "converged"


def test_auto_follows_a_drift_nearly_as_well_as_the_best_constant():
    taught, rng = lesson(207, 30_000), np.random.default_rng(0)
    weights = rng.normal(size=(3, 8)) + np.cumsum(3e-4 * rng.normal(size=(30_000, 3, 8)), axis=0)
    clean = np.tanh(np.einsum("tij,tj->ti", weights, taught.x) / 2).sum(axis=1)
    rows = np.column_stack([taught.x, clean + taught.y - taught.clean])
    errors = []
    for value in (0.001, 0.002, 0.004, 0.008, 0.016):
        network = MLP(8, 3)
        network.process(rows[:3000])
        network.update(eta={"rule": "constant", "value": value})
        errors.append(excess(network.process(rows[3000:]), clean, 20_000))
    assert excess(MLP(8, 3).process(rows), clean, 20_000) < 1.3 * min(errors)


def test_the_constant_and_inverse_time_rules_are_as_stated():
    taught = lesson(208, ROWS)
    out = MLP(8, 3, eta={"rule": "constant", "value": 0.01}).process(taught.rows)
    np.testing.assert_array_equal(out.eta, np.float32(0.01))
    # A constant η leaves an excess of about η × parameters / 2.
    assert excess(out, taught.clean) == pytest.approx(0.01 * PARAMETERS / 2, rel=0.4)
    out = MLP(8, 3, eta={"rule": "inverse_time"}).process(taught.rows)
    np.testing.assert_allclose(out.eta[32:], 1 / np.arange(1, ROWS - 31), rtol=1e-6)
    assert excess(out, taught.clean) * NOISE**2 < 0.05 * taught.clean.var()


@pytest.mark.parametrize(("alpha", "beta"), [(3, 10), (100, 1e4)])
def test_amaris_rule_does_not_diverge(alpha, beta):
    taught = lesson(209, ROWS)
    out = MLP(8, 3, eta={"rule": "amari", "alpha": alpha, "beta": beta}).process(taught.rows)
    assert 0 < out.eta.min() <= out.eta.max() <= np.float32(1 / PARAMETERS)
    assert excess(out, taught.clean) * NOISE**2 < taught.plateau / 10


def test_the_seed_alone_chooses_the_start():
    rows = lesson(0, 200).rows
    first, again, other = (MLP(8, 3, seed=seed).process(rows).signals for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_too_many_parameters_are_refused():
    with pytest.raises(ConfigError, match="1025 parameters; the limit is 1024"):
        MLP(30, 32)


@pytest.mark.skipif(not GAS_TURBINE.is_file(), reason=f"needs {GAS_TURBINE}")
@pytest.mark.parametrize("hidden", [4, 8])
def test_it_beats_the_linear_perceptron_on_the_gas_turbine(hidden):
    rows = gas_turbine()
    ours, linear = (
        np.mean((learner.process(rows).signals[256:, 0] - rows[256:, -1]) ** 2)
        for learner in (MLP(9, hidden, seed=200), Perceptron(9))
    )
    assert ours < linear
