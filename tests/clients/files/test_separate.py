import re
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy import signal

import natgrad
from benchmarks import measures, mixtures, radio, rooms
from benchmarks.measures import cross_talk
from natgrad_cli.demo.room import RATE
from tests.clients.files.scenes import leakage_db, switched, talkers


def onsets(said):
    return [int(row.replace(",", "")) for row in re.findall(r"mixing changes at .*?row ([\d,]+\d)", said)]


def test_the_first_rows_are_as_well_separated_as_the_last_despite_offsets_and_drift(run):
    x, sources = switched(0, 20_000, 20_000)
    y, said = run.on(x + 1e4 + np.outer(np.arange(20_000), [0.01, -0.02, 0, 0.03]), "separate --rate 250")
    sources = measures.highpass(np.vstack([sources[2000:0:-1], sources]), 250)[2000:]
    assert y.shape == x.shape
    assert leakage_db(y[:100], sources[:100]) < -30
    assert leakage_db(y[-100:], sources[-100:]) < -30
    assert "with ica" in said


@pytest.mark.parametrize(("seed", "channels", "uniform"), [(0, 4, 0), (1, 8, 2), (4, 2, 0), (3, 2, 2)])
def test_a_change_of_mixing_is_cut_at_its_onset(run, seed, channels, uniform):
    x, sources = switched(seed, 50_000, 25_123, channels, uniform)
    y, said = run.on(x, "separate")
    assert onsets(said) == [pytest.approx(25_123, abs=20)]
    for start in (0, 24_800, 25_143, 49_700):
        assert leakage_db(y[start : start + 300], sources[start : start + 300]) < -28


def test_a_long_coloured_recording_is_separated_as_well_as_by_the_stream_and_its_change_is_found(run):
    x, sources = (signal.lfilter([1], [1, -0.7], rows, axis=0) for rows in switched(0, 200_000, 160_000, 8))
    y, said = run.on(x, "separate")
    ica = natgrad.ICA(8)
    ica.process(x[:160_000])
    # As the sources' gains in each output, since removing a running mean also filters them a little.
    written, mixing = (np.linalg.lstsq(sources[:150_000], rows[:150_000])[0].T for rows in (y, x))
    assert cross_talk(written, np.eye(8)) < min(cross_talk(ica.unmixing, mixing) + 0.5, -32)
    assert onsets(said) == [pytest.approx(160_000, abs=20)]


def test_a_turning_mixing_is_followed_from_the_start(run):
    chunks = list(mixtures.rotating(0, 40_000, 4, 3e-5))
    sources = np.vstack([np.linalg.solve(mixing, x.T).T for x, mixing in chunks])
    y, _ = run.on(np.vstack([x for x, _ in chunks]), "separate")
    for start in (0, 10_000, 20_000, 39_000):
        assert leakage_db(y[start : start + 1000], sources[start : start + 1000]) < -17


def test_a_channel_that_dies_is_used_until_then(run):
    x, sources = switched(2, 30_000, 30_000)
    x[20_000:, 1] = np.nan
    y, said = run.on(x, "separate")
    assert leakage_db(y[:20_000], sources[:20_000]) < -30
    assert np.isfinite(y[20_000:]).all()
    assert "is set aside" in said


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        ("--set components=3", {"kind": "ica", "components": 3}),
        ("--kind iva --rate 2000", {"kind": "iva", "sample_rate": 2000}),
    ],
)
def test_causal_output_is_the_stream_with_its_delay_taken_out(run, flags, settings):
    x, _ = switched(0, 9000, 9000)
    y, _ = run.on(x, f"separate --causal {flags}")
    np.testing.assert_array_equal(y, rooms.aligned(natgrad.create(settings | {"channels": 4}), x))


def test_talkers_are_apart_from_the_first_second_and_on_both_sides_of_a_move(run):
    images = talkers(0, 24, moves_at=12)
    soundfile.write("in.wav", images.sum(axis=0), RATE, "FLOAT")
    said = run("separate in.wav -o out.wav")
    y, rate = soundfile.read("out.wav")
    assert rate == RATE
    np.testing.assert_allclose(y.sum(axis=1), images.sum(axis=0)[:, 0], atol=1e-4)
    assert onsets(said) == [pytest.approx(12 * RATE, abs=0.2 * RATE)]
    for second in (0, 10.8, 12.2, 23):
        assert rooms.improvement(images, y, second, second + 1, RATE)[0] > 10


def test_a_link_is_equalised_from_its_first_symbols_and_on_both_sides_of_a_change(run):
    x = np.vstack([radio.link(seed, 12_000)[0] for seed in (0, 9)])
    y, said = run.on(x, "separate")
    assert y.shape == x.shape
    assert onsets(said) == [pytest.approx(12_000, abs=16)]
    for start in (16, 11_780, 12_020, 23_780):
        assert np.abs(np.abs(y[start : start + 200]) - 1).max() < 0.2


@pytest.mark.parametrize("flags", ["", "--causal"])
def test_symbols_come_out_on_the_rows_at_which_they_came_in(run, flags):
    sent = radio.symbols(np.random.default_rng(0), "qpsk", (8001, 1))
    y, _ = run.on(np.convolve(sent[:, 0], [1, 0.3j])[:8001, None], f"separate {flags}")
    assert leakage_db(y[-3000:].reshape(-1, 1), sent[-3000:]) < -20


@pytest.mark.parametrize("drift", [0, 50e-6])
def test_two_samples_a_symbol_give_one_row_a_symbol_whatever_the_clock_does(run, drift):
    x = radio.shaped_link(0, 15_000, drift=drift)[0][:-1]
    y, _ = run.on(x, "separate --samples-per-symbol 2")
    assert y.shape == (15_000, 2)
    assert np.abs(y[40:-40]).reshape(-1, 373, 2).std(axis=1).max() < 0.1


NOISE = np.random.default_rng(0).normal(size=(20_000, 3))


@pytest.mark.parametrize(
    ("rows", "flags", "words"),
    [
        (NOISE[:100], "", "too short"),
        (NOISE.reshape(-1, 60), "", "--set components=15"),
        (NOISE[:, :1], "", "nothing to separate in one channel"),
        (NOISE, "", "Gaussian"),
        (NOISE, "--causal", "Gaussian"),
        (NOISE[:, :1] ** 3 * [1, 2], "", "one signal"),
        (NOISE[:, :1] ** 3 * [1, 1], "--kind iva --rate 4000", "one signal"),
        (np.zeros((5000, 2)), "--channels 0,1", "flat"),
        (NOISE[:, :1] + 1j * NOISE[:, 1:2], "", "no source was found"),
        (NOISE + 0j, "--kind ica", "--kind deconvolution"),
        (NOISE, "--kind iva", "--rate"),
        (NOISE, "--set component=2", "component"),
        (NOISE, "--set components", "name=value"),
        (NOISE, "--set channels=2", "cannot change channels"),
    ],
)
def test_what_cannot_be_separated_is_refused_with_the_cause_and_leaves_no_file(run, rows, flags, words):
    np.save("in.npy", rows)
    assert words in run.refusal(f"separate in.npy -o out.npy {flags}")
    assert [path.name for path in Path().iterdir()] == ["in.npy"]
