"""Finds the table in delimited text: its delimiter, its header and where its rows start."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from natgrad_cli.formats.columns import is_unit, normalised
from natgrad_cli.formats.text_numbers import is_missing, is_number
from natgrad_cli.problems import Problem

# In order of preference, since a comma or a space may be inside the cells that the others divide.
DELIMITERS = "\t;|, "
COMMENTS = ("#", "%", "//")
RATE = re.compile(
    r"(?:sampl\w*[ _]?(?:rate|freq\w*)|\bs?rate|\bfs)\W*(hz)?\W*(\d+(?:[.,]\d+)?)\s*(k?hz)?", re.I
)


class Row(NamedTuple):
    line: int  # from 1
    cells: list[str]


class Layout(NamedTuple):
    delimiter: str
    # Empty where the file gives none.
    names: list[str]
    units: list[str]
    first_line: int
    preamble: str
    # The rate that the preamble states, and how its comments start.
    rate: float | None
    comment: str


def rows_of(lines: Iterable[str], delimiter: str, first_line: int = 1, strict: bool = False) -> Iterator[Row]:
    """The rows that hold anything and are not comments."""
    if delimiter == " ":
        # A spreadsheet that took such lines for single cells may have put its own delimiter after each.
        lines = (line.replace("\t", " ").strip().rstrip(",; ") for line in lines)
    # Blanked rather than skipped, which keeps the count of lines.
    lines = ("" if line.isspace() or _is_comment(line) else line for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = first_line
    try:
        for cells in reader:
            if any(map(str.strip, cells)) or cells == [""]:
                yield Row(reader.line_num + first_line - 1, cells)
            line = reader.line_num + first_line
    except csv.Error as error:
        raise Problem(f"line {line}: {error}; check that its quotation marks are in pairs") from None


def layout_of(lines: list[str]) -> Layout:
    """From a file's first lines."""
    delimiter = max(DELIMITERS, key=lambda delimiter: _fitness(list(rows_of(lines, delimiter))))
    rows = list(rows_of(lines, delimiter))
    body = _body(rows)
    width = _usual_width(body)
    numeric = [index for index in range(width) if _mostly_numbers(body, index)]
    first = next((place for place, row in enumerate(rows) if _is_data(row.cells, numeric)), None)
    if first is None:
        raise Problem(f"it holds no rows of numbers{_instead(body)}")
    if _counts_columns(rows[first:]):
        first += 1
    # A row under the header that has a bad or missing cell is still data, and is dealt with as such.
    header = next((place for place in reversed(range(first)) if _is_header(rows[place].cells, numeric)), None)
    if first and _counts_columns(rows[first - 1 :]):
        header = first - 1
    names, units = list[str](), list[str]()
    start = first_line = rows[first].line
    if header is not None:
        if header and _is_units(rows[header].cells) and _is_header(rows[header - 1].cells, numeric):
            header -= 1
        start, names = rows[header]
        units = rows[header + 1].cells if _is_units(rows[header + 1].cells) else []
        first_line = rows[header + bool(units)].line + 1
    elif first and width == 2 and delimiter == ",":
        _check_not_one_column(rows[first:])
    elif start > 1 and _is_comment(lines[start - 2]):
        # As NumPy writes a header.
        commented = next(rows_of([lines[start - 2].lstrip("#%/ ")], delimiter), Row(0, [])).cells
        names = commented if len(commented) == width and not RATE.search(" ".join(commented)) else []
    preamble = "".join(lines[: start - 1])
    names, units = ([*map(str.strip, cells), *[""] * (width - len(cells))] for cells in (names, units))
    names, units = (
        [" ".join(name.split()) for name in names],
        [normalised(unit).strip("[]()-") for unit in units],
    )
    while len(names) > width and not names[-1]:
        names.pop()
    comment = "%" if preamble.startswith("%") else "# "
    return Layout(delimiter, names, units, first_line, preamble, _stated_rate(preamble), comment)


def _is_comment(line: str) -> bool:
    # A spreadsheet's errors, such as #N/A, are cells.
    return line.startswith(COMMENTS) and not re.match(r"#(N/A|[A-Z/0]+[!?])", line)


def _body(rows: list[Row]) -> list[Row]:
    """The later half, which is past any title."""
    return rows[len(rows) // 2 :]


def _instead(rows: list[Row]) -> str:
    """What a file with no numbers has in their place."""
    if not rows:
        return ""
    line, cells = rows[0]
    if len(cells) == 1 and sum(map(is_number, re.split(f"[{DELIMITERS}]", cells[0]))) > 1:
        return f"; line {line} is one cell, {cells[0].strip()[:60]!r}: save it with a cell for each number"
    return f"; line {line} starts with {cells[0].strip()[:60]!r}"


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows if any(map(is_number, row.cells)))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _fitness(rows: list[Row]) -> bool:
    """Whether a delimiter gives rows of several cells with numbers among them."""
    body = _body(rows)
    width = _usual_width(body)
    fitting = [row for row in body if len(row.cells) > 1 and any(map(is_number, row.cells))]
    # The commas of "0,5 1,5" would give cells such as "5 1".
    torn = any(re.fullmatch(r"\d+\s+[-+]?\d{1,2}", cell) for row in fitting for cell in row.cells)
    return width > 1 and 2 * len(fitting) >= len(body) and not torn


def _mostly_numbers(rows: list[Row], index: int) -> bool:
    cells = [row.cells[index] for row in rows if index < len(row.cells) and not is_missing(row.cells[index])]
    return 2 * sum(map(is_number, cells)) >= max(len(cells), 1)


def _is_data(cells: list[str], numeric: list[int]) -> bool:
    if not numeric or len(cells) <= numeric[-1]:
        return False
    filled = [cells[index] for index in numeric if not is_missing(cells[index])]
    return 2 * sum(map(is_number, filled)) > len(filled)


def _is_header(cells: list[str], numeric: list[int]) -> bool:
    if len(cells) <= numeric[-1]:
        return False
    words = sum(bool(cells[index].strip()) and not is_number(cells[index]) for index in numeric)
    # The index that pandas and R write has no name.
    return 2 * words > len(numeric) - (not cells[0].strip()) and not all(map(is_missing, cells))


def _is_units(cells: list[str]) -> bool:
    filled = [normalised(cell).strip() for cell in cells if cell.strip(" -")]
    known = sum(is_unit(cell) or bool(re.fullmatch(r"\[.*\]|\(.*\)", cell)) for cell in filled)
    return 2 * known >= len(filled) and any(map(str.strip, cells)) and not any(map(is_number, cells))


def _counts_columns(rows: list[Row]) -> bool:
    """Whether the first row is 0, 1, 2 … over fractions, as pandas names the columns of an array."""
    cells = [cell.strip() for cell in rows[0].cells if cell.strip()]
    counting = any(cells == [str(start + index) for index in range(len(cells))] for start in (0, 1))
    fractions = len(rows) > 1 and all(re.search("[.,]", cell) for cell in rows[1].cells[-len(cells) :])
    return len(cells) > 1 and counting and fractions


def _check_not_one_column(rows: list[Row]) -> None:
    if all(re.fullmatch(r"-?\d+(,\d+)?", ",".join(row.cells)) for row in rows):
        line, cells = next(row for row in rows if len(row.cells) == 2)
        raise Problem(
            f"line {line}: {','.join(cells)!r} could be one number or two; "
            "use decimal points, or give each column a name"
        )


def _stated_rate(preamble: str) -> float | None:
    for found in RATE.finditer(preamble):
        # A bare "rate" could be any rate, unless it is in hertz.
        if found[1] or found[3] or not found[0].lower().startswith("rate"):
            kilo = (found[3] or "").lower() == "khz"
            grouped = not kilo and re.fullmatch(r"\d+,\d{3}", found[2])
            return float(found[2].replace(",", "" if grouped else ".")) * (1000 if kilo else 1) or None
    return None
