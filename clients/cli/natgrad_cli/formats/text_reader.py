"""Reads delimited text, and tells its signals from its other columns."""

import re
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from natgrad_cli.formats.blocks import block_rows
from natgrad_cli.formats.clock import clock_of
from natgrad_cli.formats.columns import listed, named
from natgrad_cli.formats.recording import Array, Block, Column, Recording
from natgrad_cli.formats.text_layout import Layout, layout_of
from natgrad_cli.formats.text_table import Table, TextAfterAll
from natgrad_cli.formats.text_times import is_date, timing_of
from natgrad_cli.problems import Problem

# Enough to get well past any title.
SAMPLED_LINES = 400
# Fewer rows than this may rise evenly by chance.
LEAST_EVIDENCE = 5
# Each may also be a quantity, as NO is a gas, so the values decide.
COUNTER_NAMES = ("#", "n", "no", "no.", "nr", "num", "number")


def read(path: Path, channels: str | None) -> Recording:
    try:
        layout, table = _parse(path)
    except UnicodeDecodeError:
        raise Problem(f"{path} is not UTF-8 text; if it is a table, save it again as CSV UTF-8") from None
    except Problem as problem:
        raise Problem(f"{path}: {problem}") from None
    if not table.rows:
        raise Problem(f"{path} holds no whole row of numbers")
    for index, cell in table.doubts.items():
        if channels is None and named(layout.names[index]).role in ("signal", "time"):
            raise Problem(
                f"{path}: {cell} is not a plain number; "
                "leave the number alone in its cell, or choose the other columns with --channels"
            )
    # A delimiter at either end of each line, or a margin left in a spreadsheet, makes no column.
    kept = [i for i, name in enumerate(layout.names) if name or table.filled[i] or i in table.text]

    def values(start: int, stop: int) -> Array:
        return table.values.read(start, stop).take(kept, axis=1)

    def text(start: int, stop: int) -> dict[int, Array]:
        return {kept.index(index): cells for index, cells in table.cells(start, stop).items()}

    sampled = min(table.rows, block_rows(len(kept)))
    first = Block(values(0, sampled), text=text(0, sampled))
    columns = [_column(layout, table, index, place, first) for place, index in enumerate(kept)]
    if not any(layout.names) and "OpenBCI" in layout.preamble:
        columns = _as_openbci(columns, layout.preamble)
    elif "OpenBCI" in layout.preamble:
        columns = [column._replace(unit="µV") if "EXG" in column.name else column for column in columns]
    recording = Recording(path, columns, None, table.rows, values, read_text=text, native=layout)
    timing = timing_of(recording)
    notes = table.notes + timing.notes
    if empty := [
        c.name for i, c in zip(kept, columns, strict=True) if not (table.filled[i] or i in table.text)
    ]:
        notes.append(f"these columns are empty: {listed(empty)}")
    for place, cells in (first.text or {}).items():
        if columns[place].role == "text":
            example = str(next(filter(None, cells), ""))[:30]
            notes.append(f"column {columns[place].name!r} holds text, such as {example!r}, and is no signal")
    # Dates are kept as they were written, so only a format with a place for text can hold them.
    columns = [c._replace(role="text") if kept[i] in table.text else c for i, c in enumerate(columns)]
    rate = layout.rate or timing.rate
    return replace(recording, columns=columns, rate=rate, gaps=timing.gaps, start=timing.start, notes=notes)


def _parse(path: Path) -> tuple[Layout, Table]:
    with path.open(encoding="utf-8-sig") as file:
        layout = layout_of(list(islice(file, SAMPLED_LINES)))
        text: set[int] = set()
        while True:
            file.seek(0)
            lines = islice(file, layout.first_line - 1, None)
            with suppress(TextAfterAll):
                return layout, Table(lines, layout, text)


def _column(layout: Layout, table: Table, index: int, place: int, first: Block) -> Column:
    name = layout.names[index]
    column = named(name or f"ch{place}", layout.units[index] if index < len(layout.units) else "")
    if first.text and place in first.text:
        return column._replace(role="time" if is_date(first.text[place]) else "text")
    if not table.filled[index]:
        return column._replace(role="other") if column.role == "signal" else column
    values = first.values[:, place]
    if (not name or name.lower() in COUNTER_NAMES) and len(values) >= LEAST_EVIDENCE and _counts(values):
        return column._replace(role="counter")
    may_be_time = (not name and place == 0) or name.lower() == "t" or column.unit in ("s", "ms")
    if may_be_time and len(values) >= LEAST_EVIDENCE and clock_of(values):
        return column._replace(role="time")
    return column


def _counts(values: Array) -> bool:
    """Up by one each row, but for wrapping round or losing a row."""
    return bool(np.mean(np.diff(values) == 1) > 0.9 and not np.any(np.floor(values) < values))


def _as_openbci(columns: list[Column], preamble: str) -> list[Column]:
    """Its older files have no header: a counter, 4, 8 or 16 signals, 3 accelerometers and perhaps times."""
    signals = max((count for count in (4, 8, 16) if count < len(columns)), default=len(columns) - 1)
    known = [Column("Sample Index", "counter")]
    known += [Column(f"EXG Channel {index}", "signal", "µV") for index in range(signals)]
    if re.search("accel", preamble, re.I):
        known += [Column(f"Accel Channel {index}", "accelerometer", "g") for index in range(3)]
    return (known + [column._replace(role="other") for column in columns[len(known) :]])[: len(columns)]
