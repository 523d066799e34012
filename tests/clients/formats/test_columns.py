import pytest

from natgrad_cli.formats.columns import named, pick, role_of
from natgrad_cli.problems import Problem

COLUMNS = [named(name) for name in ("time", "EEG Fp1", "Cz (uV)", "C3-A2", "x", "X", "a,b")]


@pytest.mark.parametrize(
    ("text", "indices"),
    [
        ("TIME, 3", [0, 3]),
        ("cz,fp1", [2, 1]),
        ("1-3", [1, 2, 3]),
        ("c3-a2", [3]),
        ("fp1-C3-A2", [1, 2, 3]),
        ("X,x", [5, 4]),
        ("a,b", [6]),
    ],
)
def test_names_numbers_and_ranges_pick_columns(text, indices):
    assert pick(COLUMNS, text) == indices


@pytest.mark.parametrize(
    ("text", "cause"),
    [("Pz", "no column 'Pz'"), ("7", "0 to 6"), ("3-1", "backwards"), ("1,fp1", "twice"), (" ", "no column")],
)
def test_a_bad_choice_is_explained(text, cause):
    with pytest.raises(Problem, match=cause):
        pick(COLUMNS, text)


@pytest.mark.parametrize(
    ("role", "names"),
    [
        ("signal", "T,T3,TP9,AT,NO,NOX,Fz,EXG Channel 0,heart rate,Reaction time (ms) x"),
        ("time", "TIME,Time (s),t [ms],time_ms,timestamps,Date,Time:256Hz"),
        ("counter", "Sample Index,COUNTER,Unnamed: 0"),
        ("marker", "Marker Channel,Event Id,STI 014,Trigger"),
        ("status", "Status"),
        ("accelerometer", "Accel Channel 2,accX,Gyro_Z"),
    ],
)
def test_a_name_shows_its_role(role, names):
    assert {name: named(name).role for name in names.split(",")} == dict.fromkeys(names.split(","), role)


def test_an_lsl_channel_has_its_role_from_its_label_or_else_its_type():
    channels = [("Fz", "EEG"), ("AccX", "AUX"), ("Light", "AUX"), ("Port", "Markers")]
    assert [role_of(*channel) for channel in channels] == ["signal", "accelerometer", "other", "marker"]
