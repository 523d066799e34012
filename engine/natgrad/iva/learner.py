"""The IVA learner."""

from typing import Any

import numpy as np

from natgrad.chunk import Layout
from natgrad.config import given
from natgrad.eta import set_schedule
from natgrad.handle import handle_of
from natgrad.iva.compiling import compile_frame_kernels
from natgrad.iva.config import IVAConfig
from natgrad.iva.framing import Transform, exchange
from natgrad.iva.lanes import joined
from natgrad.iva.learning import ALARM, Learning
from natgrad.iva.memory import rate
from natgrad.iva.microphones import find_copies, screen_copies, switch_microphones
from natgrad.iva.spectra import give, take
from natgrad.iva.state import State, new_state
from natgrad.iva.validation import check_state
from natgrad.learner import Learner, Step
from natgrad.result import Array, Event, Status, error_db

# The change in the outputs over a period, against their power, at which a learner calls itself converged.
CONVERGED_DB = -15.0


class IVA(Learner[IVAConfig, State]):
    """Separates talkers in a reverberant room, live. The outputs sum to microphone 0, `delay` rows later.

    >>> x = np.random.default_rng(0).laplace(size=(16_000, 2))
    >>> iva = IVA(channels=2, sample_rate=16_000)
    >>> signals = iva.process(x).signals
    >>> iva.delay, bool(np.allclose(signals[2048:].sum(axis=1), x[:-2048, 0], atol=1e-4))
    (2048, True)
    """

    config_type = IVAConfig
    examples = (
        {"channels": 2, "sample_rate": 2000},
        {"channels": 3, "sample_rate": 48_000, "frame": 200, "talkers": 2},
    )
    _fixed = ("schedule.",)

    def __init__(
        self, /, channels: int | None = None, sample_rate: float | None = None, **settings: Any
    ) -> None:
        super().__init__(**settings, **given(channels=channels, sample_rate=sample_rate))

    @property
    def delay(self) -> int:
        return self._frame

    @property
    def unmixing(self) -> Array:
        """(bins, outputs, channels), complex: the filters in force at `np.fft.rfftfreq(3 * delay // 2)`."""
        output = self._state.output
        return joined(output.filters[output.shown], self._config.bins)

    @property
    def eta(self) -> float:
        return float(self._state.output.plan["eta"])

    @property
    def status(self) -> Status:
        state, marks = self._state, self._state.watch.marks
        if not state.model.fit["steps"]:
            return "warming_up"
        stored = state.past.counts["stored"]
        if stored < marks["calm_at"] or (
            self._config.eta.rule == "constant" and stored >= 2 * self._learning.period
        ):
            return "tracking"
        settled = self._movement_db() <= CONVERGED_DB and marks["evidence"] < ALARM / 2
        return "converged" if settled else "converging"

    def learned(self) -> dict[str, Array]:
        return {"unmixing": self.unmixing}

    def health(self) -> dict[str, Any]:
        state = self._state
        return {
            "movement_db": round(self._movement_db(), 1),
            "memory_seconds": round(
                float(state.past.counts["age"]) * self._hop / self._config.sample_rate, 2
            ),
            "reference": int(state.output.plan["reference"]),
            "set_aside": np.flatnonzero(state.microphones.used == 0).tolist(),
            "bad_rows": int(state.inputs.counts["bad"]),
        }

    def cost(self, rows: int) -> float:
        frames = (int(self._state.framing.counts["fill"]) + rows) // self._hop
        return 1e-5 + rows * 5e-8 + frames * self._frame_seconds

    def _initial_state(self) -> State:
        config = self._config
        state = new_state(config)
        self._handle = handle_of(state)
        self._parts = handle_of(state.framing), handle_of(state.inputs)
        self._transform = Transform(state.framing)
        self._learning = Learning(config, state, self._handle)
        compile_frame_kernels(self._handle)
        self._frame, self._hop = config.frame_rows, config.hop
        self._frame_seconds = 2e-4 + config.bins * (8e-7 + 5e-8 * config.channels**3)
        return state

    def _describe(self) -> Layout:
        return Layout(self._config.channels, (np.dtype(np.float64),))

    def _configure(self, previous: IVAConfig | None) -> None:
        set_schedule(self._state.schedule, self._config.eta, self._config.frozen)
        self._set_eta()

    def _set_eta(self) -> None:
        idle = self._config.frozen or not self._state.model.fit["steps"]
        self._state.output.plan["eta"] = rate(self._handle, self._hop) * (not idle)

    def _step(self, rows: Array, gap: bool) -> Step:
        state = self._state
        signals, eta = (
            np.empty((len(rows), self._config.outputs), np.float32),
            np.empty(len(rows), np.float32),
        )
        events: list[Event] = []
        if gap:  # The rows already taken still come out, but no frame across the gap is learned from.
            state.framing.flaws[-1] = self._frame
        done = 0
        while done < len(rows):
            start, done = done, exchange(*self._parts, rows, done, signals)
            eta[start:done] = state.output.plan["eta"]
            if state.inputs.counts["switch_due"]:
                events += switch_microphones(self._learning, self._position + done)
                self._set_eta()
            if state.framing.counts["fill"] == self._hop:
                events += self._finish_frame(self._position + done)
        return {"signals": signals, "eta": eta}, events

    def _finish_frame(self, row: int) -> list[Event]:
        self._transform.analyse(self._state.scratch.heard)
        level = take(self._handle)
        events = []
        if level and not self._config.frozen:
            events += screen_copies(self._learning, find_copies(self._handle), row)
            events += self._learning.learn(level, row)
        self._set_eta()
        give(self._handle, level)
        self._transform.advance(self._state.scratch.spoken)
        return events

    def _check_state(self) -> None:
        check_state(self._config, self._state, self._position)

    def _movement_db(self) -> float:
        return error_db(self._state.watch.marks["movement"])
