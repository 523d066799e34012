"""Parses the rows of delimited text once, into temporary files that later passes read quickly."""

import re
import tempfile
import warnings
import weakref
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np

from natgrad_cli.formats.columns import named
from natgrad_cli.formats.recording import Array
from natgrad_cli.formats.spool import Spool
from natgrad_cli.formats.text_layout import Layout, Row, rows_of
from natgrad_cli.formats.text_numbers import (
    Unreadable,
    decimal_mark,
    is_almost_number,
    is_missing,
    is_number,
    parsed,
)
from natgrad_cli.problems import Problem

CHUNK_CELLS = 1 << 16
# How many of a column's cells are looked at to tell numbers from text, and to find the decimal mark.
SAMPLED_CELLS = 200
TOTALS = re.compile(r"\s*(grand )?(totals?|sum|summe|mean|average)\W*", re.I)
# Whole numbers this long, such as times in nanoseconds, do not survive as floats.
LONG_NUMBER, LEAST_LONG = re.compile(r"\s*\d{17,}\s*"), 1e16


class TextAfterAll(Exception):
    """A column that began with numbers, or with nothing, turned out to hold text."""


class Table:
    def __init__(self, lines: Iterator[str], layout: Layout, text: set[int]) -> None:
        """`text` is the columns known to hold text. More are added to it as they are found."""
        self.text, self.rows, self.notes = text, 0, list[str]()
        # Which columns hold any number.
        self.filled = np.zeros(len(layout.names), bool)
        # For each column of text that is nearly one of numbers, the first cell that keeps it from being so.
        self.doubts: dict[int, str] = {}
        self._layout = layout
        self._mark: str | None = None
        self._chunk_rows = max(SAMPLED_CELLS, CHUNK_CELLS // len(layout.names))
        self.values = Spool(len(layout.names))
        # The cells of text, chunk by chunk, and where each chunk starts.
        self._cells, self._places = tempfile.TemporaryFile(), list[int]()  # noqa: SIM115
        weakref.finalize(self, self._cells.close)
        rest = lines if text else self._add_plain(lines)
        regular = self._regular(rows_of(rest, layout.delimiter, layout.first_line + self.rows, strict=True))
        while chunk := list(islice(regular, self._chunk_rows)):
            self._add(chunk)

    def cells(self, start: int, stop: int) -> dict[int, Array]:
        """These rows of each column of text."""
        if not self.text:
            return {}
        first, late = divmod(start, self._chunk_rows)
        self._cells.seek(self._places[first])
        chunks = [
            [np.load(self._cells) for _ in self.text] for _ in range(start - late, stop, self._chunk_rows)
        ]
        columns = zip(sorted(self.text), zip(*chunks, strict=True), strict=True)
        return {index: np.concatenate(parts)[late : late + stop - start] for index, parts in columns}

    def _add_plain(self, lines: Iterator[str]) -> Iterator[str]:
        """NumPy is several times as fast, for as long as lines hold only numbers. Gives back the rest."""
        delimiter = self._layout.delimiter.strip(" ") or None
        while chunk := list(islice(lines, self._chunk_rows)):
            try:
                with warnings.catch_warnings(action="ignore"):  # Of a chunk that is all blank.
                    values = np.loadtxt(chunk, comments=None, delimiter=delimiter, ndmin=2)
            except ValueError:
                break
            if values.shape != (len(chunk), len(self.filled)) or (np.abs(values) >= LEAST_LONG).any():
                break
            self._mark = self._mark or decimal_mark(
                [cell for line in chunk[:SAMPLED_CELLS] for cell in line.split(delimiter)]
            )
            self._keep(values)
        return chain(chunk, lines)

    def _keep(self, values: Array) -> None:
        self.filled |= ~np.isnan(values).all(axis=0)
        self.values.append(values)
        self.rows += len(values)

    def _regular(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Rows of the table's width. Only at the end may there be others: a cut line, a total or a remark."""
        width, tail = len(self._layout.names), list[Row]()
        line, skipped = self.rows and self._layout.first_line + self.rows - 1, False
        for row in rows:
            if row.line > line + 1 > 1 and not skipped and "\n" not in "".join(row.cells):
                skipped = True
                self.notes.append(
                    f"lines with no values, such as {line + 1}, are not rows; NaN marks a lost sample"
                )
            line, cells = row
            if len(cells) > width and not any(map(str.strip, cells[width:])):
                del cells[width:]
            elif len(cells) < width and self._lacks_only_remarks(len(cells)):
                cells += [""] * (width - len(cells))
            if len(cells) != width or (not cells[0][-1:].isdigit() and _is_footer(cells)):
                tail.append(row)
                continue
            if tail and len(tail[0].cells) != width:
                raise self._misfit(tail[0])
            yield from tail
            tail.clear()
            yield row
        cut = [row for row in tail if not _is_footer(row.cells)]
        if len(cut) > 1 or (cut and len(cut[0].cells) > width):
            raise self._misfit(cut[0])
        for line, cells in tail:
            reason = "is not a row of the table" if _is_footer(cells) else "is cut short"
            self.notes.append(f"line {line} {reason}, and was not read")

    def _lacks_only_remarks(self, count: int) -> bool:
        return all(named(name).role == "marker" for name in self._layout.names[count:])

    def _misfit(self, row: Row) -> Problem:
        shown, width = self._layout.delimiter.join(row.cells)[:60], len(self._layout.names)
        return Problem(
            f"line {row.line}: {shown!r} has {len(row.cells)} cells where the table has {width}; "
            "give it one for each column, empty where a value is missing"
        )

    def _cell(self, row: Row, index: int) -> str:
        return (
            f"line {row.line}, column {self._layout.names[index] or index}: {row.cells[index].strip()[:60]!r}"
        )

    def _add(self, chunk: list[Row]) -> None:
        columns = list(zip(*(row.cells for row in chunk), strict=True))
        if not self.rows:
            self.text.update(index for index, cells in enumerate(columns) if _holds_text(cells))
            for index in self.text:
                if (row := _first_of_almost_numbers(columns[index])) is not None:
                    self.doubts[index] = self._cell(chunk[row], index)
        numeric = [index for index in range(len(columns)) if index not in self.text]
        if self._mark is None:
            self._mark = decimal_mark([cell for index in numeric for cell in _sampled(columns[index])])
        values = np.full((len(chunk), len(columns)), np.nan)
        for index in numeric:
            # Semicolons divide cells where the comma is taken for decimals.
            commas = self._layout.delimiter == ";" and any("," in cell for cell in columns[index])
            try:
                values[:, index] = parsed(columns[index], self._mark or ("," if commas else None))
            except Unreadable as fault:
                name, cell = self._layout.names[index], columns[index][fault.row]
                late = not self.filled[index] and _holds_text(columns[index])
                if not is_number(cell) and (late or named(name).role == "marker"):
                    self.text.add(index)
                    raise TextAfterAll from None
                raise Problem(f"{self._cell(chunk[fault.row], index)} {fault.reason}") from None
        self._keep(values)
        self._places.append(self._cells.tell())
        for index in sorted(self.text):
            np.save(self._cells, np.char.strip(columns[index]))


def _sampled(cells: Sequence[str]) -> list[str]:
    return list(islice((cell for cell in cells if not is_missing(cell)), SAMPLED_CELLS))


def _holds_text(cells: Sequence[str]) -> bool:
    sample = _sampled(cells)
    return 2 * sum(is_number(cell) and not LONG_NUMBER.fullmatch(cell) for cell in sample) < len(sample)


def _first_of_almost_numbers(cells: Sequence[str]) -> int | None:
    sample = _sampled(cells)
    almost = [cell for cell in sample if is_almost_number(cell)]
    mostly = 2 * (len(almost) + sum(map(is_number, sample))) > len(sample)
    return cells.index(almost[0]) if almost and mostly else None


def _is_footer(cells: list[str]) -> bool:
    remark = (len(cells) > 1 and not any(map(str.strip, cells[1:]))) or len(cells) == 1
    words = re.search(r"[^\W\d_]{3}", cells[0]) and not is_missing(cells[0]) and not is_number(cells[0])
    return bool(TOTALS.fullmatch(cells[0]) or (remark and words))
