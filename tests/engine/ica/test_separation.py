"""One pass at default settings, against known mixtures and batch Picard."""

import numpy as np
import pytest
from scipy import signal, stats

from benchmarks.ica_peers import picard
from benchmarks.measures import cross_talk, gain_share, highpass
from benchmarks.mixtures import mixture
from natgrad import ICA
from tests.recordings import biosignal


def learned(x, **settings):
    ica = ICA(x.shape[1], **settings)
    ica.process(x)
    return ica


@pytest.mark.parametrize("channels", [8, 32])
def test_laplace_sources_separate_better_than_by_batch_picard(channels):
    x, mixing = mixture(100, 50_000, channels)
    assert cross_talk(learned(x).unmixing, mixing) < cross_talk(picard(x), mixing)


@pytest.mark.parametrize("seed", range(4))
def test_sources_of_a_few_levels_separate(seed):
    rng = np.random.default_rng(seed)
    s, mixing = rng.choice([-1.0, 1.0], (20_000, 16)), rng.normal(size=(16, 16))
    s[:, :4] = rng.choice([-3, -1, 1, 3], (20_000, 4)) / np.sqrt(5)
    assert cross_talk(learned(s @ mixing.T).unmixing, mixing) < -35


@pytest.mark.parametrize(
    ("channels", "rows", "uniform", "bound"),
    [
        (8, 50_000, 0, -37),
        (64, 50_000, 0, -28),
        (32, 80_000, 8, -33),
        (8, 50_000, 8, -36),
        (64, 50_000, 64, -29),
        (8, 500_000, 0, -47),
    ],
)
def test_separation_is_near_the_cramer_rao_bound(channels, rows, uniform, bound):
    """For Laplace sources the bound is (channels − 1) × 2/3 / rows."""
    x, mixing = mixture(101, rows, channels, uniform)
    assert cross_talk(learned(x).unmixing, mixing) < bound


def test_uniform_sources_are_found_among_others_whose_kurtosis_cancels_theirs():
    rng = np.random.default_rng(0)
    s = np.hstack([rng.logistic(size=(60_000, 48)), rng.uniform(size=(60_000, 48))])
    mixing = rng.normal(size=(96, 96))
    assert cross_talk(learned(s / s.std(axis=0) @ mixing.T).unmixing, mixing) < -23


@pytest.mark.parametrize("channels", [8, 32])
def test_coloured_sources_go_on_improving_once_the_reservoir_is_full(channels):
    """Six times the rows are worth 7.8 dB."""
    x, mixing = mixture(112, 240_000, channels)
    x = signal.lfilter([1], [1, -0.7], x, axis=0)
    ica = learned(x[:40_000])
    early = cross_talk(ica.unmixing, mixing)
    assert not ica.process(x[40_000:]).events
    assert cross_talk(ica.unmixing, mixing) < early - 6
    assert ica.health()["cross_talk_db"] == pytest.approx(cross_talk(ica.unmixing, mixing), abs=2)


def test_sources_that_are_too_nearly_gaussian_for_online_steps_stay_in_replay():
    x, mixing = mixture(113, 300_000, 16)
    assert cross_talk(learned(signal.lfilter([1], [1, -0.87], x, axis=0)).unmixing, mixing) < -13


def test_an_ill_conditioned_mixing_makes_no_difference():
    x, mixing = mixture(102, 30_000, 8)
    left, _, right = np.linalg.svd(mixing)
    harsh = left * np.geomspace(1, 1e-4, 8) @ right
    usual = cross_talk(learned(x).unmixing, mixing)
    assert cross_talk(learned(x @ np.linalg.inv(mixing).T @ harsh.T).unmixing, harsh) < usual + 0.5


@pytest.mark.parametrize("channels", [40, 512])
def test_a_few_components_come_from_many_noisy_channels(channels):
    x, mixing = mixture(103, 20_000, channels, count=6)
    ica = learned(x + 0.1 * np.random.default_rng(0).normal(size=x.shape), components=6)
    assert ica.unmixing.shape == ica.mixing.T.shape == (6, channels)
    assert cross_talk(ica.unmixing, mixing) < -33
    assert np.linalg.norm(ica.unmixing, axis=1).max() < 2 / np.sqrt(channels)  # The noise is averaged away.


def test_hundreds_of_sources_are_all_found_before_it_is_called_converged():
    """They are found in a rush near row 50,000. The bound for 130,000 rows is −27.9 dB."""
    x, mixing = mixture(104, 130_000, 320)
    ica = ICA(320)
    for chunk in np.split(x, 130):
        assert not ica.process(chunk).events
        assert ica.status != "converged" or cross_talk(ica.unmixing, mixing) < -10
    assert ica.status == "converged"
    assert cross_talk(ica.unmixing, mixing) < -25.5


@pytest.mark.parametrize("name", ["eeglab32", "openbci8", "foetal8"])
def test_real_recordings_gain_as_much_as_from_batch_picard(name):
    x, rate, _ = biosignal(name)
    fitted, unseen = np.split(highpass(x, rate), [len(x) * 2 // 3])
    ours, theirs = learned(x[: len(fitted)], sample_rate=rate).unmixing, picard(fitted)
    assert gain_share(ours, theirs, fitted, fitted) >= 0.95
    assert gain_share(ours, theirs, fitted, unseen) >= 0.85


def test_one_component_is_picards_blink():
    x, rate, _ = biosignal("eeglab32")
    filtered, ica = highpass(x, rate), ICA(32, sample_rate=rate)
    theirs = filtered @ picard(filtered).T
    blink = theirs[:, stats.kurtosis(theirs).argmax()]
    emitted, first = ica.process(x).signals, round(10 * rate)  # The blink at 4 s is the one it learns from.
    assert np.abs(np.corrcoef(emitted[first:].T, blink[first:])[-1, :-1]).max() >= 0.95
    assert np.abs(np.corrcoef(ica.unmixing @ filtered.T, blink)[-1, :-1]).max() >= 0.95


def test_the_foetal_heartbeat_has_a_component_of_its_own():
    x, rate, _ = biosignal("foetal8")
    components = highpass(x, rate) @ learned(x, sample_rate=rate).unmixing.T
    beats = [signal.find_peaks(y, height=0.5 * y.max(), distance=rate / 4)[0] for y in np.abs(components.T)]
    rhythms = [60 * rate / np.diff(peaks) for peaks in beats if len(peaks) > 10]
    assert any((np.abs(bpm - 134) < 8).all() for bpm in rhythms)
    assert any((np.abs(bpm - 80) < 12).all() for bpm in rhythms)


def test_components_keep_their_index_and_sign():
    x, mixing = mixture(104, 400_000, 8)
    ica = learned(x[:3000])
    early = ica.unmixing @ mixing
    ica.process(x[3000:])
    np.testing.assert_allclose(ica.unmixing @ mixing, early, atol=0.15)


def test_exported_weights_reproduce_the_output():
    x, _ = mixture(105, 8000, 5)
    ica = learned(x[:5000] + 300, sample_rate=250)
    ica.update(frozen=True)
    expected = highpass(x + 300, 250)[5000:] @ ica.unmixing.T
    np.testing.assert_allclose(ica.process(x[5000:] + 300).signals, expected, atol=1e-4)
    np.testing.assert_allclose(ica.unmixing @ ica.mixing, np.eye(5), atol=1e-9)


def test_each_component_has_its_kurtosis_and_share_of_variance():
    x, mixing = mixture(106, 30_000, 4, uniform=2)
    ica = learned(x)
    source = np.abs(ica.unmixing @ mixing).argmax(axis=1)
    np.testing.assert_allclose(ica.kurtosis, np.where(source < 2, -1.2, 3), rtol=0.25)
    np.testing.assert_allclose(
        ica.variance_share, (mixing**2).sum(axis=0)[source] / (mixing**2).sum(), rtol=0.1
    )


def test_the_status_follows_an_estimate_that_is_calibrated():
    x, mixing = mixture(107, 60_000, 16)
    ica, statuses = ICA(16), []
    for chunk in np.split(x, [100, 600, 5000, 20_000]):
        ica.process(chunk)
        statuses.append(ica.status)
        if ica.status == "converged":
            assert ica.health()["cross_talk_db"] == pytest.approx(cross_talk(ica.unmixing, mixing), abs=1.5)
    assert statuses == ["warming_up", "converging", "converged", "converged", "converged"]


def test_gaussian_sources_never_count_as_converged():
    assert learned(np.random.default_rng(0).normal(size=(100_000, 6))).status == "converging"


def test_passthrough_channels_are_left_out():
    x, mixing = mixture(108, 20_000, 4)
    trigger = np.where(np.arange(len(x)) % 500, 0, np.nan)
    ica = ICA(5, channel_names=[*"abcd", "STI"], passthrough=["STI"])
    out = ica.process(np.column_stack([x, trigger]))
    assert np.isfinite(out.signals).all() and out.signals.shape[1] == 4 and not out.events
    assert not ica.unmixing[:, 4].any()
    assert cross_talk(ica.unmixing[:, :4], mixing) < -33


def test_good_initial_weights_are_in_force_until_the_learner_can_match_them():
    x, mixing = mixture(109, 40_000, 8)
    ica = ICA(8, initial_unmixing=np.linalg.inv(mixing))
    for chunk in np.split(x, 80):
        assert cross_talk(ica.unmixing, mixing) < -32
        ica.process(chunk)
    assert cross_talk(ica.unmixing, mixing) > -60
    assert np.abs(ica.unmixing @ mixing).argmax(axis=1).tolist() == list(range(8))


def test_on_real_eeg_good_initial_weights_stay_and_wrong_ones_go():
    x, rate, _ = biosignal("eeglab32")
    good = learned(x, sample_rate=rate).unmixing
    for given, rows, stay in [(good, 15_000, True), (good[:, ::-1], 2000, False)]:
        later = learned(x[:rows], sample_rate=rate, initial_unmixing=given).unmixing
        assert np.allclose(later, given, rtol=1e-4) == stay


def test_poor_initial_weights_are_soon_replaced():
    x, mixing = mixture(110, 3000, 8)
    assert cross_talk(learned(x, initial_unmixing=np.eye(8)).unmixing, mixing) < -22


@pytest.mark.parametrize(
    ("rule", "last", "bound"),
    [({"rule": "constant", "value": 5e-4}, 5e-4, -24), ({"rule": "inverse_time"}, 1e-5, -12)],
)
def test_the_other_rules_set_eta_as_stated(rule, last, bound):
    x, mixing = mixture(111, 100_000, 4)
    ica = ICA(4, eta=rule)
    assert ica.process(x).eta[-1] == pytest.approx(last, rel=0.01)
    assert cross_talk(ica.unmixing, mixing) < bound
