from datetime import UTC, datetime

import numpy as np
import pytest

from natgrad_cli.formats.columns import numbered
from natgrad_cli.formats.reading import open_recording
from natgrad_cli.formats.recording import Annotation, Block, Column
from natgrad_cli.formats.writing import open_output
from natgrad_cli.problems import Problem
from tests.clients.formats.samples import EEG, copied, eeg, gaps_of, made, values_of

mne, soundfile, sigmf = map(pytest.importorskip, ("mne", "soundfile", "sigmf"))
SUFFIXES = ["npy", "csv", "wav", "flac", "edf", "bdf", "fif", "sigmf-meta"]
START = datetime(2020, 1, 2, 3, 4, 5, tzinfo=UTC)


@pytest.mark.parametrize("suffix", ["npy", "csv", "tsv"])
def test_every_bit_comes_back_and_so_does_a_row_of_missing_values(tmp_path, suffix):
    values = eeg()
    values[[0, 500]] = np.nan
    assert "rate" in copied(made(values), tmp_path / f"out.{suffix}")
    np.testing.assert_array_equal(values_of(open_recording(tmp_path / f"out.{suffix}")), values)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("ending", [KeyboardInterrupt, Problem])
def test_an_interrupted_or_short_output_leaves_the_older_file_alone(tmp_path, suffix, ending):
    (path := tmp_path / f"out.{suffix}").write_text("older")
    with pytest.raises(ending), open_output(path, made(eeg()), EEG, 250, 1000) as output:
        output.write(Block(eeg()[:500]))
        if ending is KeyboardInterrupt:
            raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "older")


@pytest.mark.parametrize("rows", [1, 3])
def test_text_has_the_shortest_exact_digits(tmp_path, rows):
    values = np.tile([2, -0.0, 0.1, 10.05, 5e-324, np.nan, -np.inf, 30], (rows, 1))
    copied(made(values, numbered(8)), tmp_path / "out.tsv")
    lines = (tmp_path / "out.tsv").read_bytes().split(b"\r\n")
    assert lines[1:] == [b"2\t-0\t0.1\t10.05\t5e-324\tnan\t-inf\t30"] * rows + [b""]


def test_iq_is_two_columns_of_text(tmp_path):
    copied(made(np.array([[1 + 2j, 3.5 - 4j]]), numbered(2)), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines() == ["ch0 I,ch0 Q,ch1 I,ch1 Q", "1,2,3.5,-4"]


def test_a_packed_fif_is_read_in_any_order(tmp_path):
    mne.io.RawArray(eeg().T, mne.create_info(3, 250)).save(tmp_path / "in_raw.fif.gz", fmt="double")
    recording = open_recording(tmp_path / "in_raw.fif.gz")
    for start, stop in (900, 1000), (3, 40):
        np.testing.assert_array_equal(recording.read(start, stop), eeg()[start:stop])


@pytest.mark.parametrize(("codepage", "encoding"), [("UTF-8", "utf-8"), ("ANSI", "cp1252")])
def test_brainvision_comes_in_the_units_of_its_header(tmp_path, codepage, encoding):
    header = f"""Brain Vision Data Exchange Header File Version 1.0
        [Common Infos]
        Codepage={codepage}
        DataFile=in.eeg
        MarkerFile=in.vmrk
        DataFormat=BINARY
        DataOrientation=MULTIPLEXED
        NumberOfChannels=4
        SamplingInterval=4000
        [Binary Infos]
        BinaryFormat=INT_16
        [Channel Infos]
        Ch1=Fz,,0.5
        Ch2=ECG,,2,mV
        Ch3=Skin,,0.25,µS
        Ch4=Room,,1,°C
    """
    (tmp_path / "in.vhdr").write_text(header.replace("\n        ", "\n"), encoding)
    (tmp_path / "in.vmrk").write_text("Brain Vision Data Exchange Marker File, Version 1.0\n[Marker Infos]\n")
    (digits := np.arange(40, dtype="<i2").reshape(10, 4)).tofile(tmp_path / "in.eeg")
    recording = open_recording(tmp_path / "in.vhdr")
    assert [column.unit for column in recording.columns] == ["µV", "mV", "µS", "°C"]
    np.testing.assert_allclose(values_of(recording), digits * [0.5, 2, 0.25, 1])


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_the_input_is_not_replaced_through_a_link(tmp_path, link):
    np.save(tmp_path / "in.npy", eeg())
    getattr(tmp_path / "out.npy", link)(tmp_path / "in.npy")
    with pytest.raises(Problem, match="part of the input"):
        copied(open_recording(tmp_path / "in.npy"), tmp_path / "out.npy")


@pytest.mark.parametrize(
    ("name", "source", "cause"),
    [
        ("out.xlsx", made(eeg()), "suffix"),
        ("absent/out.npy", made(eeg()), "no folder"),
        ("out.edf", made(eeg() * 1j), "complex"),
        ("out.fif", made(eeg(), rate=None), "--rate"),
        ("out.wav", made(eeg(), rate=12.8), "whole number"),
        ("out.flac", made(np.ones((9, 9)), numbered(9)), "8 channels"),
        ("out.edf", made(eeg() * 3), "'Status' exactly"),
    ],
)
def test_what_cannot_be_written_is_refused_on_entering(tmp_path, name, source, cause):
    output = open_output(tmp_path / name, source, source.columns, source.rate, source.rows, source.is_complex)
    with pytest.raises(Problem, match=cause):
        output.__enter__()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", ["wav", "flac"])
@pytest.mark.parametrize(("peak", "written"), [(0.5, 0.5), (40, 0.89), (1e-5, 0.89)])
def test_sound_neither_clips_nor_fades_and_a_gain_is_declared(tmp_path, suffix, peak, written):
    shape = np.linspace([-1, 0.5], [1, 0], 800)
    notes = copied(made(peak * shape, numbered(2), 8000.0), tmp_path / f"out.{suffix}")
    assert ("multiplied" in notes) == (peak != written)
    back = open_recording(tmp_path / f"out.{suffix}")
    assert back.rate == 8000
    np.testing.assert_allclose(values_of(back), written * shape, atol=2e-7)


def test_fif_keeps_positions_times_annotations_and_codes(tmp_path):
    info = mne.create_info(["Fz", "Cz", "STI 014"], 250, ["eeg", "eeg", "stim"])
    raw = mne.io.RawArray((eeg() * [1e-6, 1e-6, 1001]).T, info, first_samp=500)
    raw.set_montage("biosemi32").set_meas_date(START)
    raw.set_annotations(mne.Annotations([1, 2], [0.5, 0], ["blink", "EDGE boundary"], ch_names=[["Fz"], []]))
    raw.save(tmp_path / "in_raw.fif", fmt="double")
    source = open_recording(tmp_path / "in_raw.fif")
    assert (source.signals, source.annotations[0], gaps_of(source)) == ([0, 1], (1, 0.5, "blink"), [500])
    np.testing.assert_allclose(values_of(source)[:, :2], eeg()[:, :2])
    copied(source, tmp_path / "out_raw.fif")
    back = mne.io.read_raw(tmp_path / "out_raw.fif")
    assert (back.first_samp, back.info["meas_date"], back.annotations) == (500, START, raw.annotations)
    np.testing.assert_allclose(back.info["chs"][0]["loc"][:3], raw.info["chs"][0]["loc"][:3], atol=1e-7)
    np.testing.assert_allclose(back.get_data()[:2], raw.get_data()[:2], rtol=1e-7)
    np.testing.assert_array_equal(back.get_data()[2], raw.get_data()[2])


@pytest.mark.parametrize("suffix", ["edf", "fif"])
def test_a_gap_is_kept(tmp_path, suffix):
    with open_output(tmp_path / f"out.{suffix}", made(eeg()), EEG, 250, 1000) as output:
        output.write(Block(eeg()[:333]))
        output.write(Block(eeg()[333:], gap=True))
    assert gaps_of(open_recording(tmp_path / f"out.{suffix}")) == [333]


@pytest.mark.parametrize("suffix", ["edf", "fif"])
def test_a_name_outside_ascii_is_changed_openly(tmp_path, suffix):
    assert "Sud" in copied(made(eeg()[:, :1], [Column("Süd")]), tmp_path / f"out.{suffix}")
    assert open_recording(tmp_path / f"out.{suffix}").columns[0].name == "Sud"


def test_iq_comes_back_from_valid_sigmf(tmp_path):
    values = (eeg()[:, :1] + 1j * eeg()[:, 2:]).astype(np.complex64)
    marks = [Annotation(0.25, 0.125, "burst")]
    copied(made(values, numbered(1), 1000.0, start=START, annotations=marks), tmp_path / "a.sigmf-meta")
    copied(open_recording(tmp_path / "a.sigmf-data"), tmp_path / "b.sigmf-meta")
    sigmf.fromfile(tmp_path / "b.sigmf-meta").validate()
    back = open_recording(tmp_path / "b.sigmf-meta")
    assert (back.is_complex, back.rate, back.start, back.annotations) == (True, 1000, START, marks)
    np.testing.assert_array_equal(values_of(back), values)
    with pytest.raises(Problem, match="part of the input"):
        copied(back, tmp_path / "b.sigmf-data")


@pytest.mark.parametrize("suffix", [suffix for suffix in SUFFIXES if suffix != "csv"])
@pytest.mark.parametrize(
    "damage", [lambda whole: whole[: len(whole) // 2], lambda _: b"\xff\xd8 a photo" * 99]
)
def test_a_cut_or_wrong_file_is_a_problem(tmp_path, suffix, damage):
    copied(made(eeg()), tmp_path / f"in.{suffix}")
    path = tmp_path / f"in.{suffix.replace('meta', 'data')}"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(Problem, match=path.name):
        values_of(open_recording(path))


def test_an_array_of_objects_is_not_unpickled(tmp_path):
    np.save(tmp_path / "in.npy", np.array([{}, {}]))
    with pytest.raises(Problem, match="objects"):
        open_recording(tmp_path / "in.npy")


def test_an_array_of_channels_by_samples_is_turned(tmp_path):
    np.save(tmp_path / "in.npy", eeg().T)
    np.testing.assert_array_equal(values_of(open_recording(tmp_path / "in.npy")), eeg())
