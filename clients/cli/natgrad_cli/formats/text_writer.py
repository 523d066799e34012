"""Writes delimited text that reads back to the same numbers."""

import csv
from contextlib import ExitStack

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
        file = handles.enter_context(self.plan.path.open("w", encoding="utf-8", newline=""))
        self._rows = csv.writer(file, delimiter="\t" if self.format == "TSV" else ",")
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
        parts = [block.values.real, block.values.imag] if self.plan.is_complex else [block.values]
        text = block.text or {}
        cells = [
            list(map(self._harmless, text[index])) if index in text else _spelled(part[:, index])
            for index in range(len(self.columns))
            for part in parts
        ]
        self._rows.writerows(zip(*cells, strict=True))

    def finish(self) -> None:
        if self._defused:
            self.notes.append(f"{self._defused} cells that a spreadsheet would run now start with a '")

    def _harmless(self, cell: str) -> str:
        if cell.lstrip().startswith(FORMULA_STARTS) and not is_number(cell):
            self._defused += 1
            return f"'{cell}"
        return str(cell)


def _spelled(values: Array) -> list[str]:
    # A missing value is "nan", since a row of empty cells could not be told from an empty row.
    return [repr(value).removesuffix(".0") for value in values.tolist()]
