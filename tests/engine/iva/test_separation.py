"""How well talkers come out, at rest and when one moves."""

import numpy as np
import pytest
from scipy.signal import resample_poly

from benchmarks.rooms import aligned, improvement, mixed
from natgrad import IVA


@pytest.mark.parametrize(("talkers", "microphones"), [(2, 2), (3, 3), (2, 4)])
def test_generated_voices_come_apart_and_stay_on_their_channels(generated, talkers, microphones):
    images = generated(talkers, microphones)
    signals = aligned(IVA(microphones, 8000), mixed(images))
    gains, orders = zip(*(improvement(images, signals, t, t + 3, 8000) for t in (3, 6, 9)), strict=True)
    assert min(gains) > 12
    assert len(set(orders)) == 1


def test_with_fewer_talkers_than_microphones_only_they_are_given(generated):
    for seed in range(3):
        images, iva = generated(2, 4, seed=seed), IVA(4, 8000, talkers=2)
        signals = aligned(iva, mixed(images))
        assert (signals.shape[1], iva.unmixing.shape) == (2, (769, 2, 4))
        assert improvement(images, signals, 6, 12, 8000)[0] > 12


def test_real_speech_in_a_real_room_converges_without_a_false_alarm(measured):
    gains = []
    for seed in range(5):
        images, iva = measured(seed), IVA(2, 16_000)
        statuses, events, signals = [iva.status], [], []
        for chunk in np.split(mixed(images), 30):
            out = iva.process(chunk)
            statuses, events, signals = [*statuses, iva.status], events + out.events, [*signals, out.signals]
        assert (statuses[:2], statuses[-1], events) == (["warming_up", "converging"], "converged", [])
        gains.append(improvement(images, np.vstack([*signals, iva.flush().signals])[2048:], 20, 30)[0])
    assert min(gains) > 7


def test_a_talker_who_moves_is_found_again_on_the_same_channel(measured):
    losses = []
    for seed in range(5):
        images, iva = measured(seed, seconds=22, moves_at=15), IVA(2, 16_000)
        early, late = np.split(mixed(images), [19 * 16_000])
        out = iva.process(early)
        (event,) = out.events
        assert (event.code, iva.status) == ("change_detected", "tracking")
        assert 15 < event.row / 16_000 < 18
        assert out.eta[event.row] > 4 * out.eta[event.row - 1]
        signals = np.vstack([out.signals, iva.process(late).signals, iva.flush().signals])[2048:]
        before, after = improvement(images, signals, 10, 15), improvement(images, signals, 19, 21)
        assert before[1] == after[1]
        losses.append(before[0] - after[0])
    assert np.median(losses) < 3


def test_int16_at_48_khz_separates_as_well(measured):
    images = measured(0, seconds=12)
    x = mixed(images)
    usual = improvement(images, aligned(IVA(2, 16_000), x), 6, 12)[0]
    counts = np.round(resample_poly(x, 3, 1) * 20_000 / np.abs(x).max()).astype(np.int16)
    signals = resample_poly(aligned(IVA(2, 48_000), counts), 1, 3)
    assert improvement(images, signals, 6, 12)[0] > usual - 1
