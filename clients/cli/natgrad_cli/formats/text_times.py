"""The rate, start and gaps that a table's column of times or dates shows."""

import math
import re
import warnings
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from natgrad_cli.formats.clock import Clock, clock_of
from natgrad_cli.formats.columns import normalised
from natgrad_cli.formats.recording import Array, Column, Recording

DATE = re.compile(r"\d{1,4}[-/. ]\w{1,9}[-/. ]\d{2,4}|\d:\d\d|[A-Za-z]{3,9}\.? \d{1,2},? \d{4}")
SECONDS = {"s": 1, "sec": 1, "secs": 1, "seconds": 1, "ms": 1e-3, "millis": 1e-3}
SECONDS |= {"us": 1e-6, "µs": 1e-6, "micros": 1e-6, "ns": 1e-9, "min": 60, "h": 3600}
# Unix time from 2001 to 2065. No other unit falls in the same range.
UNIX_SECONDS = (1e9, 3e9)
# A spreadsheet's dates from 2000 to 2100, in days. As seconds, they are the time of day or since a boot.
SPREADSHEET_DAYS = (36526, 73051)
CALENDAR_PARTS = ("year", "month", "day", "hour", "minute")


class Timing(NamedTuple):
    rate: float | None
    start: datetime | None
    gaps: list[int]
    notes: list[str]


def is_date(cells: Array) -> bool:
    return DATE.search(next((cell for cell in cells if cell), "")) is not None


def timing_of(table: Recording) -> Timing:
    """From the first column of times that rises evenly."""
    start, notes = None, []
    for index, column in enumerate(table.columns):
        if column.role != "time" or column.name.lower() in CALENDAR_PARTS:
            continue
        if index in (table.block(0, 1).text or {}):
            readings = _from_dates(lambda: (block.text[index] for block in table.blocks() if block.text))  # noqa: B023
        else:
            values = np.concatenate([block.values[:, 0] for block in table.only([index]).blocks()])
            unit = _stated_unit(column)
            if not unit and _may_be_days(values):
                notes.append(
                    f"{column.name!r} could be seconds or a spreadsheet's days; "
                    "add (s) to its name, or write dates as 2024-12-31"
                )
                continue
            readings = [values * unit] if unit else _from_bare_numbers(values, column)
        clocks: list[tuple[Clock, float]] = [(c, times[0]) for times in readings if (c := clock_of(times))]
        # Of day first and month first, the wrong one jumps at each midnight or month's end.
        clocks = [pair for pair in clocks if len(pair[0].gaps) == min(len(c.gaps) for c, _ in clocks)]
        starts = {first for _, first in clocks} or {times[0] for times in readings}
        if not start and len(starts) == 1 and UNIX_SECONDS[0] < min(starts) < UNIX_SECONDS[1]:
            start = datetime.fromtimestamp(min(starts), UTC)
        elif len(starts) > 1:
            notes.append(f"{column.name!r} could be day first or month first; write dates as 2024-12-31")
        if len({clock.rate for clock, _ in clocks}) == 1:
            rate, gaps = clocks[0][0]
            if gaps:
                notes.append(f"{column.name!r} jumps {len(gaps)} times, first before row {gaps[0]}")
            return Timing(rate, start, gaps, notes)
    return Timing(None, start, [], notes)


def _stated_unit(column: Column) -> float | None:
    """In seconds."""
    words = column.unit, *re.findall(r"[^\W_]+", normalised(column.name).lower())
    return next((SECONDS[word] for word in words if word in SECONDS), None)


def _from_bare_numbers(values: Array, column: Column) -> list[Array]:
    """In seconds, if the unit can be known."""
    for unit in 1, 1e-3, 1e-6, 1e-9:
        if UNIX_SECONDS[0] < values[0] * unit < UNIX_SECONDS[1]:
            return [values * unit]
    # Fractions are seconds by custom. Whole numbers could be anything, and a spreadsheet's dates are days.
    in_days = "date" in column.name.lower() or re.search(r"[(\[]", normalised(column.name))
    return [values] if np.any(np.floor(values) < values) and not in_days else []


def _may_be_days(values: Array) -> bool:
    """Whether they are in the range of dates, and a step of a minute or less, or of whole minutes, apart."""
    if not (SPREADSHEET_DAYS[0] < values[0] < SPREADSHEET_DAYS[1] and (clock := clock_of(values))):
        return False
    minutes = 24 * 60 / clock.rate
    return minutes < 1 or math.isclose(minutes, round(minutes), abs_tol=0.01)


def _from_dates(chunks: Callable[[], Iterator[Array]]) -> list[Array]:
    """In seconds since 1970, for each order of day and month that fits every row."""
    import pandas  # type: ignore[import-untyped]
    from pandas.tseries.api import guess_datetime_format  # type: ignore[import-untyped]

    first = str(next(cell for cell in next(chunks()) if cell))
    if re.fullmatch(r"\d+:\d\d:[\d.]+", first):
        spans = [pandas.to_timedelta(cells, errors="coerce").total_seconds() for cells in chunks()]
        return [np.concatenate(spans)]
    with warnings.catch_warnings(action="ignore"):
        spellings = {guess_datetime_format(first, dayfirst=dayfirst) for dayfirst in (False, True)}
    readings = []
    for spelling in {"ISO8601"} if re.match(r"\d{4}\D", first) else spellings - {None}:
        try:
            dates = [pandas.to_datetime(cells, format=spelling, utc=True) for cells in chunks()]
        except ValueError:
            continue
        epoch = pandas.Timestamp(0, tz="UTC")
        readings.append(np.concatenate([(part - epoch).total_seconds() for part in dates]))
    return readings
