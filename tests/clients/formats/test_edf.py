"""EDF and BDF, against edfio as an independent reader and writer."""

from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from natgrad_cli.formats.reading import open_recording
from natgrad_cli.formats.recording import Annotation, Column
from natgrad_cli.problems import Problem
from tests.clients.formats.samples import copied, eeg, made, values_of

edfio = pytest.importorskip("edfio")
pytest.importorskip("mne")


def by_edfio(path, rates=(100, 100)):
    rng = np.random.default_rng(0)
    signals = [
        edfio.EdfSignal(rng.normal(size=3 * rate), rate, label=label, physical_dimension=unit)
        for rate, label, unit in zip(rates, ("Fz", "ECG"), ("uV", "mV"), strict=True)
    ]
    edfio.Edf(signals, annotations=[edfio.EdfAnnotation(1.5, 0.25, "Augen geöffnet")]).write(path)
    return edfio.read_edf(path, lazy_load_data=False)


def test_values_come_in_the_units_of_the_file(tmp_path):
    peer = by_edfio(tmp_path / "in.edf")
    recording = open_recording(tmp_path / "in.edf")
    assert [column.unit for column in recording.columns] == ["µV", "mV"]
    assert recording.annotations == [(1.5, 0.25, "Augen geöffnet")]
    np.testing.assert_allclose(values_of(recording).T, [signal.data for signal in peer.signals], atol=1e-12)


def test_a_channel_that_was_not_chosen_keeps_every_bit(tmp_path):
    before = by_edfio(tmp_path / "in.edf").signals[1]
    copied(open_recording(tmp_path / "in.edf", "fz"), tmp_path / "out.edf")
    after = edfio.read_edf(tmp_path / "out.edf").signals[1]
    assert (after.physical_range, after.physical_dimension) == (before.physical_range, "mV")
    np.testing.assert_array_equal(after.digital, before.digital)


def test_mixed_rates_are_never_resampled(tmp_path):
    peer = by_edfio(tmp_path / "in.edf", (100, 25))
    with pytest.raises(Problem, match=r"100 Hz: 0 \(Fz\); 25 Hz: 1 \(ECG\)"):
        open_recording(tmp_path / "in.edf")
    slow = open_recording(tmp_path / "in.edf", "ecg")
    assert (slow.rate, slow.signals) == (25, [0])
    assert "Fz" in slow.notes[0]
    np.testing.assert_allclose(values_of(slow)[:, 0], peer.signals[1].data, atol=1e-12)


@pytest.mark.parametrize("chosen", [0, 1])
def test_a_channel_at_another_rate_is_copied_in_its_place(tmp_path, chosen):
    before = by_edfio(tmp_path / "in.edf", (100, 25)).signals
    copied(open_recording(tmp_path / "in.edf", str(chosen)), tmp_path / "out.edf")
    after = edfio.read_edf(tmp_path / "out.edf").signals
    assert [(signal.label, signal.sampling_frequency) for signal in after] == [("Fz", 100), ("ECG", 25)]
    np.testing.assert_array_equal(after[1 - chosen].data, before[1 - chosen].data)
    np.testing.assert_allclose(after[chosen].data, before[chosen].data, atol=1e-4)


def test_pauses_between_records_are_not_spliced(tmp_path):
    by_edfio(path := tmp_path / "in.edf")
    path.write_bytes(path.read_bytes().replace(b"EDF+C", b"EDF+D"))
    assert open_recording(path).rows == 300
    path.write_bytes(path.read_bytes().replace(b"+2\x14\x14", b"+9\x14\x14"))
    with pytest.raises(Problem, match="pauses"):
        open_recording(path)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    rows=st.integers(1, 1500),
    rate=st.sampled_from([0.5, 12.8, 128.0, 250.0, 256.0, 1000.0]),
    scale=st.sampled_from([1e-2, 1, 1e4]),
    bits=st.sampled_from([16, 24]),
)
def test_any_length_comes_back_within_half_a_step_and_its_codes_exactly(
    tmp_path_factory, rows, rate, scale, bits
):
    path = tmp_path_factory.mktemp("edf") / ("out.edf" if bits == 16 else "out.bdf")
    values = eeg(rows) * [scale, 1, 1 if bits == 16 else 101]
    start = datetime(2024, 2, 29, 23, 59, 58, 250_000, UTC)
    copied(made(values, rate=rate, start=start, annotations=[Annotation(0, 0, "début")]), path)
    back = open_recording(path)
    assert (back.rows, back.rate, back.start, back.annotations) == (rows, rate, start, [(0, 0, "début")])
    peer = (edfio.read_edf if bits == 16 else edfio.read_bdf)(path)
    steps = [np.ptp(signal.physical_range) / (2**bits - 1) for signal in peer.signals[:2]]
    for read in values_of(back), np.transpose([signal.data[:rows] for signal in peer.signals]):
        assert np.all(np.abs(read - values) <= 0.51 * np.array([*steps, 0]))


def test_padding_is_declared(tmp_path):
    assert "repeated" in copied(made(eeg(1009), rate=256.0), tmp_path / "out.edf")
    assert edfio.read_edf(tmp_path / "out.edf").annotations[0].text == "BAD_ACQ_SKIP"


def test_missing_values_are_annotated_and_spoil_no_others(tmp_path):
    values = eeg()
    values[:250, 1] = np.nan
    assert "250 rows" in copied(made(values), tmp_path / "out.edf")
    back = open_recording(tmp_path / "out.edf")
    assert back.annotations == [(0, 1, "BAD_missing")]
    assert np.nanmax(np.abs(values_of(back) - values)) < 0.002


def test_an_empty_marker_does_not_make_the_signals_bad(tmp_path):
    values = eeg()
    values[1:, 2] = np.nan
    assert "written as 0" in copied(made(values), tmp_path / "out.edf")
    back = open_recording(tmp_path / "out.edf")
    assert not back.annotations
    np.testing.assert_array_equal(values_of(back)[:, 2], np.nan_to_num(values[:, 2]))


def test_values_too_small_for_the_header_are_not_flattened(tmp_path):
    with pytest.raises(Problem, match="range of 'x'"):
        copied(made(1e-13 * eeg()[:, :1], [Column("x")]), tmp_path / "out.edf")
