import csv
from datetime import UTC, datetime

import numpy as np
import pytest

from natgrad_cli.formats import text_table
from natgrad_cli.formats.reading import open_recording
from natgrad_cli.problems import Problem
from tests.clients.formats.samples import copied, gaps_of, values_of

TABLE = np.column_stack([np.arange(12) / 250, np.arange(12) ** 2 - 1.5, 1000.25 - np.arange(12) ** 3])
PLAIN = "time,Fz,Cz\n" + "".join(f"{t:.3f},{a},{b}\n" for t, a, b in TABLE)
SPELLINGS = {
    "plain": PLAIN,
    "semicolons and decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": PLAIN.replace(",", "\t").replace(".", ","),
    "spaces": PLAIN.replace(",", "   "),
    "spaces and decimal commas": PLAIN.replace(",", " ").replace(".", ","),
    "byte-order mark": "\ufeff" + PLAIN,
    "Windows line ends": PLAIN.replace("\n", "\r\n"),
    "title": "Session 3, run 2\nSubject,7,\n\n" + PLAIN,
    "empty rows": PLAIN.replace("\n", "\n\n,,\n  \n"),
    "capitals": PLAIN.upper(),
    "trailing delimiters": PLAIN.replace("\n", ",\n"),
    "row of units": PLAIN.replace("Cz\n", "Cz\ns,uV,uV\n"),
    "row of no units": PLAIN.replace("Cz\n", "Cz\n-,-,-\n"),
    "header as a comment": "# " + PLAIN,
    "total": PLAIN + "Total,1,2\n",
    "last line cut": PLAIN + "0.048,14",
    "typeset minus": PLAIN.replace("-", "−"),
    "full-width digits": PLAIN.replace("1", "１").replace(".", "．").replace("-", "－"),
    "spaces, and a comma after each line": PLAIN.replace(",", " ").replace("\n", ",\n"),
    "units in full-width brackets": PLAIN.replace("Cz\n", "Cz\n（s）,（uV）,（uV）\n"),
}


@pytest.fixture
def opened(tmp_path):
    def opened(text, **options):
        (tmp_path / "in.csv").write_bytes(text.encode())
        return open_recording(tmp_path / "in.csv", **options)

    return opened


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_table_is_the_same_however_it_was_saved(opened, spelling):
    recording = opened(SPELLINGS[spelling])
    assert [column.name.lower() for column in recording.columns] == ["time", "fz", "cz"]
    assert (recording.rate, recording.rows, recording.signals) == (250, 12, [1, 2])
    np.testing.assert_array_equal(values_of(recording, 5), TABLE)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_it_is_the_same_when_the_oddity_comes_after_plain_chunks(opened, spelling, monkeypatch):
    monkeypatch.setattr(text_table, "CHUNK_CELLS", 1)
    monkeypatch.setattr(text_table, "SAMPLED_CELLS", 4)
    np.testing.assert_array_equal(values_of(opened(SPELLINGS[spelling]), 5), TABLE)


def test_a_late_line_is_told_by_its_number_and_judged_by_the_earlier_decimal_mark(opened):
    plain = "a\tb\n" + "1.5\t2\n" * 2**15
    assert "such as 32770," in opened(plain + "\n3\t4\n").notes[0]
    with pytest.raises(Problem, match=r"line 32770, column a: '1,5' does not fit"):
        opened(plain + "1,5\t2\n")


def test_a_skipped_line_is_reported(opened):
    assert not opened(PLAIN).notes
    assert "such as 3" in opened("a,b\n1,2\n,\n3,4\n").notes[0]


def test_an_empty_cell_is_missing_even_in_the_first_row(opened):
    values = values_of(opened("a,b\n,NA\n1,\n3,4\n5,6\n"))
    np.testing.assert_array_equal(values, [[np.nan, np.nan], [1, np.nan], [3, 4], [5, 6]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a\tb\n1\t1,234\n2\t2,345\n", "line 2, column b: '1,234' could be 1234 or 1.234"),
        ("a;b\n1,5;2,5\n1,5;1.234\n", "line 3, column b: '1.234' could be"),
        ("a\n1,5\n2,25\n", "line 2: '1,5' could be one number or two"),
        ("a,b\n1,oops\n3,4\n5,6\n", "line 2, column b: 'oops' is not a number"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n9,1,2\n", "line 3: '4,5' has 2 cells"),
        ('a,b\n1,2\n3,4\n5,6\n7,"8\n9,1\n', "line 5: .* quotation marks"),
        ("a,b\n", "no rows of numbers"),
        ("a b\n1 2.5,seen\n3 4.5,seen\n", "line 2, column b: '2.5,seen' is not a plain number"),
        ("a,b\n1,20.5 °C\n3,21 °C\n", "line 2, column b: '20.5 °C' is not a plain number"),
        ("a,b\n1,2\n3,(4)\n5,(6)\n7,8-\n", r"line 3, column b: '\(4\)' is not a plain number"),
        ("a,b\n1,2\n3,10³\n5,6\n", "line 3, column b: '10³' is not a number"),
        ('"a b"\n"1 2.5"\n"3 4.5"\n', "line 2 is one cell, '1 2.5'"),
        ("time,marker\n1,2\n2,3\n", "--channels"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_line_and_value(opened, text, cause):
    with pytest.raises(Problem, match=cause):
        opened(text)


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y %H:%M", "%d %b %Y"])
def test_dates_give_the_rate_and_the_start(opened, spelling):
    recording = opened(
        "When,x\n" + "".join(f"{datetime(2024, 3, day):{spelling}},1\n" for day in range(1, 20))
    )
    assert recording.rate == pytest.approx(1 / 86400)
    assert (recording.start, recording.signals) == (datetime(2024, 3, 1, tzinfo=UTC), [1])


def test_a_date_that_could_be_either_is_not_guessed(opened):
    recording = opened("date,x\n" + "".join(f"01/02/2024 10:00:0{second},1\n" for second in range(9)))
    assert (recording.rate, recording.start) == (1, None)
    assert "day first or month first" in recording.notes[0]


def test_a_column_that_is_nearly_numbers_may_be_left_out(opened):
    assert opened("a,b\n1,20 %\n3,21 %\n", channels="a").signals == [0]


def test_brackets_and_capitals_change_neither_roles_nor_units(opened):
    recording = opened("Time （ms）,FZ (UV),Digital Channel 0 （D11）\n0,1,0\n4,3,0\n8,2,1\n", channels="fz")
    assert [column[1:3] for column in recording.columns] == [("time", "ms"), ("signal", "µV"), ("status", "")]
    assert recording.rate == 250


@pytest.mark.parametrize(
    ("name", "step", "rate"),
    [
        ("time", 1 / 24, None),
        ("time", 1 / 86400, None),
        ("time (s)", 0.5, 2),
        ("time", 0.004, 250),
        ("time_min", 0.5, 1 / 30),
    ],
)
def test_a_spreadsheets_days_are_not_taken_for_seconds(opened, name, step, rate):
    recording = opened(f"{name},x\n" + "".join(f"{45658 + row * step:.8f},{row % 3}\n" for row in range(50)))
    assert (recording.rate, recording.signals) == (pytest.approx(rate), [1])
    assert ("spreadsheet's days" in "".join(recording.notes)) == (rate is None)


def test_a_jump_in_rounded_times_is_a_gap(opened):
    recording = opened("".join(f"{row / 256:.3f},{row % 7}\n" for row in [*range(300), *range(310, 600)]))
    assert (recording.rate, recording.signals, gaps_of(recording)) == (256, [1], [300])


def test_a_rate_that_contradicts_the_file_is_refused(opened):
    assert opened("a\n1\n2\n", rate=100).rate == 100
    with pytest.raises(Problem, match="250 rows a second, not 100"):
        opened(PLAIN, rate=100)


def test_a_marker_that_turns_to_text_late_and_long_times_pass_through(opened, tmp_path):
    rows = [[str(1700000000123456789 + row), "1.5", "0"] for row in range(22_000)]
    rows[-1][2] = "blink"
    copied(opened("timestamp,x,marker\n" + "\n".join(map(",".join, rows))), tmp_path / "out.csv")
    assert list(csv.reader((tmp_path / "out.csv").read_text().splitlines()))[1:] == rows


def test_text_is_never_written_as_a_formula(opened, tmp_path):
    copied(opened("=A1,note\n-1,=1+1\n-2,@home\n-3,-5\n"), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().split() == ["'=A1,note", "-1,'=1+1", "-2,'@home", "-3,-5"]
