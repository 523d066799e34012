"""The deconvolution learner."""

import math
from typing import Any

import numpy as np

from natgrad.chunk import Layout
from natgrad.compiled import CALL_SECONDS, Compiled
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
from natgrad.inputs import unused
from natgrad.jit import prepare
from natgrad.result import Array, Event, Status, error_db, finite
from natgrad.state import scalars

# The expected ISI at which a learner calls itself converged.
CONVERGED_DB = -20.0
# A memory this many times shorter than the time since the last change means that something is drifting.
_TRACKING = 16
# That time counts up to this many symbols, since the memory itself stops growing.
_LONG_AGO = 2**17
_SHAPE_NAMES = ("flat", "linear", "peaked")
_NO_ROWS = np.frombuffer(b"", np.float64).reshape(0, 0)
_NO_OUTPUTS = (np.empty((0, 0), np.float32), np.empty(0, np.float32))


class Deconvolution(Compiled[DeconvolutionConfig, State]):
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
        return float(self._counts.eta)

    @property
    def status(self) -> Status:
        outputs = self._state.outputs
        if not self._counts.search_eta:
            return "warming_up"
        if max(outputs.suspicion.tolist()) >= 0.5 or not all(outputs.locked.tolist()):
            return "converging"
        if min(self._memories()) * _TRACKING < min(self._symbols(), _LONG_AGO):
            return "tracking"
        return "converged" if self._isi_db() <= CONVERGED_DB else "converging"

    def learned(self) -> dict[str, Array]:
        return {"filters": self.filters, "offset": self.offset}

    def health(self) -> dict[str, Any]:
        outputs = self._state.outputs
        locked = outputs.locked.tolist()
        drifts = zip(outputs.drift.tolist(), locked, strict=True)
        return {
            "excess_isi_db": round(self._isi_db(), 1),
            "acquired": [i for i, found in enumerate(locked) if found],
            "scores": [_SHAPE_NAMES[shape] for shape in outputs.shape.tolist()],
            "clock_ppm": [
                finite(round(-1e6 * drift / 2, 1)) if drift and found else 0.0 for drift, found in drifts
            ],
            "acquisitions": self._counts.acquisitions,
            "set_aside": unused(self._state.inputs.active),
            "bad_rows": self._screened.bad,
        }

    def cost(self, rows: int) -> float:
        counts = self._counts
        blocks: int = (counts.fill + rows) // self._block_rows
        seconds = CALL_SECONDS + rows * self._row_seconds + blocks * self._block_seconds
        # An alarm may come at any block, but acquisition starts no sooner than some blocks after it.
        if blocks and (counts.blocks + blocks >= counts.due or counts.wear > 0.9 or blocks > 4):
            seconds += min(blocks, len(self._supervisor.stages) + blocks // 16) * self._visit_seconds
        return seconds

    def _initial_state(self) -> State:
        config = self._config
        state = new_state(config)
        self._handle, self._supervisor = handle_of(state), Supervisor(config, state)
        self._supervisor.begin()
        self._signals = config.outputs, np.dtype(np.complex64 if config.iq else np.float32)
        self._counts, self._screened = scalars(state.counts), scalars(state.inputs.counts)
        products = config.width * max(config.outputs, 2) * config.parts**2
        self._block_rows, self._row_seconds = BLOCK * config.samples_per_symbol, 1e-7 + 1e-10 * products
        self._block_seconds = 2e-5 + 1e-9 * (config.width * config.parts) ** 2
        self._visit_seconds = 3e-3 + 1e-9 * products * len(state.past) + 1e-9 * config.width**3
        blocks = np.empty((0, 0, 0), np.complex128)
        prepare(score_blocks, blocks, blocks, state.outputs.shape, 1, np.empty((0, 0, 0)))
        return state

    def _describe(self) -> Layout:
        config = self._config
        dtype = np.dtype(np.complex128 if config.iq else np.float64)
        return Layout(config.channels, (dtype,), decimation=config.samples_per_symbol)

    def _configure(self, previous: DeconvolutionConfig | None) -> None:
        set_schedule(self._state.schedule, self._config.eta, self._config.frozen)
        self._counts.revised = 1
        step(self._handle, _NO_ROWS, 0, *_NO_OUTPUTS)

    def _run(self, rows: Array, first: int, arrays: dict[str, Array]) -> int:
        signals = arrays["signals"]
        if self._config.iq:
            rows, signals = rows.view(np.float64), signals.view(np.float32)
        return step(self._handle, rows, first, signals, arrays["eta"])

    def _attend(self, row: int) -> list[Event]:
        return self._supervisor.attend(row)

    def _mark_gap(self) -> None:
        """Empty the filters, and let nothing be learned across this place in the stream."""
        state, counts = self._state, self._counts
        state.line[:] = state.usable[:] = 0
        counts.tainted = self._config.span - 1
        rows = counts.blocks * self._block_rows + counts.fill
        state.past[(rows - 1) % len(state.past), 0] = np.nan

    def _check_state(self) -> None:
        check_state(self._config, self._state, self._position, len(self._supervisor.stages))

    def _symbols(self) -> int:
        """Since the last change."""
        return int(self._counts.blocks - self._counts.fresh_from) * BLOCK

    def _memories(self) -> list[float]:
        """The symbols that each output's weights average over."""
        eta, memories = self._config.eta, self._state.outputs.memory.tolist()
        if eta.rule == "auto":
            return list(memories)
        return [min(2 / eta.value if eta.rule == "constant" else math.inf, self._symbols() + 1)] * len(
            memories
        )

    def _isi_db(self) -> float:
        outputs = self._state.outputs
        errors = estimation_error(outputs.noise, outputs.curvature, self._config).tolist()
        each = zip(errors, self._memories(), outputs.locked.tolist(), strict=True)
        return error_db(sum(error / memory if locked else 1 for error, memory, locked in each) / len(errors))
