"""Writes delimited text that reads back to the same numbers."""

import csv
from contextlib import ExitStack

import numpy as np
from pydantic_core import to_json

from natgrad_cli.formats.columns import named
from natgrad_cli.formats.output import Output
from natgrad_cli.formats.recording import Array, Block, Column
from natgrad_cli.formats.text_layout import Layout
from natgrad_cli.formats.text_numbers import is_number

FORMULA_STARTS = ("=", "+", "-", "@")


class Writer(Output):
    keeps: tuple[str, ...] = ("names",)
    holds_complex = True

    def holds(self, column: Column) -> bool:
        return True

    def begin(self, handles: ExitStack) -> None:
        file = self._file = handles.enter_context(self.plan.path.open("w", encoding="utf-8", newline=""))
        self._delimiter = "\t" if self.format == "TSV" else ","
        self._rows = csv.writer(file, delimiter=self._delimiter)
        self._defused = 0
        names = [column.name for column in self.columns]
        if self.plan.is_complex:
            names = [f"{name} {part}" for name in names for part in "IQ"]
        layout = self.plan.source.native
        # A comment trips up most programs, so only those whose input had one get one.
        if isinstance(layout, Layout) and layout.rate and self.plan.rate:
            file.write(f"{layout.comment}Sample Rate = {self.plan.rate:.12g} Hz\r\n")
            self.keeps += ("rate",)
        if any("time" in (column.role, named(column.name).role) for column in self.columns):
            self.keeps += ("rate", "start time")
        if all(column.unit[-1:] in column.name for column in self.columns):
            self.keeps += ("units",)
        self._rows.writerow(map(self._harmless, names))

    def append(self, block: Block) -> None:
        values = block.values
        if self.plan.is_complex:
            values = np.stack([values.real, values.imag], axis=-1).reshape(len(values), -1)
        lines = _spelled(values)
        if not block.text:
            self._file.write(lines.replace(",", self._delimiter))
            return
        rows = [line.split(",") for line in lines.splitlines()]
        for index, cells in block.text.items():
            for row, cell in zip(rows, cells.tolist(), strict=True):
                row[index] = self._harmless(cell)
        self._rows.writerows(rows)

    def finish(self) -> None:
        if self._defused:
            self.notes.append(f"{self._defused} cells that a spreadsheet would run now start with a '")

    def _harmless(self, cell: str) -> str:
        if cell.lstrip().startswith(FORMULA_STARTS) and not is_number(cell):
            self._defused += 1
            return f"'{cell}"
        return cell


def _spelled(values: Array) -> str:
    """A line for each row. A JSON encoder finds each number's shortest exact digits far sooner than repr."""
    text = to_json(values.tolist(), inf_nan_mode="constants").decode()[2:-1] + ",["
    # A missing value is "nan", since a row of empty cells could not be told from an empty row.
    for spelling, ours in ("NaN", "nan"), ("Infinity", "inf"), (".0,", ","), (".0]", "]"), ("],[", "\r\n"):
        text = text.replace(spelling, ours)
    return text
