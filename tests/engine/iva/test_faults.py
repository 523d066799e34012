"""What goes wrong with microphones and talkers, and what comes out meanwhile."""

import numpy as np
import pytest

from benchmarks.rooms import aligned, improvement, mixed, si_sdr
from natgrad import IVA

RATE = 8000
FAULT, WITHIN = slice(5 * RATE, 8 * RATE), slice(6 * RATE, 7 * RATE)


def run(x):
    iva = IVA(x.shape[1], RATE)
    out = iva.process(x)
    signals = np.vstack([out.signals, iva.flush().signals])[iva.delay :]
    assert np.isfinite(signals).all()
    return signals, [event.code for event in out.events]


def assert_resumes(images, signals):
    before, after = improvement(images, signals, 3, 4.8, RATE), improvement(images, signals, 8.5, 11.5, RATE)
    assert after[0] > 15
    assert after[1] == before[1]


@pytest.mark.parametrize("dead", [0, 1])
@pytest.mark.parametrize("value", [0, np.nan])
def test_while_one_of_two_microphones_is_dead_the_other_passes_through(generated, dead, value):
    images = generated()
    x = mixed(images)
    x[FAULT, dead] = value
    signals, codes = run(x)
    moved = [] if dead else ["reference_changed"]
    assert codes == ["channel_set_aside", *moved, "channel_rejoined", *moved]
    assert max(si_sdr(x[WITHIN, 1 - dead], y) for y in signals[WITHIN].T) > 25
    assert_resumes(images, signals)


@pytest.mark.parametrize("since", [0, 5])
def test_without_microphone_0_talkers_are_given_as_heard_at_the_next(generated, since):
    images, iva = generated(2, 3), IVA(3, RATE)
    x = mixed(images)
    x[since * RATE :, 0] = 0
    assert improvement(images, aligned(iva, x), 8, 12, RATE, microphone=1)[0] > 15
    assert (iva.health()["reference"], iva.health()["set_aside"]) == (1, [0])


@pytest.mark.parametrize("gain", [1, -0.3])
def test_while_a_microphone_copies_the_other_it_passes_through(generated, gain):
    images = generated()
    x = mixed(images)
    x[FAULT, 1] = gain * x[FAULT, 0]
    signals, codes = run(x)
    assert codes == ["channel_duplicated", "channel_distinct"]
    assert max(si_sdr(x[WITHIN, 0], y) for y in signals[WITHIN].T) > 25
    assert_resumes(images, signals)


def test_a_spare_microphone_that_is_a_copy_costs_nothing(generated):
    images = generated()
    x = mixed(images)
    two, three = (improvement(images, run(rows)[0], 6, 12, RATE)[0] for rows in (x, x[:, [0, 0, 1]]))
    assert three > two - 1


@pytest.mark.parametrize("noise", [0, 1e-3])
def test_silence_stays_silent_and_costs_nothing(generated, noise):
    images = generated()
    x, iva = mixed(images), IVA(2, RATE)
    quiet = noise * x.std() * np.random.default_rng(1).normal(size=(20 * RATE, 2))
    iva.process(np.vstack([np.zeros((RATE, 2)), x, quiet[:RATE]]))
    before = iva.unmixing
    assert iva.process(quiet).signals.std() <= 10 * quiet.std()
    np.testing.assert_array_equal(iva.unmixing, before)
    assert improvement(images, aligned(iva, x), 0, 2, RATE)[0] > 15


@pytest.mark.parametrize("start", [0, 5])
def test_a_talker_who_is_alone_comes_out_whole(generated, start):
    images = generated(seconds=24)
    images[1, start * RATE : 18 * RATE] = 0
    signals, alone = run(mixed(images))[0], slice(12 * RATE, 17 * RATE)
    gain, order = improvement(images, signals, 21, 24, RATE)
    assert si_sdr(images[0, alone, 0], signals[alone, order[0]]) > 15
    assert gain > 15


def test_offsets_and_a_spike_cost_nothing(generated):
    images = generated()
    x = mixed(images)
    spoiled = x + np.array([1000, -300]) * x.std()
    spoiled[3 * RATE, 1] = 1e9
    signals = run(spoiled)[0].astype(float)
    signals -= np.median(signals[6 * RATE :], axis=0)
    assert improvement(images, signals, 6, 11, RATE)[0] > improvement(images, run(x)[0], 6, 11, RATE)[0] - 2
