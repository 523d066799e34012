"""Known channels under default settings."""

import numpy as np
import pytest

from benchmarks import radio
from benchmarks.radio import isi, link, through
from natgrad import ConfigError, Deconvolution


def test_qpsk_is_acquired_within_2500_rows_and_then_refined():
    x, channel, _ = link(200, 100_000)
    equaliser = Deconvolution(2, iq=True)
    assert (equaliser.status, equaliser.eta) == ("warming_up", 0)
    equaliser.process(x[:1000])
    assert equaliser.status == "converging"
    (event,) = equaliser.process(x[1000:2500]).events
    assert (event.code, event.data) == ("acquired", {"outputs": [0, 1]})
    assert isi(equaliser.filters, channel) < -15
    out = equaliser.process(x[2500:])
    assert isi(equaliser.filters, channel) < -35
    assert (equaliser.status, out.events) == ("converged", [])
    assert equaliser.eta * len(x) == pytest.approx(1, abs=0.5)
    assert np.mean(abs(out.signals[-5000:]) ** 2) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(
    ("size", "kind", "shape", "limit"),
    [
        (2, "16qam", "flat", -30),
        (2, "laplace", "peaked", -25),
        (4, "qpsk", "flat", -25),
        (2, "bpsk", "linear", -25),
        (2, "pam2", "flat", -25),
        (1, "qpsk", "flat", -35),
    ],
)
@pytest.mark.parametrize("seed", [201, 202])
def test_the_score_is_chosen_from_the_data(size, kind, shape, limit, seed):
    x, channel, _ = link(seed, 100_000, size, kind)
    equaliser = Deconvolution(size, iq=np.iscomplexobj(x))
    assert {event.code for event in equaliser.process(x).events} == {"acquired"}
    assert isi(equaliser.filters, channel) < limit
    assert equaliser.health()["scores"] == [shape] * size


def test_a_long_filter_keeps_the_sources_that_it_has_overfitted():
    x, channel, _ = link(205, 65_000, 8, "laplace")
    equaliser = Deconvolution(8)
    assert {event.code for event in equaliser.process(x).events} == {"acquired"}
    assert isi(equaliser.filters, channel) < -20


@pytest.mark.parametrize("kind", ["16qam", "laplace"])
def test_the_reported_isi_is_within_2_db_of_the_truth(kind):
    x, channel, _ = link(203, 30_000, 2, kind)
    equaliser = Deconvolution(2, iq=np.iscomplexobj(x))
    equaliser.process(x)
    assert equaliser.health()["excess_isi_db"] == pytest.approx(isi(equaliser.filters, channel), abs=2)


def test_bpsk_sources_stay_apart_under_a_carrier_offset():
    x, channel, _ = link(204, 50_000, 2, "bpsk")
    equaliser = Deconvolution(2, iq=True)
    equaliser.process(x * np.exp(0.02j * np.pi * np.arange(len(x)))[:, None])
    assert isi(equaliser.filters, channel * np.exp(0.02j * np.pi * np.arange(3))[:, None, None]) < -30


def test_a_hard_channel_comes_within_3_db_of_the_mmse_equaliser():
    gaps = []
    for seed in range(205, 210):
        x, channel, _ = link(seed, 30_000, channel=radio.gaussian_channel)
        equaliser = Deconvolution(2, taps=16, iq=True)
        equaliser.process(x)
        gaps.append(isi(equaliser.filters, channel) - isi(radio.mmse_filters(channel, 16), channel))
    assert np.median(gaps) < 3


def test_two_samples_a_symbol_follow_timing_clock_and_carrier_offsets():
    x, sent = radio.shaped_link(210, 30_000)
    equaliser = Deconvolution(2, iq=True, samples_per_symbol=2)
    assert radio.evm(equaliser.process(x).signals, sent) < -25
    assert equaliser.health()["clock_ppm"] == pytest.approx([50, 50], abs=5)


def test_a_turning_channel_is_tracked_as_well_as_by_the_best_constant_rate():
    x, channel, _ = link(217, 60_000)
    turns = np.exp(np.outer(np.arange(len(x)), [2e-5j, -2e-5j]))
    equaliser = Deconvolution(2, iq=True)
    assert [event.code for event in equaliser.process(x * turns).events] == ["acquired"]
    assert equaliser.status == "tracking"
    rivals = [Deconvolution(2, iq=True, eta={"rule": "constant", "value": 2.0**-k}) for k in (8, 9, 10, 11)]
    for rival in rivals:
        rival.process(x * turns)
    best = min(isi(rival.filters * turns[-1], channel) for rival in rivals)
    assert isi(equaliser.filters * turns[-1], channel) < best + 2 < -20


def test_a_filter_that_drifts_to_its_end_slips_and_says_so():
    x, sent = radio.shaped_link(211, 60_000, size=1, drift=3e-4)
    out = Deconvolution(1, iq=True, samples_per_symbol=2).process(x)
    acquired, *slips = out.events
    assert (acquired.code, {event.code for event in slips}) == ("acquired", {"symbol_slip"})
    assert radio.evm(out.signals[: slips[-1].row // 2], sent, last=2000) < -18


def test_one_channel_adds_no_phase_drift():
    x, _, sent = link(212, 200_000, size=1, snr_db=20)
    y = Deconvolution(1, iq=True).process(x).signals[5000:, 0]
    angles = np.unwrap(np.angle((y**4).reshape(39, -1).mean(axis=1) / np.mean(sent**4))) / 4
    assert np.ptp(angles) < np.radians(0.5)


@pytest.mark.parametrize(("kind", "stride", "taps"), [("pam2", 1, None), ("qpsk", 1, 9), ("qpsk", 2, 15)])
def test_frozen_filters_reproduce_the_output_and_the_flush(kind, stride, taps):
    x = 300 * (link(213, 9000, 2, kind)[0] if stride == 1 else radio.shaped_link(213, 4500)[0])
    equaliser = Deconvolution(2, taps=taps, iq=kind == "qpsk", samples_per_symbol=stride)
    equaliser.process(x[:8000])
    equaliser.update(frozen=True)
    y = np.concatenate([equaliser.process(x[8000:]).signals, equaliser.flush().signals])
    expected = through(equaliser.filters, np.concatenate([x, np.zeros((equaliser.delay, 2))]))
    np.testing.assert_allclose(y, expected[8000::stride], atol=1e-4)
    assert y.dtype == (np.complex64 if kind == "qpsk" else np.float32)


def test_a_clean_link_comes_out_after_the_delay():
    random = np.random.default_rng(214)
    sent, equaliser = radio.symbols(random, "pam2", (6000, 1)), Deconvolution(1)
    y = equaliser.process(radio.noisy(random, sent)).signals
    np.testing.assert_array_equal(np.sign(y[3000:]), sent[3000 - equaliser.delay : -equaliser.delay])


@pytest.mark.parametrize("sources", [1, None])
def test_one_source_on_two_antennas_is_found_once(sources):
    random = np.random.default_rng(215)
    channel = radio.standard_channel(random, 2, True)[:, :, :1]
    equaliser = Deconvolution(2, sources=sources, iq=True)
    equaliser.process(radio.noisy(random, through(channel, radio.symbols(random, "qpsk", (30_000, 1)))))
    (output,) = equaliser.health()["acquired"]
    assert isi(equaliser.filters[:, [output]], channel) < -35


@pytest.mark.parametrize(
    ("eta", "last"), [({"rule": "constant", "value": 1e-3}, 1e-3), ({"rule": "inverse_time"}, 1 / 20_000)]
)
def test_the_other_rules_set_the_rate(eta, last):
    x, channel, _ = link(216, 20_000)
    equaliser = Deconvolution(2, iq=True, eta=eta)
    assert equaliser.process(x).eta[-1] == pytest.approx(last, rel=0.01)
    assert isi(equaliser.filters, channel) < -30


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"channels": 9}, "channels"),
        ({"channels": 2, "taps": 1}, "taps"),
        ({"channels": 4, "taps": 129}, "at most 512, got 516"),
        ({"channels": 2, "sources": 3}, "3 sources cannot come from 2"),
        ({"channels": 2, "samples_per_symbol": 3}, "samples_per_symbol"),
    ],
)
def test_settings_beyond_the_limits_are_refused(settings, cause):
    with pytest.raises(ConfigError, match=cause):
        Deconvolution(**settings)
