"""A recording, whichever format it is in."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple

from numpy.typing import NDArray

Array = NDArray[Any]
Role = Literal["signal", "time", "counter", "marker", "status", "accelerometer", "text", "other"]
# The roles whose values mean nothing unless they are exact.
CODES = ("counter", "marker", "status")


class Column(NamedTuple):
    name: str
    role: Role = "signal"
    # Of the values in its blocks, such as "µV". Empty if the file does not say.
    unit: str = ""
    # The kind of sensor as MNE names it, such as "eeg" or "eog". Empty if the file does not say.
    sensor: str = ""


class Annotation(NamedTuple):
    onset: float  # seconds from the first row
    duration: float
    text: str


class Block(NamedTuple):
    # (rows, all columns), float or complex. A missing value is NaN, and so is a column of text.
    values: Array
    # Rows were lost before this block.
    gap: bool = False
    # The cells of columns that are not numbers, by the column's index.
    text: dict[int, Array] | None = None


@dataclass
class Recording:
    path: Path
    columns: list[Column]
    rate: float | None
    rows: int
    # From the start on each call, in blocks of at most this many rows, in flat memory.
    blocks: Callable[[int], Iterator[Block]]
    # The indices of the columns to process, in order.
    signals: list[int]
    is_complex: bool = False
    annotations: list[Annotation] = field(default_factory=list)
    start: datetime | None = None
    # Every file that it is read from, which no output may replace.
    files: list[Path] = field(default_factory=list)
    # What the user should be told of how it was read.
    notes: list[str] = field(default_factory=list)
    # What only a writer of the same family can use, such as MNE's `Info` with the electrodes' places.
    native: Any = None
