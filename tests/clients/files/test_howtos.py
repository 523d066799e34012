"""The how-tos' commands run on the files that their examples make, and do what is promised."""

import numpy as np
import soundfile

from tests.clients.files.scenes import leakage_db, numbers, read_table
from tests.test_docs import DOCS, examples


def follow(run, page):
    names = {}
    (example,), (command,) = examples(DOCS / page, "python"), examples(DOCS / page, "sh")
    exec(example, names)
    run(command.removeprefix("natgrad "))
    return names


def test_two_talkers(run):
    names = follow(run, "howto-talkers.md")
    voices = np.column_stack([names["a"][5:], names["b"][:-5]])
    assert leakage_db(soundfile.read("talkers.wav")[0][:16_000], voices[:16_000]) < -20


def test_an_iq_capture(run):
    sent = follow(run, "howto-radio.md")["symbols"]
    y = np.load("symbols.npy")
    assert y.shape == (20_000, 1)
    delayed = np.column_stack([np.roll(sent, lag) for lag in range(-3, 4)])
    assert min(leakage_db(y[5:500], column[5:500, None]) for column in delayed.T) < -20


def test_a_drifting_sensor(run):
    truth = follow(run, "howto-sensor.md")["truth"]
    table = read_table("calibrated.csv")
    assert list(table) == ["time", "reference", "reference_predicted"]
    # The sensor's noise alone gives 0.3, and one calibration for the whole log over 4.
    assert np.std((numbers(table["reference_predicted"]) - truth)[500:]) < 0.6
