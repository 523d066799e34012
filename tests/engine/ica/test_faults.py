"""What goes wrong with real sensors costs the unharmed sources at most 1 dB."""

import numpy as np
import pytest

from benchmarks.measures import cross_talk
from benchmarks.mixtures import mixture
from natgrad import ICA

ROWS = 50_000
pytestmark = pytest.mark.parametrize("rate", [None, 250])


def run(x, rate):
    ica = ICA(x.shape[1], sample_rate=rate)
    return ica, ica.process(x)


def cost(ica, mixing, clean, clean_mixing, rate):
    """dB lost against a learner that had the clean rows."""
    return cross_talk(ica.unmixing, mixing) - cross_talk(run(clean, rate)[0].unmixing, clean_mixing)


def channel_events(out):
    return [(event.code, event.data["channel"]) for event in out.events if "channel" in event.data]


@pytest.mark.parametrize("how", ["average", "average of counts", "duplicate", "derived"])
def test_dependent_channels_lower_the_rank(how, rate):
    x, mixing = mixture(300, ROWS, 7)
    extra = {"duplicate": np.eye(7)[2], "derived": np.eye(7)[0] - np.eye(7)[1]}.get(how, -np.ones(7))
    leads = np.vstack([np.eye(7), extra])
    rows = np.round(100 * x @ leads.T) if "counts" in how else (x @ leads.T + 50).astype(np.float32)
    ica, out = run(rows, rate)
    assert ica.rank == ica.health()["rank"] == out.events[0].data["rank"] == 7
    assert not out.signals[:, 7:].any() and not ica.unmixing[7:].any()
    assert cost(ica, leads @ mixing, x, mixing, rate) < 1


def test_leads_that_bridge_midway_lower_the_rank(rate):
    x, mixing = mixture(301, ROWS, 8, count=7)
    x += np.outer(np.arange(ROWS) < 10_000, np.eye(8)[2]) * np.random.default_rng(0).laplace(size=(ROWS, 1))
    x[10_000:, 2], mixing[2] = x[10_000:, 1], mixing[1]
    ica, _ = run(x, rate)
    assert ica.rank == 7
    assert cost(ica, mixing, x[10_000:], mixing, rate) < 1


@pytest.mark.parametrize("duty", [1, 0.2])
def test_a_new_source_raises_the_rank(duty, rate):
    rng, (x, mixing) = np.random.default_rng(0), mixture(302, 60_000 + ROWS, 8, count=7)
    pattern = rng.normal(size=8)
    x[60_000:] += np.outer(rng.laplace(size=ROWS) * (np.arange(ROWS) % 1000 < 1000 * duty), pattern)
    ica, _ = run(x, rate)
    assert ica.rank == 8
    assert cross_talk(ica.unmixing, np.c_[mixing, pattern]) < -33


@pytest.mark.parametrize("value", [0, 187_500, np.nan])
@pytest.mark.parametrize(("start", "stop"), [(0, ROWS), (20_000, ROWS), (0, 20_000), (20_000, 22_000)])
def test_a_dead_channel_is_set_aside_until_it_recovers(value, start, stop, rate):
    clean, mixing = mixture(303, ROWS, 8, count=7)
    x = clean.copy()
    x[start:stop, 3] = value
    ica, out = run(x, rate)
    assert channel_events(out) == [("channel_set_aside", 3), ("channel_rejoined", 3)][: 1 + (stop < ROWS)]
    assert ica.set_aside == ([3] if stop == ROWS else [])
    assert np.isfinite(out.signals[start + 128 :]).all()
    assert np.abs(out.signals[start + 300 :]).max() < 30
    assert cost(ica, mixing, clean, mixing, rate) < 1


def test_a_source_lost_with_a_channel_returns_with_it_at_its_old_index(rate):
    (x, mixing), ica = mixture(304, ROWS, 8), ICA(8, sample_rate=rate)
    ica.process(x[:25_000])
    before = ica.unmixing @ mixing
    ica.process(x[:10_000] * (np.arange(8) != 3))
    assert ica.rank == 7 and not ica.unmixing[:, 3].any()
    ica.process(x[25_000:])
    np.testing.assert_allclose(ica.unmixing @ mixing, before, atol=0.05)
    assert cost(ica, mixing, x, mixing, rate) < 1


def test_a_channel_that_starts_late_adds_its_source(rate):
    x, mixing = mixture(305, ROWS, 8)
    x[:10_000, 3] = np.nan
    ica, _ = run(x, rate)
    assert cost(ica, mixing, x[10_000:], mixing, rate) < 1


@pytest.mark.parametrize("how", ["offsets", "mixed units", "counts", "step"])
def test_offsets_and_units_do_not_matter(how, rate):
    rng, (x, mixing) = np.random.default_rng(0), mixture(306, ROWS, 8)
    units = 10.0 ** rng.uniform(-13, 6, 8) if how == "mixed units" else np.ones(8)
    offsets = 1000 * x.std(axis=0) * rng.choice([-1, 1], 8)
    rows = {
        "offsets": (x + offsets).astype(np.float32),
        "mixed units": x * units,
        "counts": np.round(500 * x).astype(np.int16),
        "step": x + np.outer(np.arange(ROWS) > 20_000, offsets),
    }[how]
    assert cost(run(rows, rate)[0], units[:, None] * mixing, x, mixing, rate) < 1


def test_lost_rows_come_back_as_nan_and_are_counted(rate):
    clean, mixing = mixture(307, ROWS, 8)
    lost = np.random.default_rng(0).random(ROWS) < 0.02
    lost[30_000:30_500] = True
    ica, out = run(np.where(lost[:, None], np.nan, clean + 1000), rate)
    np.testing.assert_array_equal(np.isnan(out.signals), np.tile(lost[:, None], 8))
    assert ica.health()["bad_rows"] == lost.sum() and not out.events
    assert cost(ica, mixing, clean, mixing, rate) < 1


@pytest.mark.parametrize("row", [0, 20, 3000, 49_000])
@pytest.mark.parametrize(("length", "channels", "value"), [(10, slice(None), 1e4), (1, 2, 1e7), (10, 1, 80)])
def test_railed_samples_and_spikes_change_nothing(row, length, channels, value, rate):
    clean, mixing = mixture(308, ROWS, 8)
    x = clean.copy()
    x[row : row + length, channels] = value
    assert cost(run(x, rate)[0], mixing, clean, mixing, rate) < 1


def test_learning_pauses_in_digital_silence(rate):
    x, mixing = mixture(309, ROWS, 8)
    silence, ica = np.zeros((60_000, 8)), ICA(8, sample_rate=rate)
    for part in np.split(x + 50, 2):
        ica.process(silence[:200])
        before, out = ica.unmixing, ica.process(silence)
        assert not out.signals.any() and not out.events
        np.testing.assert_array_equal(ica.unmixing, before)
        ica.process(part)
    assert cost(ica, mixing, x, mixing, rate) < 1


@pytest.mark.parametrize("channels", [2, 8])
@pytest.mark.parametrize(
    ("decades", "away", "back"),
    [(-40, 100_000, 0), (-60, 50_000, 20_000), (28, 20_000, 0), (-12, 0, 0)],
)
def test_a_stream_that_fades_or_swells_stays_finite_and_is_separated_on_its_return(
    decades, away, back, channels, rate
):
    path = [np.zeros(10_000), np.linspace(0, decades, away), np.full(20_000, decades)]
    gains = 10 ** np.concatenate([*path, np.linspace(decades, 0, back), np.zeros(ROWS)])
    (x, mixing), ica = mixture(311, len(gains), channels), ICA(channels, sample_rate=rate)
    for chunk in np.split(x * gains[:, None], len(x) // 500):
        signals = ica.process(chunk).signals
        assert np.isfinite(signals).all() and np.isfinite(ica.unmixing).all()
    assert cross_talk(ica.unmixing, mixing) < -30
    np.testing.assert_allclose(np.abs(signals).mean(axis=0), 0.8, rtol=0.3)


def test_a_filters_memory_of_a_louder_past_does_not_cost_the_rank(rate):
    path = [np.zeros(10_000), np.linspace(0, 10, 20_000), np.full(5000, 10), np.linspace(10, 0, 20_000)]
    gains = 10 ** np.concatenate([*path, np.zeros(ROWS)])
    x, mixing = mixture(128, len(gains), 8)
    ica, _ = run(x * gains[:, None], rate)
    assert ica.rank == 8
    assert cross_talk(ica.unmixing, mixing) < -25


def test_outputs_that_would_overflow_saturate(rate):
    x, _ = mixture(312, 6000, 4)
    ica, _ = run(x[:5000] * 1e-20, rate)
    sizes = np.abs(ica.process(x[5000:] * 1e25).signals)
    assert sizes.max() == np.finfo(np.float32).max


def test_after_a_gap_a_new_offset_does_not_ring(rate):
    x, _ = mixture(310, 6000, 4)
    ica, _ = run(x[:5000], rate)
    assert np.abs(ica.process(x[5000:] + 1e4, gap=True).signals).max() < 15
