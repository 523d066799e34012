"""Files as people have them, against what their sources say they hold."""

import shutil

import numpy as np
import pytest

from benchmarks.recordings import DATA
from natgrad_cli.formats.reading import open_recording
from natgrad_cli.problems import Problem
from tests.clients.formats.samples import copied, values_of

pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="needs the recordings in ../shared/data")
pytest.importorskip("mne")
FORMATS = DATA / "formats"


@pytest.mark.parametrize(
    ("name", "signals", "rate", "rows"),
    [
        ("formats/openbci_2016.txt", range(1, 9), 250, 6319),
        ("formats/foetal_ecg.dat", range(1, 9), 250, 2497),
        ("formats/plain.edf", range(16), 256, 60 * 256),
        ("formats/biosemi_nrecords_minus1.bdf", range(16), 256, 60 * 256),
        ("formats/edfplus_139ch.edf", range(138), 512, 6 * 512),
        ("formats/test.vhdr", range(32), 1000, 7900),
        ("formats/eeglab_test.xdf", range(8), 1000, 9520),
        ("formats/minimal.xdf", range(3), 10, 9),
        ("regression/gas_turbine.csv", range(11), None, 36_733),
        ("regression/silverbox.csv", range(2), None, 131_072),
    ],
)
def test_a_file_has_its_known_signals_rate_and_length(name, signals, rate, rows):
    recording = open_recording(DATA / name)
    assert (recording.signals, recording.rate, recording.rows) == (list(signals), rate, rows)
    assert values_of(recording, 4096).shape == (rows, len(recording.columns))


@pytest.mark.parametrize(("name", "twin"), [("eeglab_data.set", "eeglab32"), ("openbci_v6.txt", "openbci8")])
def test_a_file_has_the_microvolts_of_its_twin(name, twin):
    recording = open_recording(FORMATS / name)
    with np.load(DATA / "biosignals" / f"{twin}.npz") as known:
        assert recording.rate == known["rate"]
        np.testing.assert_allclose(values_of(recording)[:, recording.signals], known["x"], rtol=1e-6)


def test_biosemi_status_keeps_all_its_bits(tmp_path):
    path = FORMATS / "biosemi_nrecords_minus1.bdf"
    copied(open_recording(path), tmp_path / "out.bdf")
    stored = np.frombuffer(path.read_bytes()[18 * 256 :], np.uint8).reshape(60, 17, 256, 3)[:, 16]
    status = values_of(open_recording(tmp_path / "out.bdf"))[:, 16]
    np.testing.assert_array_equal(status, (stored @ [1, 1 << 8, 1 << 16]).ravel())


def test_xdf_markers_fall_on_their_rows():
    assert open_recording(FORMATS / "minimal.xdf").annotations[1] == (pytest.approx(0.2), 0, "Hello")


def test_brainvision_markers_past_the_end_are_reported(tmp_path):
    for file in FORMATS.glob("test.*"):
        (tmp_path / file.name).write_bytes(file.read_bytes()[:320_000])
    assert "cut short" in open_recording(tmp_path / "test.vhdr").notes[0]
    assert not open_recording(FORMATS / "test.vhdr").notes


def test_brainvision_has_three_files():
    assert {file.suffix for file in open_recording(FORMATS / "test.vhdr").files} == {".vhdr", ".vmrk", ".eeg"}


@pytest.mark.parametrize(
    ("name", "cause"), [("mixed_rates.edf", "different rates"), ("test.eeg", "test.vhdr")]
)
def test_a_file_that_cannot_be_read_names_the_cause(name, cause):
    with pytest.raises(Problem, match=cause):
        open_recording(FORMATS / name)


@pytest.mark.parametrize("names", [["eeglab_test.xdf"], ["eeglab_data.set", "eeglab_data.fdt"]])
def test_a_file_that_was_cut_short_is_a_problem(tmp_path, names):
    shutil.copyfile(FORMATS / names[0], tmp_path / names[0])
    (tmp_path / names[-1]).write_bytes((FORMATS / names[-1]).read_bytes()[:200_001])
    with pytest.raises(Problem, match="cut short"):
        open_recording(tmp_path / names[0])
