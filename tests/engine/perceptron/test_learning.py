"""The perceptron against teachers whose weights are known."""

import numpy as np
import pytest
from scipy import signal

import natgrad
from benchmarks import recordings
from benchmarks.teachers import NOISE, efficiency, excess_errors, lesson
from natgrad import Perceptron


def trained(rows, **settings):
    unit = Perceptron(rows.shape[1] - 1, **settings)
    unit.process(rows)
    return unit


def rmse(unit, rows, first):
    return np.sqrt(np.mean((unit.process(rows).signals[:, 0] - rows[:, -1])[first:] ** 2))


@pytest.mark.parametrize("activation", ["linear", "bipolar"])
@pytest.mark.parametrize(
    ("raw", "metric"), [(False, "recursive"), (True, "recursive"), (False, "closed_form")]
)
def test_it_reaches_the_cramer_rao_bound(activation, raw, metric):
    lessons = [lesson(seed, 100_000, activation=activation, raw=raw) for seed in range(500, 512)]
    units = [trained(taught.rows, activation=activation, metric=metric) for taught in lessons]
    assert np.mean([efficiency(*pair, activation) for pair in zip(units, lessons, strict=True)]) < 1.15
    assert {unit.status for unit in units} == {"converged"}


def test_a_logistic_unit_nears_the_bound():
    lessons = [lesson(seed, 50_000, activation="logistic", raw=True) for seed in range(500, 512)]
    scores = [
        efficiency(trained(taught.rows, activation="logistic"), taught, "logistic") for taught in lessons
    ]
    assert np.mean(scores) < 1.5


@pytest.mark.parametrize("activation", ["linear", "bipolar"])
def test_no_start_fails(activation):
    for seed in range(600, 800):
        taught = lesson(seed, 2000, activation=activation, raw=True)
        assert efficiency(trained(taught.rows, activation=activation), taught, activation) < 10


def test_eq_4_4_on_a_linear_unit_is_least_squares():
    rows = lesson(0, 500, inputs=5, raw=True).rows
    unit = Perceptron(5, eta={"rule": "inverse_time"})
    np.testing.assert_allclose(unit.process(rows).eta, 1 / np.arange(1, 501), rtol=1e-6)
    best = np.linalg.lstsq(np.column_stack([rows[:, :-1], np.ones(500)]), rows[:, -1])[0]
    np.testing.assert_allclose(np.append(unit.weights, unit.bias), best, rtol=1e-3)


@pytest.mark.parametrize(("alpha", "beta"), [(4, 1), (10, 2)])
def test_eq_5_2_gives_the_papers_rates(alpha, beta):
    unit, rows = Perceptron(16, eta={"rule": "amari", "alpha": alpha, "beta": beta}), 200_000
    errors = excess_errors(unit, lesson(1, rows, noise=0)) / 2
    assert rows * unit.eta == pytest.approx(1 / 2, rel=0.1)
    assert (errors * np.arange(rows))[-20_000:].mean() == pytest.approx((1 / 2 - 1 / alpha) / beta, rel=0.1)


def test_eq_5_2_is_kept_from_diverging():
    unit = Perceptron(16, eta={"rule": "amari", "alpha": 1000, "beta": 1000})
    assert excess_errors(unit, lesson(2, 5000))[1000:].mean() < NOISE**2


def test_it_recovers_from_a_switch_within_400_rows():
    errors = np.mean(
        [excess_errors(Perceptron(16), lesson(seed, 5410, switch_at=5000)) for seed in range(100)], axis=0
    )
    assert errors[-20:].mean() < 0.1 * NOISE**2
    etas = Perceptron(16).process(lesson(0, 5410, switch_at=5000).rows).eta
    assert etas[5000:].max() > 50 * etas[4999]


@pytest.mark.parametrize("drift", [3e-4, 1e-3, 1e-2])
def test_a_drift_is_followed_as_well_as_by_the_best_constant_eta(drift):
    taught, auto = lesson(3, 100_000, drift=drift), Perceptron(16)
    constants = [
        Perceptron(16, eta={"rule": "constant", "value": value}) for value in np.geomspace(1e-3, 0.2, 12)
    ]
    ours, *theirs = (excess_errors(unit, taught)[10_000:].mean() for unit in (auto, *constants))
    assert ours < 1.1 * min(theirs)
    assert auto.status == "tracking"


@pytest.mark.parametrize("size", [1, 1e6])
def test_wild_targets_do_little_harm(size):
    taught = lesson(4, 50_000)
    clean = efficiency(trained(taught.rows), taught)
    taught.rows[np.random.default_rng(0).random(50_000) < 0.01, -1] += size
    unit = trained(taught.rows)
    assert efficiency(unit, taught) < 2 * clean
    assert unit.health()["wild_targets"] > 400


def test_a_wild_input_does_no_harm():
    taught = lesson(5, 20_000)
    rows = taught.rows.copy()
    rows[19_000, 3] = 1e9
    assert efficiency(trained(rows), taught) < 2


@pytest.mark.parametrize("metric", ["recursive", "closed_form"])
def test_constant_rare_stuck_and_offset_inputs_cost_nothing(metric):
    taught, t = lesson(6, 300_000, inputs=4), np.arange(300_000)
    rare, stuck = t % 5000 > 4900, np.where((t < 1000) | (t > 290_000), np.sin(t), 0.3)
    rows = np.column_stack([np.full(len(t), 7.0), rare, stuck, taught.rows + np.array([1e7, 0, 0, 0, 0])])
    rows[:, -1] += rare + stuck
    assert rmse(Perceptron(7, metric=metric), rows, 10_000) < 1.02 * NOISE


def test_duplicated_inputs_and_silence_do_not_wind_it_up():
    rows = lesson(7, 200_000, inputs=2).rows[:, [0, 0, 1, 2]]
    unit = trained(rows)
    unit.process(np.tile(rows[0], (300_000, 1)))
    assert rmse(unit, rows[:5000], 500) < 1.05 * NOISE


def test_a_missing_target_is_predicted_and_not_learned_from():
    rows = lesson(8, 2000, inputs=3, raw=True).rows
    unit = trained(rows[:1000])
    weights, bias, rows[:, -1] = unit.weights, unit.bias, np.nan
    np.testing.assert_allclose(unit.process(rows).signals[:, 0], rows[:, :-1] @ weights + bias, atol=1e-9)
    np.testing.assert_array_equal(unit.weights, weights)
    assert unit.health()["bad_rows"] == 0


def test_a_missing_input_is_set_aside_until_it_returns():
    taught, unit = lesson(9, 10_000, inputs=3), Perceptron(3)
    taught.rows[2000:4000, 1] = np.nan
    out = unit.process(taught.rows)
    assert [(event.row, event.code) for event in out.events] == [
        (2128, "channel_set_aside"),
        (4256, "channel_rejoined"),
    ]
    assert np.flatnonzero(np.isnan(out.signals)).tolist() == list(range(2000, 2128))
    np.testing.assert_allclose(unit.weights, taught.weights[-1, :-1], atol=0.01)


def test_a_logistic_target_outside_0_to_1_refuses_the_whole_chunk():
    unit = Perceptron(1, activation="logistic")
    with pytest.raises(natgrad.ChunkError, match="from 0 to 1, got -1 in row 2"):
        unit.process([[0.5, 1], [0.1, np.nan], [0.2, -1]])
    assert unit.position == 0


@pytest.mark.parametrize(("gain", "noise", "codes"), [(1, 0.5, []), (3, 0.1, ["targets_out_of_range"])])
def test_bipolar_targets_are_reported_only_if_they_keep_out_of_range(gain, noise, codes):
    rows = lesson(10, 30_000, activation="bipolar", noise=noise).rows * [*[1] * 16, gain]
    assert [event.code for event in Perceptron(16, activation="bipolar").process(rows).events] == codes


def test_lags_identify_a_system():
    rng = np.random.default_rng(11)
    drive = rng.normal(size=20_000)
    response = signal.lfilter(
        [1], [1, -0.9, 0.4], signal.lfilter([0.5, -1, 2], 1, drive) + 0.01 * rng.normal(size=20_000)
    )
    unit = trained(np.column_stack([drive, response]), lags=2, target_lags=2)
    np.testing.assert_allclose(unit.weights, [0.5, -1, 2, 0.9, -0.4], atol=1e-3)


def test_cancelling_noise_leaves_the_wanted_signal():
    rng = np.random.default_rng(12)
    reference, wanted = rng.normal(size=30_000), np.sin(0.01 * np.arange(30_000))
    heard = wanted + signal.lfilter(rng.normal(size=8), 1, reference)
    cleaned = heard - Perceptron(1, lags=15).process(np.column_stack([reference, heard])).signals[:, 0]
    assert np.mean((cleaned - wanted)[10_000:] ** 2) < 0.003


@pytest.mark.skipif(not recordings.DATA.is_dir(), reason="needs the recordings beside the checkout")
@pytest.mark.parametrize(("name", "best_peer"), [("gas_turbine", 3.78), ("silverbox", 3.24e-4)])
def test_real_streams_are_predicted_as_well_as_by_tuned_peers(name, best_peer):
    rows = recordings.regression(name)
    assert rmse(Perceptron(rows.shape[1] - 1), rows, 256) < best_peer
