"""Changes and drifts of the mixing are followed; bursts are not."""

from itertools import combinations

import numpy as np
import pytest
from scipy import signal

from benchmarks.measures import cross_talk, tracking_error
from benchmarks.mixtures import mixture, rotating, sources
from natgrad import ICA
from tests.recordings import biosignal


def codes(out):
    return [event.code for event in out.events]


@pytest.mark.parametrize(("channels", "uniform"), [(2, 0), (2, 1), (2, 2), (3, 0)])
def test_among_few_channels_a_change_is_found_too(channels, uniform):
    for seed in range(16):
        rng, ica = np.random.default_rng(seed), ICA(channels)
        s, (old, new) = sources(rng, 50_000, channels, uniform), rng.normal(size=(2, channels, channels))
        assert "change_detected" not in codes(ica.process(s[:25_123] @ old))
        assert codes(ica.process(s[25_123:] @ new)) == ["change_detected"]
        assert cross_talk(ica.unmixing, new.T) < -25


@pytest.mark.parametrize("before", [5000, 60_000])
@pytest.mark.parametrize("uniform", [0, 1, 2])
@pytest.mark.parametrize("gains", [(1, 1), (3, 3), (0.1, 1), (10, 0.2)])
def test_a_change_that_leaves_two_outputs_uncorrelated_is_followed(gains, uniform, before):
    """A turn by 45° is a saddle, where there is no gradient."""
    rng, (x, old), ica = np.random.default_rng(0), mixture(206, before, 2, uniform), ICA(2)
    new = old @ np.diag(gains) @ np.array([[1, 1], [-1, 1]]) / np.sqrt(2)
    ica.process(x)
    ica.process(sources(rng, 25_000, 2, uniform) @ new.T)
    assert cross_talk(ica.unmixing, new) < -30


@pytest.mark.parametrize("channels", [2, 3])
@pytest.mark.parametrize("kind", ["skewed", "heavy-tailed", "swelling together", "humming", "Gaussian"])
def test_among_few_channels_steady_sources_are_no_change(kind, channels):
    for seed in range(4):
        rng, shape = np.random.default_rng(seed), (60_000, channels)
        s = {
            "skewed": rng.exponential(size=shape),
            "heavy-tailed": rng.standard_t(3, shape),
            "swelling together": rng.laplace(size=shape) * rng.uniform(0.3, 2, (300, 1)).repeat(200, axis=0),
            "humming": np.c_[signal.square(1.5 * np.arange(60_000)), rng.laplace(size=shape)[:, 1:]],
            "Gaussian": rng.normal(size=shape),
        }[kind]
        assert "change_detected" not in codes(ICA(channels).process(s @ rng.normal(size=(channels,) * 2)))


def test_hum_in_three_channels_of_a_real_recording_is_no_change():
    x, rate, _ = biosignal("openbci8")
    for chosen in combinations(range(8), 3):
        assert "change_detected" not in codes(ICA(3, sample_rate=rate).process(x[:, chosen]))


@pytest.mark.parametrize("before", [100_000, 1_000_000])
@pytest.mark.parametrize("how", ["replaced", "rotated", "one source moved"])
def test_after_a_change_it_does_as_well_as_a_fresh_learner(before, how):
    rng, ica, fresh = np.random.default_rng(1), ICA(16), ICA(16)
    x, old = mixture(200, before, 16)
    other = rng.normal(size=(16, 16))
    new = {"replaced": other, "rotated": old @ np.linalg.qr(other)[0]}.get(how, np.c_[old[:, 1:], other[0]])
    settled = ica.process(x)
    x = sources(rng, 20_000, 16) @ new.T
    out, _ = ica.process(x), fresh.process(x)
    assert (codes(settled), codes(out)) == ([], ["change_detected"])
    assert out.eta.max() > 20 * settled.eta[-1]
    assert cross_talk(ica.unmixing, new) < cross_talk(fresh.unmixing, new) + 1


@pytest.mark.parametrize("radians", [2e-6, 3e-5])
def test_a_rotation_is_followed_nearly_as_well_as_by_the_best_constant_eta(radians):
    chunks, auto = list(rotating(201, 200_000, 16, radians)), ICA(16)
    constants = [ICA(16, eta={"rule": "constant", "value": value}) for value in np.geomspace(3e-5, 1e-3, 8)]
    assert tracking_error(auto, chunks) < min(tracking_error(ica, chunks) for ica in constants) + 2
    assert auto.status == "tracking"


def test_eta_falls_again_when_a_drift_ends():
    ica = ICA(8)
    for x, mixing in rotating(202, 50_000, 8, 5e-5):  # noqa: B007
        ica.process(x)
    assert ica.status == "tracking"
    ica.process(sources(np.random.default_rng(0), 200_000, 8) @ mixing.T)
    assert ica.status == "converged"
    assert cross_talk(ica.unmixing, mixing) < -41


@pytest.mark.parametrize("rate", [None, 250])
@pytest.mark.parametrize("burst", ["noise", "new source", "loud source", "blinks"])
def test_a_burst_throws_nothing_away(burst, rate):
    rng, (x, mixing) = np.random.default_rng(2), mixture(203, 50_000, 8)
    before, ica = ICA(8, sample_rate=rate), ICA(8, sample_rate=rate)
    before.process(x[: 30_000 if burst == "blinks" else 45_000])
    if burst == "blinks":
        train = np.tile(np.pad(np.hanning(80), (0, 1920)), 10)
        x[30_000:] += 30 * np.outer(train, rng.normal(size=8))
    else:
        patterns = {"noise": np.eye(8), "new source": rng.normal(size=(1, 8)), "loud source": mixing.T[:1]}[
            burst
        ]
        x[45_000:46_500] += 30 * rng.laplace(size=(1500, len(patterns))) @ patterns
    assert codes(ica.process(x)) == []
    assert cross_talk(ica.unmixing, mixing) < cross_talk(before.unmixing, mixing) + 0.3


@pytest.mark.parametrize("rate", [None, 250])
def test_sources_that_fall_silent_are_no_change(rate):
    rng, ica = np.random.default_rng(205), ICA(8, sample_rate=rate)
    s, mixing = sources(rng, 100_000, 8), rng.normal(size=(8, 8))
    s[40_000:70_000, 0] = s[np.arange(len(s)) % 1000 > 200, 1] = 0
    assert codes(ica.process(s @ mixing.T)) == []
    assert cross_talk(ica.unmixing, mixing * s.std(axis=0)) < -38


@pytest.mark.parametrize("channels", [3, 8])
def test_the_old_weights_return_after_a_burst_too_long_to_wait_for(channels):
    (x, mixing), ica = mixture(204, 60_000, channels), ICA(channels)
    x[45_000:57_000] += 20 * np.random.default_rng(0).normal(size=(12_000, channels))
    assert codes(ica.process(x)) == ["change_detected", "change_reverted"]
    assert cross_talk(ica.unmixing, mixing) < -37


@pytest.mark.parametrize("name", ["eeglab32", "openbci8"])
def test_a_real_recording_is_no_change_until_its_channels_are_mixed_anew(name):
    x, rate, _ = biosignal(name)
    ica, mixing = ICA(x.shape[1], sample_rate=rate), np.random.default_rng(0).normal(size=(x.shape[1],) * 2)
    assert codes(ica.process(x)) == []
    assert "change_detected" in codes(ica.process(x[5000:15_000] @ mixing, gap=True))
