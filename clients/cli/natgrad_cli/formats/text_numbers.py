"""Numbers as people and spreadsheets spell them."""

import re
from collections.abc import Sequence

import numpy as np

from natgrad_cli.formats.columns import UNIT
from natgrad_cli.formats.recording import Array

MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "--", "–", "—", "?", "."}
# Signs and spaces as typeset, and the marks that only ever group thousands.
PLAIN = str.maketrans({"−": "-", "–": "-", "\xa0": " ", "\u202f": " ", "\u2009": " ", "’": " ", "'": " "})
# The full-width forms of ASCII. Unicode's own normalisation would also make 103 of 10³.
PLAIN |= {code + 0xFEE0: chr(code) for code in range(ord("!"), ord("~") + 1)}
NUMBER = re.compile(r"[-+]?((\d{1,3}([ .,]\d{3})+|\d+)([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|[-+]?inf(inity)?", re.I)
# With a unit, a currency or an accountant's minus, or joined to the next cell by a second kind of delimiter.
_DIGITS = r"[-+]?\d[\d ]*([.,]\d+)*([eE][-+]?\d+)?"
ALMOST = re.compile(rf"\({_DIGITS}\)|[$€£] ?{_DIGITS}|{_DIGITS} ?(-|[$€£]|{UNIT}|[,;|](\D.*)?)")
GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([ ,]\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([ .]\d{3})+(,\d*)?"),
}
# 1,234 and 1.234 are a thousand times apart in the two conventions.
EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


class Unreadable(Exception):
    def __init__(self, row: int, reason: str) -> None:
        self.row, self.reason = row, reason


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(_plain(cell)) is not None


def is_almost_number(cell: str) -> bool:
    return not is_number(cell) and ALMOST.fullmatch(_plain(cell)) is not None


def decimal_mark(cells: Sequence[str]) -> str | None:
    """The mark that most of the numbers which can be read only one way have."""
    votes = {".": 0, ",": 0}
    for cell in map(_plain, cells):
        marks = re.findall("[.,]", cell)
        if marks and marks.count(marks[-1]) == 1 and NUMBER.fullmatch(cell) and not EITHER.fullmatch(cell):
            votes[marks[-1]] += 1
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def parsed(cells: Sequence[str], mark: str | None) -> Array:
    """One column. Where no decimal mark is known, a point is one and a comma is in doubt."""
    joined = "\n".join(cells)
    if "_" not in joined and (mark != "," or "." not in joined):
        try:
            plain = [cell.replace(",", ".") for cell in cells] if mark == "," else cells
            return np.fromiter(map(float, plain), float, len(cells))
        except ValueError:
            pass
    grouping = any(GROUPED[mark or "."].fullmatch(c) and not EITHER.fullmatch(c) for c in map(_plain, cells))
    return np.array([_value(row, cell, mark or ".", grouping) for row, cell in enumerate(cells)])


def _value(row: int, cell: str, mark: str, grouping: bool) -> float:
    """`grouping` says that other cells of the column leave no doubt that thousands are grouped."""
    if is_missing(cell):
        return np.nan
    cell, other = _plain(cell), "," if mark == "." else "."
    if not NUMBER.fullmatch(cell):
        raise Unreadable(row, "is not a number; correct it, or empty the cell if the value is missing")
    if EITHER.fullmatch(cell) and other in cell and not grouping:
        readings = f"{cell.replace(other, '')} or {cell.replace(other, '.')}"
        raise Unreadable(row, f"could be {readings}; save with decimal points and no thousands separators")
    if GROUPED[mark].fullmatch(cell):
        cell = cell.replace(other, "").replace(" ", "")
    if other in cell or " " in cell or cell.count(mark) > 1:
        raise Unreadable(row, f"does not fit the file's decimal mark, {mark!r}; use one mark throughout")
    return float(cell.replace(",", "."))


def _plain(cell: str) -> str:
    return cell.translate(PLAIN).strip()
