"""The docs' file commands run as they are written, and do what is promised."""

from pathlib import Path

import edfio
import httpx
import numpy as np
import pytest
import soundfile

from benchmarks.launch import launched
from natgrad_cli.demo import room
from tests.clients.files import scenes
from tests.clients.files.scenes import leakage_db, numbers, read_table
from tests.test_docs import DOCS, commands, example, examples


def value_of(flag, arguments):
    return arguments[arguments.index(flag) + 1]


def clean(run, arguments):
    brain, train = scenes.eeg(seconds=60)
    blinks = np.outer(train, scenes.BLINK_PATTERN)
    scenes.write_edf(arguments[1], brain + blinks)
    run(arguments)
    cleaned = np.column_stack([signal.data for signal in edfio.read_edf(value_of("-o", arguments)).signals])
    assert np.mean((cleaned - brain) ** 2) < np.mean(blinks**2) / 30
    assert "Removed component" in Path(value_of("--report", arguments)).read_text("utf-8")


def separate(run, arguments):
    images = scenes.talkers(0, 10)
    soundfile.write(arguments[1], images.sum(axis=0), room.RATE)
    run(arguments)
    assert leakage_db(soundfile.read(value_of("-o", arguments))[0], images[:, :, 0].T) < -15


def predict(run, arguments):
    log, target = scenes.sensor_log(), value_of("--target", arguments)
    log[target] = log.pop("reading")
    scenes.write_table(arguments[1], log)
    run(arguments)
    predicted = numbers(read_table(value_of("-o", arguments))[f"{target}_predicted"])
    # The noise alone gives 0.1.
    assert np.std((predicted - log[target])[500:]) < 0.13


def serve(_, arguments):
    with launched("natgrad_cli", *arguments) as server:
        assert "<title>natgrad</title>" in httpx.get(server.url, trust_env=False).text


@pytest.mark.parametrize("page", ["README.md", "files.md"])
def test_the_commands_of_an_overview(run, page):
    checks = {check.__name__: check for check in (clean, separate, predict, serve)}
    for program, *arguments in commands(example(page, "natgrad clean")):
        assert program == "natgrad"
        checks[arguments[0]](run, arguments)


def follow(run, page):
    names = {}
    (making,), (command,) = examples(DOCS / page, "python"), examples(DOCS / page, "sh")
    exec(making, names)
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
