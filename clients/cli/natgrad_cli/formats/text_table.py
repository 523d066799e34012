"""Parses the rows of delimited text once, into a file of arrays that later passes read quickly."""

import re
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from natgrad_cli.formats.columns import named
from natgrad_cli.formats.recording import Block
from natgrad_cli.formats.text_layout import Layout, Row
from natgrad_cli.formats.text_numbers import Unreadable, decimal_mark, is_missing, is_number, parsed
from natgrad_cli.problems import Problem

CHUNK_CELLS = 1 << 16
# How many of a column's cells are looked at to tell numbers from text, and to find the decimal mark.
SAMPLED_CELLS = 200
TOTALS = re.compile(r"\s*(grand )?(totals?|sum|summe|mean|average)\W*", re.I)
# Whole numbers this long, such as times in nanoseconds, do not survive as floats.
LONG_NUMBER = re.compile(r"\s*\d{17,}\s*")


class TextAfterAll(Exception):
    """A column that began with numbers, or with nothing, turned out to hold text."""


class Table:
    def __init__(self, rows: Iterable[Row], layout: Layout, text: set[int]) -> None:
        """`text` is the columns known to hold text. More are added to it as they are found."""
        self.text, self.rows, self.notes = text, 0, list[str]()
        # Which columns hold any number.
        self.filled = np.zeros(len(layout.names), bool)
        self._layout, self._places = layout, list[int]()
        self._mark: str | None = None
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        regular = self._regular(rows)
        while chunk := list(islice(regular, max(SAMPLED_CELLS, CHUNK_CELLS // len(layout.names)))):
            self._add(chunk)

    def chunks(self) -> Iterator[Block]:
        for place in self._places:
            self._file.seek(place)
            values = np.load(self._file)
            yield Block(values, text={index: np.load(self._file) for index in sorted(self.text)})

    def _regular(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Rows of the table's width. Only at the end may there be others: a cut line, a total or a remark."""
        width, tail = len(self._layout.names), list[Row]()
        line, skipped = 0, False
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

    def _add(self, chunk: list[Row]) -> None:
        columns = list(zip(*(row.cells for row in chunk), strict=True))
        if not self.rows:
            self.text.update(index for index, cells in enumerate(columns) if _holds_text(cells))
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
                where = f"line {chunk[fault.row].line}, column {name or index}"
                raise Problem(f"{where}: {cell.strip()[:60]!r} {fault.reason}") from None
        self.filled |= ~np.isnan(values).all(axis=0)
        self._places.append(self._file.tell())
        np.save(self._file, values)
        for index in sorted(self.text):
            np.save(self._file, np.char.strip(columns[index]))
        self.rows += len(chunk)


def _sampled(cells: Sequence[str]) -> list[str]:
    return list(islice((cell for cell in cells if not is_missing(cell)), SAMPLED_CELLS))


def _holds_text(cells: Sequence[str]) -> bool:
    sample = _sampled(cells)
    return 2 * sum(is_number(cell) and not LONG_NUMBER.fullmatch(cell) for cell in sample) < len(sample)


def _is_footer(cells: list[str]) -> bool:
    remark = (len(cells) > 1 and not any(map(str.strip, cells[1:]))) or len(cells) == 1
    words = re.search(r"[^\W\d_]{3}", cells[0]) and not is_missing(cells[0]) and not is_number(cells[0])
    return bool(TOTALS.fullmatch(cells[0]) or (remark and words))
