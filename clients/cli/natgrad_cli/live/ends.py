"""What every source gives and every sink takes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from threading import Event
from typing import Any, NamedTuple

import numpy as np

from natgrad_cli.formats.columns import numbered
from natgrad_cli.formats.recording import Array, Column

# The longest that a source waits before it looks whether it should stop.
POLL_SECONDS = 0.1
# Sources that choose their own chunks take this much: little latency, and few enough round trips.
CHUNK_SECONDS = 0.02


class Rows(NamedTuple):
    values: Array  # (rows, columns)
    # When each row was taken, in seconds: by LSL's clock if it came over LSL, else by `time.monotonic`.
    times: Array
    # If rows were lost before these, how many; 0 if nobody knows.
    lost: int | None = None


@dataclass(frozen=True)
class Description:
    columns: list[Column]
    rate: float | None
    # The narrowest that holds every value.
    dtype: np.dtype[Any]
    # What kind of stream it is, as LSL has it, such as "EEG". Empty if the source does not say.
    content: str = ""
    # The source's `pylsl.StreamInfo`, if it has one.
    lsl: Any = None

    @property
    def names(self) -> list[str] | None:
        """The columns' names, if they are the source's own and tell the columns apart."""
        names = [column.name for column in self.columns]
        made_up = names == [column.name for column in numbered(len(names))]
        return None if made_up or len(set(names)) < len(names) else names


@dataclass(frozen=True)
class Source:
    description: Description
    # The indices of the columns to process, in order.
    signals: list[int]
    # Yields rows, never none, until the source ends or the event is set.
    read: Callable[[Event], Iterator[Rows]]
    # A pipe or a file can be held back. A device goes on whether or not it is read.
    can_wait: bool


class Sink:
    """As it stands it discards its rows, for a stream that only learns."""

    # Whether it clips values beyond ±1.
    clips = False

    def write(self, rows: Rows) -> None:
        pass

    def close(self) -> None:
        pass
