"""The rate, start and gaps that a table's column of times or dates shows."""

import re
import warnings
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from natgrad_cli.formats.clock import Clock, clock_of
from natgrad_cli.formats.recording import Array, Block, Column

DATE = re.compile(r"\d{1,4}[-/. ]\w{1,9}[-/. ]\d{2,4}|\d:\d\d|[A-Za-z]{3,9}\.? \d{1,2},? \d{4}")
SECONDS = {"s": 1, "sec": 1, "secs": 1, "seconds": 1, "ms": 1e-3, "millis": 1e-3}
SECONDS |= {"us": 1e-6, "µs": 1e-6, "micros": 1e-6, "ns": 1e-9}
# Unix time from 2001 to 2065. No other unit falls in the same range.
UNIX_SECONDS = (1e9, 3e9)
CALENDAR_PARTS = ("year", "month", "day", "hour", "minute")


class Timing(NamedTuple):
    rate: float | None
    start: datetime | None
    gaps: list[int]
    notes: list[str]


def is_date(cells: Array) -> bool:
    return DATE.search(next((cell for cell in cells if cell), "")) is not None


def timing_of(columns: list[Column], chunks: Callable[[], Iterator[Block]]) -> Timing:
    """From the first column of times that rises evenly."""
    start, notes = None, []
    for index, column in enumerate(columns):
        if column.role != "time" or column.name.lower() in CALENDAR_PARTS:
            continue
        if index in (next(chunks()).text or {}):
            readings = _from_dates(lambda: (chunk.text[index] for chunk in chunks() if chunk.text))  # noqa: B023
        else:
            values = np.concatenate([chunk.values[:, index].copy() for chunk in chunks()])
            readings = _from_numbers(values, column)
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


def _from_numbers(values: Array, column: Column) -> list[Array]:
    """In seconds, if the unit can be known."""
    for word in column.unit, *re.findall(r"[^\W_]+", column.name.lower()):
        if word in SECONDS:
            return [values * SECONDS[word]]
    for unit in 1, 1e-3, 1e-6, 1e-9:
        if UNIX_SECONDS[0] < values[0] * unit < UNIX_SECONDS[1]:
            return [values * unit]
    # Fractions are seconds by custom. Whole numbers could be anything, and a spreadsheet's dates are days.
    in_days = "date" in column.name.lower() or re.search(r"[(\[]", column.name)
    return [values] if np.any(values % 1 > 0) and not in_days else []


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
