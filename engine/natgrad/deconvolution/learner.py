"""The deconvolution learner."""

import math
from typing import Any

import numpy as np

from natgrad.blas import one_thread
from natgrad.chunk import Layout
from natgrad.config import given
from natgrad.deconvolution.config import DeconvolutionConfig
from natgrad.deconvolution.score import BLOCK, score_blocks
from natgrad.deconvolution.state import State, new_state, samples
from natgrad.deconvolution.step import step
from natgrad.deconvolution.supervisor import Supervisor
from natgrad.deconvolution.validation import check_state
from natgrad.deconvolution.window import estimation_error
from natgrad.eta import set_schedule
from natgrad.handle import handle_of
from natgrad.learner import Learner, Step
from natgrad.result import Array, Event, Status, error_db, finite

# The expected ISI at which a learner calls itself converged.
CONVERGED_DB = -20.0
# A memory this many times shorter than the time since the last change means that something is drifting.
_TRACKING = 16
_SHAPE_NAMES = ("flat", "linear", "peaked")
_NO_ROWS = np.frombuffer(b"", np.complex128).reshape(0, 0)
_NO_OUTPUTS = (np.empty((0, 0), np.float32), np.empty(0, np.float32))


class Deconvolution(Learner[DeconvolutionConfig, State]):
    """Recovers white sources from their echoes and cross-talk, with no training symbols.

    >>> rng = np.random.default_rng(0)
    >>> echoes = [0.4, 1.0, -0.5j]
    >>> symbols = 1j ** rng.integers(4, size=10_000)
    >>> equaliser = Deconvolution(channels=1, iq=True)
    >>> out = equaliser.process(np.convolve(symbols, echoes))
    >>> gains = np.sort(np.abs(np.convolve(equaliser.filters[:, 0, 0], echoes)))
    >>> equaliser.status, bool(gains[-2] < 0.01 * gains[-1])
    ('converged', True)
    """

    config_type = DeconvolutionConfig
    examples = (
        {"channels": 2, "taps": 6},
        {"channels": 2, "sources": 1, "taps": 7, "iq": True, "samples_per_symbol": 2},
    )
    _fixed = ("schedule.", "sizes")

    def __init__(self, /, channels: int | None = None, **settings: Any) -> None:
        super().__init__(**settings, **given(channels=channels))

    @property
    def filters(self) -> Array:
        """(taps, outputs, channels), in the input's own units: y(t) = Σₚ filters[p] (x(t − p) − offset)."""
        config = self._config
        weights = samples(self._state.weights, config).reshape(config.outputs, config.span, -1)
        return np.ascontiguousarray((weights * self._state.inputs.active)[:, ::-1].transpose(1, 0, 2))

    @property
    def offset(self) -> Array:
        """(channels,): the DC that is taken off the input. It is zero unless there clearly is one."""
        return samples(self._state.offset, self._config).copy()

    @property
    def delay(self) -> int:
        return self._config.span // 2

    @property
    def eta(self) -> float:
        return float(self._state.counts["eta"])

    @property
    def status(self) -> Status:
        counts, outputs = self._state.counts, self._state.outputs
        if not counts["search_eta"]:
            return "warming_up"
        if outputs.suspicion.max() >= 0.5 or not outputs.locked.all():
            return "converging"
        if self._memory().min() * _TRACKING < min(self._symbols(), 2**17):
            return "tracking"
        return "converged" if self._isi_db() <= CONVERGED_DB else "converging"

    def learned(self) -> dict[str, Array]:
        return {"filters": self.filters, "offset": self.offset}

    def health(self) -> dict[str, Any]:
        state = self._state
        drift = state.outputs.drift * state.outputs.locked
        return {
            "excess_isi_db": round(self._isi_db(), 1),
            "acquired": np.flatnonzero(state.outputs.locked).tolist(),
            "scores": [_SHAPE_NAMES[shape] for shape in state.outputs.shape],
            "clock_ppm": [finite(ppm) for ppm in np.round(-1e6 * drift / 2, 1)],
            "acquisitions": int(state.counts["acquisitions"]),
            "set_aside": np.flatnonzero(state.inputs.active == 0).tolist(),
            "bad_rows": int(state.inputs.counts["bad"]),
        }

    def cost(self, rows: int) -> float:
        config, counts = self._config, self._state.counts
        products = config.width * max(config.outputs, 2) * config.parts**2
        visit = 3e-3 + 1e-9 * products * len(self._state.past) + 1e-9 * config.width**3
        blocks = (counts["fill"] + rows) // (BLOCK * config.samples_per_symbol)
        # An alarm may come at any block, but acquisition starts no sooner than some blocks after it.
        busy = counts["blocks"] + blocks >= counts["due"] or counts["wear"] > 0.9 or blocks > 4
        visits = min(blocks, len(self._supervisor.stages) + blocks // 16) if busy else 0
        block = 2e-5 + 1e-9 * (config.width * config.parts) ** 2
        return float(2e-5 + rows * (1e-7 + 1e-10 * products) + blocks * block + visits * visit)

    def _initial_state(self) -> State:
        state = new_state(self._config)
        self._handle, self._supervisor = handle_of(state), Supervisor(self._config, state)
        self._supervisor.begin()
        # Compiled now, so that the first stage of acquisition does not wait for it.
        nothing = np.empty((0, 0, 0), np.complex128)
        score_blocks(nothing, nothing, state.outputs.shape, 1, np.empty((0, 0, 0)))
        return state

    def _describe(self) -> Layout:
        config = self._config
        dtype = np.dtype(np.complex128 if config.iq else np.float64)
        return Layout(config.channels, (dtype,), decimation=config.samples_per_symbol)

    def _configure(self, previous: DeconvolutionConfig | None) -> None:
        set_schedule(self._state.schedule, self._config.eta, self._config.frozen)
        self._state.counts["revised"] = 1
        step(self._handle, _NO_ROWS, 0, *_NO_OUTPUTS, 0)

    def _step(self, rows: Array, gap: bool) -> Step:
        config, stride = self._config, self._config.samples_per_symbol
        if gap:
            self._forget_rows()
        if not config.iq:
            rows = rows.astype(np.complex128)
            rows.setflags(write=False)
        phase = -self._position % stride
        signals = np.empty((-((phase - len(rows)) // stride), config.outputs * config.parts), np.float32)
        eta = np.empty(len(rows), np.float32)
        events: list[Event] = []
        done = 0
        while (done := step(self._handle, rows, done, signals, eta, phase)) >= 0:
            with one_thread:
                events += self._supervisor.attend(self._position + done)
        return {"signals": signals.view(np.complex64) if config.iq else signals, "eta": eta}, events

    def _forget_rows(self) -> None:
        """Empty the filters, and let nothing be learned across this place in the stream."""
        state, counts = self._state, self._state.counts
        state.line[:] = state.usable[:] = 0
        counts["tainted"] = self._config.span - 1
        rows = counts["blocks"] * BLOCK * self._config.samples_per_symbol + counts["fill"]
        state.past[(rows - 1) % len(state.past), 0] = np.nan

    def _check_state(self) -> None:
        check_state(self._config, self._state, self._position, len(self._supervisor.stages))

    def _symbols(self) -> int:
        """Since the last change."""
        return int(self._state.counts["blocks"] - self._state.counts["fresh_from"]) * BLOCK

    def _memory(self) -> Array:
        """The symbols that each output's weights average over."""
        eta, memory = self._config.eta, self._state.outputs.memory
        if eta.rule == "auto":
            return memory
        return np.full_like(
            memory, min(2 / eta.value if eta.rule == "constant" else math.inf, self._symbols() + 1)
        )

    def _isi_db(self) -> float:
        outputs = self._state.outputs
        errors = estimation_error(outputs.noise, outputs.curvature, self._config, self._memory())
        return error_db(np.where(outputs.locked, errors, 1).mean())
