"""The IVA learner."""

from contextlib import nullcontext
from typing import Any

import numpy as np

from natgrad.chunk import Layout
from natgrad.compiled import CALL_SECONDS, Compiled
from natgrad.config import given
from natgrad.eta import set_schedule
from natgrad.handle import handle_of
from natgrad.inputs import unused
from natgrad.iva.config import IVAConfig
from natgrad.iva.framing import Transform
from natgrad.iva.lanes import joined
from natgrad.iva.learning import ALARM, Learning
from natgrad.iva.memory import rate
from natgrad.iva.microphones import find_copies, screen_copies, switch_microphones
from natgrad.iva.spectra import give, take
from natgrad.iva.state import State, new_state
from natgrad.iva.step import step
from natgrad.iva.validation import check_state
from natgrad.jit import prepare
from natgrad.result import Array, Event, Status, error_db
from natgrad.state import scalars

# The change in the outputs over a period, against their power, at which a learner calls itself converged.
CONVERGED_DB = -15.0


class IVA(Compiled[IVAConfig, State]):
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
    _attending = nullcontext()  # The kernel stops at every frame, and only `recall` uses BLAS.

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
        return float(self._plan.eta)

    @property
    def status(self) -> Status:
        stored, marks = self._past.stored, self._watch
        if not self._fit.steps:
            return "warming_up"
        constant = self._config.eta.rule == "constant"
        if stored < marks.calm_at or (constant and stored >= 2 * self._learning.period):
            return "tracking"
        settled = error_db(marks.movement) <= CONVERGED_DB and marks.evidence < ALARM / 2
        return "converged" if settled else "converging"

    def learned(self) -> dict[str, Array]:
        return {"unmixing": self.unmixing}

    def health(self) -> dict[str, Any]:
        return {
            "movement_db": round(error_db(self._watch.movement), 1),
            "memory_seconds": round(self._past.age * self._hop / self._config.sample_rate, 2),
            "reference": self._plan.reference,
            "set_aside": unused(self._state.microphones.used),
            "bad_rows": self._screened.bad,
        }

    def cost(self, rows: int) -> float:
        frames: int = (self._framing.fill + rows) // self._hop
        return CALL_SECONDS + rows * 5e-8 + frames * self._frame_seconds

    def _initial_state(self) -> State:
        config = self._config
        state = new_state(config)
        self._handle = handle_of(state)
        self._signals = config.outputs, np.dtype(np.float32)
        self._plan, self._fit = scalars(state.output.plan), scalars(state.model.fit)
        self._past, self._watch = scalars(state.past.counts), scalars(state.watch.marks)
        self._framing, self._screened = scalars(state.framing.counts), scalars(state.inputs.counts)
        self._transform = Transform(state.framing)
        self._learning = Learning(config, state, self._handle)
        prepare(take, self._handle)
        prepare(find_copies, self._handle)
        prepare(give, self._handle, 0.0)
        self._frame, self._hop = config.frame_rows, config.hop
        self._frame_seconds = 2e-4 + config.bins * (8e-7 + 5e-8 * config.channels**3)
        return state

    def _describe(self) -> Layout:
        return Layout(self._config.channels, (np.dtype(np.float64),))

    def _configure(self, previous: IVAConfig | None) -> None:
        set_schedule(self._state.schedule, self._config.eta, self._config.frozen)
        self._set_eta()

    def _set_eta(self) -> None:
        idle = self._config.frozen or not self._fit.steps
        self._plan.eta = rate(self._handle, self._hop) * (not idle)

    def _run(self, rows: Array, first: int, arrays: dict[str, Array]) -> int:
        return step(self._handle, rows, first, arrays["signals"], arrays["eta"])

    def _attend(self, row: int) -> list[Event]:
        events = []
        if self._screened.switch_due:
            events += switch_microphones(self._learning, row)
            self._set_eta()
        if self._framing.fill == self._hop:
            events += self._finish_frame(row)
        return events

    def _mark_gap(self) -> None:
        """The rows already taken still come out, but no frame across the gap is learned from."""
        self._state.framing.flaws[-1] = self._frame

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
