"""What a learner gives back."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

from numpy.typing import NDArray

Array = NDArray[Any]
Status = Literal["warming_up", "converging", "converged", "tracking"]


def error_db(ratio: float) -> float:
    """A power ratio as a figure for `health`: finite, from −100 to 0. NaN counts as the worst."""
    return 10 * math.log10(max(ratio, 1e-10)) if ratio < 1 else 0.0


def finite(value: float) -> float:
    """A figure that JSON can hold, whatever has become of the state: 0 for NaN and infinity."""
    return float(value) if math.isfinite(value) else 0.0


@dataclass(frozen=True, slots=True)
class Event:
    """Something that happened at a row of the stream. `data` holds JSON values only."""

    row: int
    code: str
    message: str
    data: dict[str, Any] = field(default_factory=dict)


@dataclass(slots=True, eq=False)
class Result:
    """The answer to one chunk: named arrays, each also an attribute (`out.signals`, `out.eta`).

    `start` is the stream index of the chunk's first row, and `output_start` that of the first row of
    `signals`. They differ only where a learner decimates.
    """

    start: int
    output_start: int
    arrays: dict[str, Array]
    events: list[Event]

    def __getattr__(self, name: str) -> Array:
        if name == "arrays":  # Unset while copy or pickle rebuilds the object.
            raise AttributeError(name)
        try:
            return self.arrays[name]
        except KeyError:
            raise AttributeError(f"no output {name!r}; this result has {', '.join(self.arrays)}") from None
