"""A chunk and its result, whichever encoding carries them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from numpy.typing import NDArray

Array = NDArray[Any]
# The names of the arrays that a caller wants. None is all of them.
Outputs = Sequence[str] | None


@dataclass(slots=True, eq=False)
class Chunk:
    """Rows for a learner."""

    samples: Array
    # The stream index of the first row. None appends wherever the learner is.
    start: int | None = None
    # Rows were lost at the source before this chunk.
    gap: bool = False
    # The sender has the results of all rows before this one.
    confirmed: int | None = None
    # The learner that the sender means. None takes whichever has the id.
    incarnation: int | None = None
    # The binary frame that it came in, if it did.
    frame: bytes | None = None


@dataclass(frozen=True, slots=True)
class Flush:
    """Asks for the rows that a delayed learner still holds."""


@dataclass(frozen=True, slots=True)
class Event:
    """Something that happened at a row of the stream."""

    row: int
    code: str
    message: str
    data: dict[str, Any] = field(default_factory=dict)


@dataclass(slots=True, eq=False)
class Result:
    """The fields of the library's result, and where the learner stood after it.

    Each of `arrays` is also an attribute: `out.signals`, `out.eta`.
    """

    start: int
    output_start: int
    arrays: dict[str, Array]
    events: list[Event]
    # Rows processed, and how many of them would survive a crash.
    position: int
    durable: int
    incarnation: int

    def only(self, outputs: Outputs) -> Self:
        if outputs is None:
            return self
        return replace(self, arrays={name: array for name, array in self.arrays.items() if name in outputs})

    def __getattr__(self, name: str) -> Array:
        arrays: dict[str, Array] = object.__getattribute__(self, "arrays")
        if name not in arrays:
            raise AttributeError(f"no output {name!r}; this stream carries {list(arrays)}")
        return arrays[name]
