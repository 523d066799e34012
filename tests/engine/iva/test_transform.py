"""The streaming transform, the exported filters and the settings."""

import doctest

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.rooms import aligned, mixed
from natgrad import IVA, ConfigError
from natgrad.iva import learner
from natgrad.iva.framing import windows


def test_the_example_in_the_docstring_holds():
    assert doctest.testmod(learner) == (0, 4)


@settings(max_examples=15)
@given(channels=st.integers(1, 5), hop=st.integers(16, 90), rows=st.integers(1, 4000), offset=st.floats(0, 9))
def test_the_outputs_sum_to_microphone_0_after_exactly_the_delay(channels, hop, rows, offset):
    x = np.random.default_rng(rows).laplace(size=(rows, channels)) + offset
    signals = aligned(IVA(channels, 16_000, frame=4 * hop), x)
    assert signals.dtype == np.float32
    np.testing.assert_allclose(signals.sum(axis=1), x[:, 0], atol=1e-4 * np.abs(x).max())


def test_the_exported_filters_reproduce_the_output(generated):
    x, iva = mixed(generated(seconds=4)), IVA(2, 8000)
    iva.process(x)
    iva.update(frozen=True)
    (analysis, synthesis), frame, expected = windows(iva.delay), iva.delay, np.zeros_like(x)
    for start in range(frame // 2, len(x) - frame, frame // 4):
        spectra = np.fft.rfft(x[start - frame // 2 : start + frame].T * analysis)
        outputs = np.fft.irfft(np.einsum("fkj,jf->kf", iva.unmixing, spectra))
        expected[start : start + frame] += (outputs[:, -frame:] * synthesis).T
    error = (aligned(iva, x) - expected)[2 * frame : -2 * frame]
    assert error.std() < 0.03 * expected.std()


def test_a_gap_loses_no_row_and_teaches_nothing(generated):
    x, iva = mixed(generated(seconds=4)), IVA(2, 8000)
    iva.process(x[:10_240])
    memory = iva.health()["memory_seconds"]
    signals = iva.process(x[20_000:21_024], gap=True).signals
    np.testing.assert_allclose(signals.sum(axis=1), x[9216:10_240, 0], atol=1e-4 * np.abs(x).max())
    assert iva.health()["memory_seconds"] == memory


@given(channels=st.integers(1, 8), rate=st.floats(1000, 384_000))
def test_the_default_delay_is_at_most_128_ms(channels, rate):
    assert IVA.config_type.parse({"channels": channels, "sample_rate": rate}).frame_rows <= 0.128 * rate


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"sample_rate": None}, "sample_rate is required"),
        ({"talkers": 3}, "3 talkers cannot be separated with 2 microphones"),
        ({"frame": 1023}, "multiple of 4"),
        ({"channels": 9}, "less than or equal to 8"),
        ({"channels": 8, "frame": 8192}, "channels × frame must be at most"),
        ({"eta": {"rule": "amari", "alpha": 3, "beta": 1}}, "supervised"),
    ],
)
def test_bad_settings_are_refused_with_the_cause(changes, cause):
    with pytest.raises(ConfigError, match=cause):
        IVA(**{"channels": 2, "sample_rate": 16_000, **changes})


def test_each_rule_sets_eta_and_the_memory(generated):
    x = mixed(generated(seconds=8))
    steady = IVA(2, 8000, eta={"rule": "constant", "value": 1 / 16_000})
    assert steady.process(x).eta[-1] == np.float32(1 / 16_000)
    assert (steady.health()["memory_seconds"], steady.status) == (2, "tracking")
    falling = IVA(2, 8000, eta={"rule": "inverse_time"})
    falling.process(x)
    assert falling.eta == pytest.approx(1 / (8000 * falling.health()["memory_seconds"]), rel=0.01)
    assert 1 <= falling.eta * len(x) < 1.3  # Pauses do not count.
