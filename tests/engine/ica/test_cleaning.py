"""The `cleaned` output."""

import numpy as np
import pytest

from benchmarks import blinks
from benchmarks.ica_peers import cleaned_offline
from benchmarks.mixtures import mixture, sources
from natgrad import ICA
from tests.recordings import biosignal


def known(seed, rows, channels=6):
    rng = np.random.default_rng(seed)
    return sources(rng, rows, channels), rng.normal(size=(channels, channels))


def component_of(ica, pattern):
    return int(np.abs(ica.unmixing @ pattern).argmax())


def error_db(cleaned, wanted, removed):
    return 10 * np.log10(((cleaned - wanted) ** 2).sum() / (removed**2).sum())


def test_with_nothing_chosen_it_is_the_input():
    x = mixture(400, 3000, 4)[0] + 1e4
    x[::50, 1] = np.nan
    cleaned = ICA(4, clean={}).process(x).cleaned
    assert cleaned.dtype == np.float64
    np.testing.assert_array_equal(cleaned, x)


def test_a_choice_takes_effect_at_once_and_leaves_offsets_and_other_channels():
    s, mixing = known(401, 40_000)
    x = np.column_stack([s @ mixing.T + 500, np.arange(len(s))])
    ica, plain = ICA(7, passthrough=[6], clean={}), ICA(7, passthrough=[6])
    ica.process(x[:30_001])
    ica.update(clean={"components": [component_of(ica, np.r_[mixing[:, 2], 0])]})
    out, source = ica.process(x[30_001:]), np.outer(s[30_001:, 2], mixing[:, 2])
    assert error_db(out.cleaned[:100, :6], x[30_001:30_101, :6] - source[:100], source[:100]) < -22
    assert error_db(out.cleaned[:, :6], x[30_001:, :6] - source, source) < -22
    np.testing.assert_array_equal(out.cleaned[:, 6], x[30_001:, 6])
    np.testing.assert_array_equal(out.signals, plain.process(x).signals[30_001:])
    ica.update(clean=None)
    assert "cleaned" not in ica.process(x[:5]).arrays


@pytest.fixture
def cleaning():
    """A learner that removes source 2, more of the sources, and their mixing."""
    s, mixing = known(402, 60_000)
    ica = ICA(6)
    ica.process(s[:30_000] @ mixing.T)
    ica.update(clean={"components": [component_of(ica, mixing[:, 2])]})
    return ica, s[30_000:], mixing


def test_a_choice_with_no_match_is_suspended_until_its_pattern_returns(cleaning):
    ica, s, mixing = cleaning
    x = s @ np.random.default_rng(0).normal(size=(6, 6))
    out = ica.process(x)
    assert [event.code for event in out.events] == ["clean_suspended", "change_detected"]
    np.testing.assert_array_equal(out.cleaned[1000:], x[1000:])
    assert (ica.removed, ica.health()["suspended"]) == ([], list(ica.config.clean.components))
    assert "clean_resumed" in [event.code for event in ica.process(s @ mixing.T).events]
    assert ica.removed == [component_of(ica, mixing[:, 2])]


def test_a_choice_follows_its_pattern_through_a_change_of_the_others(cleaning):
    ica, s, mixing = cleaning
    changed = np.random.default_rng(1).normal(size=(6, 6))
    changed[:, 4] = mixing[:, 2]
    x, source = s @ changed.T, np.outer(s[:, 4], mixing[:, 2])
    assert error_db(ica.process(x).cleaned[-5000:], (x - source)[-5000:], source[-5000:]) < -20


def test_a_choice_survives_the_loss_of_a_spare_channel():
    rng = np.random.default_rng(403)
    s, mixing, ica = sources(rng, 30_000, 5), rng.normal(size=(7, 5)), ICA(7)
    x, source = s @ mixing.T, np.outer(s[:, 0], mixing[:, 0])
    ica.process(x[:20_000])
    ica.update(clean={"components": [component_of(ica, mixing[:, 0])]})
    x[20_000:, 6] = np.nan
    cleaned = ica.process(x[20_000:]).cleaned[128:]
    assert np.isnan(cleaned[:, 6]).all()
    assert error_db(cleaned[:, :6], (x - source)[20_128:, :6], source[20_128:, :6]) < -22


def test_a_reference_that_is_not_unmixed_picks_its_component():
    s, mixing = known(404, 20_000)
    names = [*"abcdef", "ECG"]
    ica = ICA(7, channel_names=names, passthrough=["ECG"], clean={"references": ["ECG"]})
    ica.process(np.column_stack([s @ mixing.T, s[:, 3] + np.random.default_rng(0).normal(size=len(s))]))
    assert ica.removed == [component_of(ica, np.r_[mixing[:, 3], 0])]


@pytest.mark.parametrize("clean", [{"blinks": True}, {"references": ["EOG1"]}])
def test_known_blinks_leave_real_eeg_as_well_as_offline(clean):
    x, rate, names = biosignal("eeglab32")
    # The sixteen rearmost channels have almost no blinks of their own.
    original, rng = x[:, 16:].astype(float), np.random.default_rng(405)
    train, pattern = blinks.blink_train(rng, len(x), rate), 200 * np.exp(-np.arange(16) / 4)
    blinking = original + np.outer(train, pattern)
    ica = ICA(16, sample_rate=rate, channel_names=["EOG1", *names[17:]], clean=clean)
    ours = blinks.score(ica.process(blinking).cleaned, original, train, pattern, rate)
    theirs = blinks.score(cleaned_offline(blinking, rate, train), original, train, pattern, rate)
    assert ours.error_db < theirs.error_db + 1
    assert ours.cut_db > 15
    assert ours.alpha == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("clean", [{"blinks": True}, {"references": ["EOG1"]}])
def test_a_recordings_own_blinks_are_found(clean):
    x, rate, names = biosignal("eeglab32")
    ica = ICA(32, sample_rate=rate, channel_names=names, clean=clean)
    cleaned, late = ica.process(x).cleaned, slice(round(60 * rate), None)
    assert ica.removed == [(ica.mixing[0] ** 2 * ica.kurtosis).argmax()]
    assert x[late, 0].max() > 300 and cleaned[late, 0].max() < 150


def test_heartbeats_and_noise_are_not_blinks():
    ecg, rate, _ = biosignal("foetal8")
    for x in (np.tile(ecg, (6, 1)), mixture(406, 40_000, 8)[0]):
        np.testing.assert_array_equal(ICA(8, sample_rate=rate, clean={"blinks": True}).process(x).cleaned, x)
