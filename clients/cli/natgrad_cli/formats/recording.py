"""A recording, whichever format it is in."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, field, replace
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from natgrad_cli.formats.blocks import block_rows, spans

Array = NDArray[Any]
Role = Literal["signal", "time", "counter", "marker", "status", "accelerometer", "text", "other"]
# The roles whose values mean nothing unless they are exact.
CODES = ("counter", "marker", "status")
# What MNE calls a place where two stretches were joined, and then what EEGLAB and BrainVision do.
GAP = "EDGE boundary"
GAP_TEXTS = (GAP, "BAD boundary", "boundary", "New Segment/")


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


def gap_rows(annotations: Iterable[Annotation], rate: float) -> list[int]:
    # EEGLAB puts a boundary half a row before the first row after it.
    return [int(mark.onset * rate + 0.75) for mark in annotations if mark.text in GAP_TEXTS]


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
    # The values of rows `start` to `stop`, as in a block. They are read anew each time, so memory stays flat.
    read: Callable[[int, int], Array]
    _: KW_ONLY
    # The same for a block's `text`.
    read_text: Callable[[int, int], dict[int, Array]] | None = None
    # The rows before which others were lost.
    gaps: list[int] = field(default_factory=list)
    # The indices of the columns to process, in order.
    signals: list[int] = field(default_factory=list)
    is_complex: bool = False
    annotations: list[Annotation] = field(default_factory=list)
    start: datetime | None = None
    # Every file that it is read from, which no output may replace.
    files: list[Path] = field(default_factory=list)
    # What the user should be told of how it was read.
    notes: list[str] = field(default_factory=list)
    # What only a writer of the same family can use, such as MNE's `Info` with the electrodes' places.
    native: Any = None

    def __post_init__(self) -> None:
        self.gaps = sorted({row for row in self.gaps if 0 < row < self.rows})

    def gap_at(self, row: int) -> bool:
        return bisect_left(self.gaps, row) < bisect_right(self.gaps, row)

    def unbroken(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        """These rows, as spans with no gap inside."""
        inside = self.gaps[bisect_right(self.gaps, start) : bisect_left(self.gaps, stop)]
        return pairwise([start, *inside, stop])

    def block(self, start: int, stop: int) -> Block:
        text = self.read_text(start, stop) if self.read_text else None
        return Block(self.read(start, stop), self.gap_at(start), text)

    def blocks(self, start: int = 0, stop: int | None = None) -> Iterator[Block]:
        """Each gap comes at the start of one."""
        for first, last in self.unbroken(start, self.rows if stop is None else stop):
            for span in spans(first, last, block_rows(len(self.columns))):
                yield self.block(*span)

    def only(self, places: list[int]) -> "Recording":
        """The numbers of these columns, all as signals."""
        signals = list(range(len(places)))

        def read(start: int, stop: int) -> Array:
            if places == list(range(len(self.columns))):
                return np.ascontiguousarray(self.read(start, stop))
            # Many rows of a few columns may be too many of all.
            parts = spans(start, stop, block_rows(len(self.columns)))
            return np.concatenate([self.read(*span).take(places, axis=1) for span in parts])

        columns = [self.columns[place] for place in places]
        return replace(self, columns=columns, read=read, read_text=None, signals=signals)
