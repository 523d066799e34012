"""What befalls a link in the field does no lasting harm."""

import numpy as np
import pytest

from benchmarks import radio
from benchmarks.radio import cascade, isi, link
from natgrad import Deconvolution

ROWS, FAULT = 40_000, 15_000


def spike(x, at):
    x[at : at + 10] = 1e5


def small_spikes(x, at):
    x[at::700] *= 12


def silence(x, at):
    x[at : at + 10_000] = 0


def lost_rows(x, at):
    x[at:][np.random.default_rng(0).random(len(x) - at) < 0.02] = np.nan


def louder(x, at):
    x[at:] *= 1000


def fainter(x, at):
    x[at:] *= 0.6


def offset(x, at):
    x[at:] += [1000, -300]


def small_offset(x, at):
    x[at:] += 0.1


def dead_channel(x, at):
    x[at : at + 10_000, 1] = 0


def missing_channel(x, at):
    x[at : at + 10_000, 0] = np.nan


def only_noise(x, at):
    x[at : at + 8000] = radio.gaussian(np.random.default_rng(0), (8000, 2), True) / 30


FAULTS = [spike, small_spikes, silence, lost_rows, louder, fainter, offset, small_offset]
FAULTS += [dead_channel, missing_channel, only_noise]


def peaks(equaliser, channel):
    """Each output's delay and source."""
    return abs(cascade(equaliser.filters, channel)).transpose(1, 0, 2).reshape(2, -1).argmax(axis=1).tolist()


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("at", [0, 900, FAULT])
def test_a_fault_passes_and_each_output_keeps_its_source_and_delay(fault, at):
    x, channel, _ = link(300, ROWS)
    fault(x, at)
    equaliser = Deconvolution(2, iq=True)
    equaliser.process(x[:FAULT])
    before, y = peaks(equaliser, channel), equaliser.process(x[FAULT:]).signals
    assert np.isfinite(y).all()
    assert isi(equaliser.filters, channel) < -35
    assert np.median(abs(abs(y[-2000:]) - 1)) < 0.05
    assert at < FAULT or peaks(equaliser, channel) == before


@pytest.mark.parametrize("gains", [1e-4, 32768, [1e-6, 1e3]])
def test_units_do_not_change_the_result(gains):
    x, channel, _ = link(301, 10_000)
    usual, scaled = Deconvolution(2, iq=True), Deconvolution(2, iq=True)
    usual.process(x)
    scaled.process(x * gains)
    assert isi(scaled.filters * gains, channel) == pytest.approx(isi(usual.filters, channel), abs=0.1)


def test_a_dead_channel_is_reported_as_it_goes_and_comes_back():
    x = link(302, 30_000)[0]
    dead_channel(x, 5000)
    events = Deconvolution(2, iq=True).process(x).events
    changes = [(event.code, event.row) for event in events if event.data == {"channel": 1}]
    assert changes == [("channel_set_aside", 5129), ("channel_rejoined", 15_256)]


@pytest.mark.parametrize(("kind", "limit"), [("qpsk", -35), ("16qam", -22), ("laplace", -18)])
def test_a_new_channel_is_acquired_again(kind, limit):
    before, (x, channel, _) = link(303, 50_000, 2, kind)[0], link(304, 20_000, 2, kind)
    equaliser = Deconvolution(2, iq=np.iscomplexobj(x))
    equaliser.process(before)
    events = equaliser.process(x).events
    assert (events[0].code, events[-1].code) == ("source_lost", "acquired")
    assert isi(equaliser.filters, channel) < limit


def test_a_small_change_is_followed_long_after_convergence():
    x, channel, _ = link(305, 320_000)
    turn = np.array([[np.cos(0.1), np.sin(0.1)], [-np.sin(0.1), np.cos(0.1)]])
    equaliser = Deconvolution(2, iq=True)
    equaliser.process(x[:300_000])
    assert not equaliser.process(x[300_000:] @ turn.T).events
    assert isi(equaliser.filters, turn @ channel) < -35


@pytest.mark.parametrize("iq", [False, True])
def test_noise_alone_is_never_taken_for_a_source(iq):
    equaliser = Deconvolution(2, iq=iq)
    out = equaliser.process(radio.gaussian(np.random.default_rng(306), (40_000, 2), iq))
    assert (out.events, equaliser.status) == ([], "converging")


def test_a_gap_empties_the_filters():
    x = link(307, 6000)[0]
    equaliser = Deconvolution(2, iq=True)
    equaliser.process(x[:4992])
    expected = radio.through(equaliser.filters, x[5500:5540])
    np.testing.assert_allclose(equaliser.process(x[5500:5540], gap=True).signals, expected, atol=1e-5)


def test_short_bursts_between_zeros_add_up():
    x, channel, _ = link(308, 40_000)
    x[np.arange(len(x)) % 2000 >= 600] = 0
    equaliser = Deconvolution(2, iq=True)
    assert [event.code for event in equaliser.process(x).events] == ["acquired"]
    assert isi(equaliser.filters, channel) < -30
