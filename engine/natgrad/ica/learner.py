"""The ICA learner."""

import math
from typing import Any, NamedTuple

import numpy as np

from natgrad.blas import one_thread
from natgrad.chunk import Layout
from natgrad.compiled import CALL_SECONDS, Compiled
from natgrad.config import given
from natgrad.eta import set_schedule
from natgrad.handle import handle_of
from natgrad.ica import supervisor
from natgrad.ica.accuracy import median_cross_talk
from natgrad.ica.choices import Choices, Chooser, new_choices
from natgrad.ica.config import ICAConfig
from natgrad.ica.handover import is_searching
from natgrad.ica.revision import Records, Reviser, new_records
from natgrad.ica.state import WARMING, Core, new_core
from natgrad.ica.step import step
from natgrad.ica.validation import FIXED, check_state
from natgrad.result import Array, Event, Status, error_db
from natgrad.state import scalars

# The expected cross-talk at which a learner calls itself converged.
CONVERGED_DB = -20.0
# Replay can start at any row, but only a longer chunk than this has time to be slow after that.
_SHORT_CHUNK, _USUAL_REPLAY = 512, 100
# Under a constant η a learner is tracking once it has renewed its weights this many times.
_RENEWALS = 8

_SINGLE, _DOUBLE = np.dtype(np.float32), np.dtype(np.float64)
_NO_SINGLES, _NO_DOUBLES = (np.frombuffer(b"", dtype).reshape(0, 0) for dtype in (_SINGLE, _DOUBLE))
_NOT_CLEANED = np.empty((0, 0))
_NO_OUTPUTS = (np.empty((0, 0), _SINGLE), np.empty(0, _SINGLE), _NOT_CLEANED)


class State(NamedTuple):
    core: Core
    records: Records
    choices: Choices


class ICA(Compiled[ICAConfig, State]):
    """Separates instantaneous mixtures of independent sources, in one pass.

    >>> rng = np.random.default_rng(0)
    >>> mixing = rng.normal(size=(4, 4))
    >>> ica = ICA(channels=4)
    >>> out = ica.process(rng.laplace(size=(20_000, 4)) @ mixing.T)
    >>> gains = np.sort(np.abs(ica.unmixing @ mixing))
    >>> ica.status, bool((gains[:, -2] < 0.03 * gains[:, -1]).all())
    ('converged', True)
    """

    config_type = ICAConfig
    examples = (
        {"channels": 3},
        {
            "channels": 11,
            "components": 5,
            "sample_rate": 128,
            "passthrough": [10],
            "clean": {"components": [1], "blinks": True},
        },
    )
    _fixed = FIXED

    def __init__(self, /, channels: int | None = None, **settings: Any) -> None:
        super().__init__(**settings, **given(channels=channels))

    @property
    def rank(self) -> int:
        """The components in use. Those beyond are zero."""
        return int(self._fit.rank)

    @property
    def unmixing(self) -> Array:
        """(components, channels): the weights in force, for the high-passed input in its own units."""
        return self._full_width(self._reviser.unmixing().T).T

    @property
    @one_thread
    def mixing(self) -> Array:
        """(channels, components): each column is a component's pattern over the channels."""
        return self._full_width(self._reviser.mixing())

    @property
    def variance_share(self) -> Array:
        """Each component's share of the variance that all of them put on the channels."""
        return self.learned()["variance_share"]

    @property
    def kurtosis(self) -> Array:
        """Each component's excess kurtosis: 0 for a Gaussian, high for blinks and heartbeats."""
        return self.learned()["kurtosis"]

    @property
    def set_aside(self) -> list[int]:
        """The channels that are flat or missing, and not in use."""
        sensors = self._state.core.sensors
        return np.flatnonzero(sensors.unmixed > sensors.active).tolist() if self._screened.aside else []

    @property
    def removed(self) -> list[int]:
        """The components now taken out of `cleaned`."""
        return [] if self._config.clean is None else self._chooser.removed()

    @property
    def eta(self) -> float:
        return float(self._plan.eta)

    @property
    def status(self) -> Status:
        fit, eta = self._fit, self._config.eta
        if fit.phase == WARMING:
            return "converging" if fit.rank else "warming_up"
        if fit.memory < self._drift.ceiling or (eta.rule == "constant" and fit.age * eta.value >= _RENEWALS):
            return "tracking"
        doubtful = self._monitor.suspicion >= self._monitor.patience / 2
        doubtful |= is_searching(self._state.core.model.score.curvature, fit.rank, fit.age)
        return "converged" if self._cross_talk_db() <= CONVERGED_DB and not doubtful else "converging"

    @one_thread
    def learned(self) -> dict[str, Array]:
        unmixing, mixing = self.unmixing, self.mixing
        squares = (self._reviser.sample() @ unmixing.T) ** 2
        variances = squares.sum(axis=0) / max(len(squares), 1)
        fourths = np.einsum("ti,ti->i", squares, squares) / max(len(squares), 1)
        powers = variances * (mixing**2).sum(axis=0)
        return {
            "unmixing": unmixing,
            "mixing": mixing,
            "variance_share": powers / (powers.sum() or 1),
            "kurtosis": np.where(variances > 0, fourths / (variances**2 + 1e-300) - 3, 0.0),
        }

    def health(self) -> dict[str, Any]:
        return {
            "rank": self._fit.rank,
            "cross_talk_db": round(self._cross_talk_db(), 1),
            "set_aside": self.set_aside,
            "bad_rows": self._screened.bad,
            "wild_rows": self._screened.wild,
            "removed": self.removed,
            "suspended": [] if self._config.clean is None else self._chooser.suspended(),
        }

    def cost(self, rows: int) -> float:
        plan, past = self._plan, self._past
        passes = 2 + plan.quota if rows <= _SHORT_CHUNK else _USUAL_REPLAY
        seconds: float = self._least_seconds + rows * passes * self._pass_seconds
        return seconds + self._review_seconds if past.clock + past.fill + rows >= plan.review_at else seconds

    @one_thread
    def _initial_state(self) -> State:
        config = self._config
        state = State(new_core(config), new_records(config), new_choices(config))
        self._handle = handle_of(state.core)
        self._reviser = Reviser(config, state.core, state.records)
        self._chooser = Chooser(self._reviser, state.choices)
        self._signals = config.outputs, _SINGLE
        core = state.core
        self._fit, self._plan, self._monitor = map(scalars, (core.model.fit, core.solver.plan, core.monitor))
        self._past, self._drift = scalars(core.past.counts), scalars(core.drift.counts)
        self._screened = scalars(core.sensors.counts)
        self._cross_talk_at, self._cross_talk = -1, 0.0
        self._pass_seconds = 2e-8 + 8e-11 * config.channels * config.outputs
        # A restart, which takes a decomposition, cannot be foreseen. A routine review can.
        self._least_seconds = CALL_SECONDS + 1e-9 * config.channels**3
        self._review_seconds = 1e-4 * (4 + config.channels)
        if config.initial_unmixing is not None:
            self._reviser.begin_with(np.array(config.initial_unmixing))
        return state

    def _describe(self) -> Layout:
        extra = () if self._config.clean is None else ("cleaned",)
        return Layout(self._config.channels, (_SINGLE, _DOUBLE), ("signals", "eta", *extra))

    @one_thread
    def _configure(self, previous: ICAConfig | None) -> None:
        config, core = self._config, self._state.core
        set_schedule(core.solver.schedule, config.eta, config.frozen)
        if previous is not None and previous.frozen and not config.frozen:
            supervisor.thaw(self._reviser)
        if config.clean != (cleaned_before := previous.clean if previous else None):
            self._chooser.choose(config.clean, cleaned_before)
        self._resume()

    def _run(self, rows: Array, first: int, arrays: dict[str, Array]) -> int:
        singles, doubles = (rows, _NO_DOUBLES) if rows.itemsize == 4 else (_NO_SINGLES, rows)
        cleaned = arrays.get("cleaned", _NOT_CLEANED)
        return step(self._handle, singles, doubles, first, arrays["signals"], arrays["eta"], cleaned)

    def _attend(self, row: int) -> list[Event]:
        self._reviser.row, self._reviser.events = row, []
        supervisor.review(self._reviser)
        self._chooser.review()
        self._resume()
        return self._reviser.events

    def _mark_gap(self) -> None:
        self._screened.primed = 0

    def _resume(self) -> None:
        """Tell the kernel when to stop next, and have it take up what has changed."""
        core = self._state.core
        core.solver.plan["review_at"] = min(supervisor.due_at(self._reviser), self._chooser.due_at)
        core.solver.plan["revised"] = 1
        step(self._handle, _NO_SINGLES, _NO_DOUBLES, 0, *_NO_OUTPUTS)

    def _check_state(self) -> None:
        check_state(self._reviser, self._state.choices, self._position)

    def _cross_talk_db(self) -> float:
        fit, eta = self._fit, self._config.eta
        memory = min(fit.memory, 2 / eta.value if eta.rule == "constant" else math.inf)
        if fit.phase == WARMING or not memory:
            return 0.0
        if self._cross_talk_at != (position := self._position):  # `status` and `health` both ask.
            self._cross_talk = median_cross_talk(self._state.core.model.score.curvature[: fit.rank])
            self._cross_talk_at = position
        return error_db(self._cross_talk * fit.usual / memory)

    def _full_width(self, columns: Array) -> Array:
        matrix = np.zeros((len(columns), self._signals[0]))
        matrix[:, : columns.shape[1]] = columns
        return matrix
