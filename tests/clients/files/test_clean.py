import re

import mne
import numpy as np
import pytest
from scipy import signal

import natgrad
from benchmarks.recordings import DATA, biosignal
from tests.clients.files.scenes import (
    BLINK_PATTERN,
    ELECTRODES,
    RATE,
    eeg,
    numbers,
    read_table,
    switched,
    write_table,
)

BRAIN, TRAIN = eeg()
BLINKS = np.outer(TRAIN, BLINK_PATTERN)


def error_db(cleaned, rows, blinks=BLINKS):
    return 10 * np.log10(np.mean((cleaned - BRAIN)[rows] ** 2) / np.mean(blinks**2))


def test_blinks_go_from_the_first_second_on_and_offsets_and_drift_stay(run):
    cleaned, said = run.on(BRAIN + BLINKS, f"clean --rate {RATE}")
    assert error_db(cleaned, slice(5 * RATE)) < -17
    assert error_db(cleaned, slice(-5 * RATE, None)) < -17
    assert re.findall(r"Removed component \d: (.*?),", said) == ["shaped like blinks"]


def test_a_recording_with_no_artefact_comes_out_as_it_went_in(run):
    cleaned, said = run.on(BRAIN, f"clean --rate {RATE}")
    np.testing.assert_array_equal(cleaned, BRAIN)
    assert "Removed nothing" in said


def test_a_heartbeat_is_found_by_its_lead_and_all_other_columns_are_kept(run):
    beats = np.convolve(np.arange(len(BRAIN)) % 107 == 50, np.hanning(9), "same")
    artefact = np.outer(beats, 40 * np.linspace(-1, 1, 8))
    kept = {
        "time": np.arange(len(BRAIN)) / RATE,
        "ECG": 900 * beats + np.random.default_rng(0).normal(size=len(BRAIN)),
        "marker": np.arange(len(BRAIN)) % 1000 == 0,
    }
    kept["marker"] = kept["marker"].astype(int)
    write_table("in.csv", kept | dict(zip(ELECTRODES, (BRAIN + artefact).T, strict=True)))
    said = run("clean in.csv -o out.csv")
    table = read_table("out.csv")
    assert list(table) == [*kept, *ELECTRODES]
    for name, values in kept.items():
        np.testing.assert_array_equal(numbers(table[name]), values)
    cleaned = np.column_stack([numbers(table[name]) for name in ELECTRODES])
    assert error_db(cleaned, slice(None), artefact) < -12
    assert "follows ECG" in said
    assert "Removed nothing" in run("clean in.csv -o out.csv --references none --channels 3-10")


def test_offsets_that_jump_in_a_gap_leave_no_transient(run):
    half = len(BRAIN) // 2
    after_gap = np.arange(len(BRAIN)) >= half
    jumps = np.outer(after_gap, np.linspace(-3000, 5000, 8))
    times = {"time": np.arange(len(BRAIN)) / RATE + 30 * after_gap}
    write_table("in.csv", times | dict(zip(ELECTRODES, (BRAIN + BLINKS + jumps).T, strict=True)))
    run("clean in.csv -o out.npy")
    assert error_db(np.load("out.npy")[:, 1:] - jumps, slice(half, half + 5 * RATE)) < -17


@pytest.mark.parametrize("flags", ["", "--causal"])
def test_a_missing_sample_costs_no_other_sample(run, flags):
    x = BRAIN + BLINKS
    x[[0, 3000, 9000], [2, 0, 7]] = np.nan
    cleaned, _ = run.on(x, f"clean --rate {RATE} {flags}")
    np.testing.assert_array_equal(np.isnan(cleaned), np.isnan(x))


def test_causal_cleaning_is_the_stream(run):
    cleaned, _ = run.on(BRAIN + BLINKS, f"clean --rate {RATE} --causal")
    ica = natgrad.ICA(8, sample_rate=RATE, clean={"blinks": True})
    np.testing.assert_array_equal(cleaned, ica.process(BRAIN + BLINKS).cleaned)


def test_components_are_numbered_as_by_separate(run):
    components, _ = run.on(BRAIN + BLINKS, f"separate --rate {RATE}")
    number = np.abs(np.diff(TRAIN) @ np.diff(components, axis=0)).argmax()
    cleaned, _ = run.on(BRAIN + BLINKS, f"clean --rate {RATE} --components {number}")
    assert error_db(cleaned, slice(None)) < -17


def test_a_numbered_component_is_not_taken_from_another_mixing(run):
    x, _ = switched(0, 40_000, 20_000)
    cleaned, said = run.on(x, "clean --components 1")
    assert np.var((cleaned - x)[:19_900]) > 0.1
    np.testing.assert_array_equal(cleaned[20_100:], x[20_100:])
    assert "Removed nothing from row" in said


def test_blinks_go_on_both_sides_of_a_change_of_cap(run):
    brain, train = eeg(1)
    x = np.vstack([BRAIN + BLINKS, brain + np.outer(train, BLINK_PATTERN[::-1])])
    cleaned, _ = run.on(x, f"clean --rate {RATE}")
    errors = (cleaned - np.vstack([BRAIN, brain])).reshape(-1, 5 * RATE * 8)
    assert 10 * np.log10(np.mean(errors**2, axis=1).max() / np.mean(BLINKS**2)) < -12


@pytest.mark.parametrize(
    ("rows", "flags", "words"),
    [
        (600, "--rate 128", "too short to recognise"),
        (9000, "", "--rate"),
        (9000, "--rate 128 --no-blinks", "nothing is chosen"),
        (9000, "--components x", "numbers from 0"),
        (9000, "--components 8", "between 0 and 7"),
    ],
)
def test_what_cannot_be_cleaned_is_refused_with_the_cause(run, rows, flags, words):
    np.save("in.npy", BRAIN[:rows])
    assert words in run.refusal(f"clean in.npy -o out.npy {flags}")


@pytest.mark.skipif(not DATA.is_dir(), reason="needs ../shared/data")
def test_the_eeglab_recording_loses_its_blinks_and_keeps_the_rest(run):
    path = DATA / "formats" / "eeglab_data.set"
    run(["clean", str(path), "-o", "out_raw.fif"])
    before, after = (mne.io.read_raw(name, verbose="error") for name in (path, "out_raw.fif"))
    assert (after.ch_names, after.info["sfreq"]) == (before.ch_names, 128)
    assert list(after.annotations.description) == list(before.annotations.description)
    np.testing.assert_allclose(after.get_data(["EOG1", "EOG2"]), before.get_data(["EOG1", "EOG2"]), rtol=1e-6)
    front = [raw.get_data("FPz")[0] for raw in (before, after)]
    peaks = signal.find_peaks(front[0], 200e-6, distance=128)[0]
    assert front[1][peaks].mean() < 0.3 * front[0][peaks].mean()
    alpha = [
        signal.welch(raw.get_data(["O1", "Oz", "O2"]), 128)[1][:, 16:25].sum() for raw in (before, after)
    ]
    assert alpha[1] == pytest.approx(alpha[0], rel=0.03)


@pytest.mark.skipif(not DATA.is_dir(), reason="needs ../shared/data")
def test_blinks_go_from_a_few_channels_that_also_hold_larger_artefacts(run):
    x, rate, _ = biosignal("openbci8")
    cleaned, _ = run.on(x, f"clean --rate {rate}")
    band = signal.butter(4, [1, 15], "bandpass", fs=rate, output="sos")  # The mains is larger still.
    before, after = (signal.sosfiltfilt(band, rows[:, :2], axis=0) for rows in (x, cleaned))
    flutter = slice(round(15.5 * rate), round(16.5 * rate))
    assert after[flutter].std() < 0.5 * before[flutter].std()
