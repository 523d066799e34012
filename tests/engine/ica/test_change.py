"""Changes and drifts of the mixing are followed; bursts are not."""

import numpy as np
import pytest

from benchmarks.measures import cross_talk, tracking_error
from benchmarks.mixtures import mixture, rotating, sources
from natgrad import ICA
from tests.recordings import biosignal


def codes(out):
    return [event.code for event in out.events]


@pytest.mark.parametrize(("channels", "uniform"), [(2, 2), (3, 0)])
def test_among_few_channels_a_change_is_found_too(channels, uniform):
    for seed in range(16):
        rng, ica = np.random.default_rng(seed), ICA(channels)
        s, (old, new) = sources(rng, 50_000, channels, uniform), rng.normal(size=(2, channels, channels))
        assert "change_detected" not in codes(ica.process(s[:25_123] @ old))
        assert "change_detected" in codes(ica.process(s[25_123:] @ new))
        assert cross_talk(ica.unmixing, new.T) < -25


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


def test_the_old_weights_return_after_a_burst_too_long_to_wait_for():
    (x, mixing), ica = mixture(204, 60_000, 8), ICA(8)
    x[45_000:57_000] += 20 * np.random.default_rng(0).normal(size=(12_000, 8))
    assert codes(ica.process(x)) == ["change_detected", "change_reverted"]
    assert cross_talk(ica.unmixing, mixing) < -37


@pytest.mark.parametrize("name", ["eeglab32", "openbci8"])
def test_a_real_recording_is_no_change_until_its_channels_are_mixed_anew(name):
    x, rate, _ = biosignal(name)
    ica, mixing = ICA(x.shape[1], sample_rate=rate), np.random.default_rng(0).normal(size=(x.shape[1],) * 2)
    assert codes(ica.process(x)) == []
    assert "change_detected" in codes(ica.process(x[5000:15_000] @ mixing, gap=True))
