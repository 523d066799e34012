"""Small kinds of learner that exist only in tests. The service has never heard of them.

`python -m tests.toys serve` is the real command, with these kinds registered.
"""

import time
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

import natgrad
from natgrad.config import LIVE

REAL = (np.dtype(np.float32), np.dtype(np.float64))
COMPLEX = (np.dtype(np.complex64), np.dtype(np.complex128))
# Samples that make `Summer` report an event, refuse the chunk, and fail as a bug would.
SPIKE, REFUSED, BUG = 1e6, -1e6, -2e6
GATE_SECONDS = 60


class State(NamedTuple):
    memory: Any


class Toy(natgrad.Learner):
    status = "converging"

    @property
    def eta(self):
        return 1 / (1 + self.position)

    def learned(self):
        return {"memory": self._state.memory.copy(), "bias": np.array(self.eta)}

    def health(self):
        return {"bad_rows": 0}

    def cost(self, rows):
        return rows * 1e-7

    def _etas(self, rows):
        return (1 / (1 + self.position + np.arange(len(rows)))).astype(np.float32)

    def _configure(self, previous):
        pass

    def _check_state(self):
        pass


class SummerConfig(natgrad.Config):
    kind: Literal["summer"] = "summer"
    channels: int = Field(ge=1, le=512)
    gain: float = Field(default=1.0, json_schema_extra=LIVE)
    copies: bool = Field(default=False, json_schema_extra=LIVE)


class Summer(Toy):
    """A running sum, so a row that is lost, repeated or out of order shows in every later output."""

    config_type = SummerConfig
    examples = ({"channels": 1},)

    def _describe(self):
        extra = ("copies",) if self.config.copies else ()
        return natgrad.Layout(self.config.channels, REAL, ("signals", "eta", *extra))

    def _initial_state(self):
        return State(np.zeros(self.config.channels))

    def _step(self, rows, gap):
        if (rows == REFUSED).any():
            raise natgrad.ChunkError("this value is refused")
        if (rows == BUG).any():
            raise ZeroDivisionError("a bug in the learner")
        events = [natgrad.Event(self.position, "gap", "rows were lost")] if gap else []
        for row, channel in np.argwhere(rows == SPIKE).tolist():
            events.append(
                natgrad.Event(self.position + row, "spike", "a spike of 1 µV", {"channel": channel})
            )
        memory = self._state.memory
        sums = np.cumsum(np.vstack([memory, np.where(np.isfinite(rows), rows, 0)]), axis=0)
        memory[:] = sums[-1]
        signals = np.where(np.isfinite(rows), self.config.gain * sums[1:], np.nan).astype(np.float32)
        extra = {"copies": rows.astype(np.float64)} if self.config.copies else {}
        return {"signals": signals, "eta": self._etas(rows), **extra}, events


class RadioConfig(natgrad.Config):
    kind: Literal["radio"] = "radio"
    channels: int = Field(ge=1, le=8)


class Radio(Toy):
    """Complex samples, given back four rows late, and only every second one."""

    config_type = RadioConfig
    examples = ({"channels": 1},)
    delay = 4

    def _describe(self):
        return natgrad.Layout(self.config.channels, COMPLEX, decimation=2)

    def _initial_state(self):
        return State(np.zeros((self.delay, self.config.channels), np.complex128))

    def _step(self, rows, gap):
        line = np.vstack([self._state.memory, rows])
        self._state.memory[:] = line[len(rows) :]
        signals = line[self.position % 2 : len(rows) : 2].astype(np.complex64)
        return {"signals": signals, "eta": self._etas(rows)}, []


class GatedConfig(SummerConfig):
    kind: Literal["gated"] = "gated"
    folder: str = ""


class Gated(Summer):
    """A costly kind: a chunk takes until the test creates the file `open` in `folder`."""

    config_type = GatedConfig

    def cost(self, rows):
        return GATE_SECONDS

    def _step(self, rows, gap):
        if folder := self.config.folder:
            Path(folder, "entered").touch()
            wait_until(Path(folder, "open").exists)
        return super()._step(rows, gap)


class SluggishConfig(SummerConfig):
    kind: Literal["sluggish"] = "sluggish"


class Sluggish(Summer):
    """Cheap enough to run on the event loop, but slower than a client can send."""

    config_type = SluggishConfig

    def _step(self, rows, gap):
        time.sleep(0.0005)
        return super()._step(rows, gap)


def wait_until(condition):
    deadline = time.monotonic() + GATE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)


if __name__ == "__main__":
    from natgrad_cli.main import app

    for toy in (Summer, Radio, Gated, Sluggish):
        natgrad.register(toy)
    app()
