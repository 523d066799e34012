"""The perceptron learner."""

from typing import Any

import numpy as np

from natgrad.compiled import CALL_SECONDS
from natgrad.config import given
from natgrad.errors import ChunkError
from natgrad.eta import new_schedule, set_schedule
from natgrad.handle import handle_of
from natgrad.jit import prepare
from natgrad.learner import Step
from natgrad.perceptron.activation import CODES
from natgrad.perceptron.closed_form import new_closed_form
from natgrad.perceptron.config import PerceptronConfig
from natgrad.perceptron.race import new_race, unite
from natgrad.perceptron.step import State, first_improbable, step
from natgrad.result import Array, Event, Status, finite
from natgrad.simd import zeros
from natgrad.state import record, scalars
from natgrad.supervised.features import check_features
from natgrad.supervised.fisher import new_fisher
from natgrad.supervised.learner import Supervised
from natgrad.supervised.rates import CONVERGED, first_eta

# Tracking: η is this many times what 1/t would be.
_TRACKING = 16


class Perceptron(Supervised[PerceptronConfig, State]):
    """Learns y = f(weights · x + bias) as well as a batch fit would, and follows it if it changes.

    >>> rng = np.random.default_rng(0)
    >>> x = rng.normal(size=(5000, 2)) * [1000, 0.01]
    >>> y = x @ [0.002, -300] + 5 + 0.1 * rng.normal(size=5000)
    >>> unit = Perceptron(inputs=2)
    >>> out = unit.process(np.column_stack([x, y]))
    >>> unit.status, f"{unit.weights[0]:.3f} {unit.weights[1]:.0f} {unit.bias:.1f}"
    ('converged', '0.002 -300 5.0')
    """

    config_type = PerceptronConfig
    examples = (
        {"inputs": 9},
        {"inputs": 2, "lags": 2, "target_lags": 1},
        {"inputs": 3, "lags": 1, "metric": "closed_form"},
    )
    _fixed = (*Supervised._fixed, "race.floors", "unit.activation", "unit.cancelling")

    def __init__(self, /, inputs: int | None = None, **settings: Any) -> None:
        super().__init__(**settings, **given(inputs=inputs))

    @property
    def weights(self) -> Array:
        """(features,), in the inputs' own units."""
        return self.learned()["weights"]

    @property
    def bias(self) -> float:
        return float(self.learned()["bias"])

    @property
    def eta(self) -> float:
        return 0.0 if self._config.frozen else finite(self._unit.eta)

    @property
    def status(self) -> Status:
        rows, eta, parameters = self._unit.rows, self._unit.eta, len(self._state.race.weights)
        if rows < parameters:
            return "warming_up"
        if eta * rows > _TRACKING and eta * parameters > CONVERGED / 10:
            return "tracking"
        return "converged" if eta * parameters <= CONVERGED else "converging"

    def learned(self) -> dict[str, Array]:
        race = self._state.race
        together = (race.weights * race.shares).sum(axis=1)
        weights = together[:-1]
        return {
            "weights": weights,
            "bias": np.array(together[-1] - (weights * self._features.origin[: len(weights)]).sum()),
        }

    def health(self) -> dict[str, Any]:
        return super().health() | {"targets_out_of_range": bool(self._unit.exceeded)}

    def cost(self, rows: int) -> float:
        return CALL_SECONDS + rows * self._row_seconds

    def _initial_state(self) -> State:
        config = self._config
        features, noise = self._shared_parts()
        parameters, width = config.features + 1, len(features.x)
        fisher = new_fisher(parameters if config.metric == "recursive" else 0)._replace(
            d=zeros(width, np.float64)
        )
        cancelling = config.lags > 0 and not config.target_lags and config.activation == "linear"
        unit = record(
            activation=CODES[config.activation], cancelling=int(cancelling),
            rows=0, eta=1.0, low=1e300, high=-1e300, excess=0.0, excess_squares=0.0, exceeded=0, report_due=0,
        )  # fmt: skip
        race, mean = new_race(parameters), zeros(width, np.float64)
        state = State(features, fisher, new_closed_form(width), race, mean, noise, new_schedule(), unit)
        self._handle, self._unit = handle_of(state), scalars(unit)
        self._row_seconds = 2e-7 + 1e-8 * parameters + 5e-10 * fisher.inverse.size
        prepare(first_improbable, self._describe().accept([]))
        return state

    def _configure(self, previous: PerceptronConfig | None) -> None:
        state, rule = self._state, self._config.eta
        set_schedule(state.schedule, rule, self._config.frozen)
        if previous is None or previous.eta != rule:
            most = 1 / len(state.race.weights) if rule.rule == "amari" else 1.0
            state.unit["eta"] = first_eta(rule, state.unit["rows"], min(state.unit["eta"], most))
            unite(state.race, state.unit["eta"])

    def _step(self, rows: Array, gap: bool) -> Step:
        if self._config.activation == "logistic" and (row := first_improbable(rows)) >= 0:
            raise ChunkError(f"a logistic target must lie from 0 to 1, got {rows[row, -1]:g} in row {row}")
        return super()._step(rows, gap)

    def _run(self, rows: Array, first: int, arrays: dict[str, Array]) -> int:
        return step(self._handle, rows, first, arrays["signals"], arrays["eta"])

    def _attend(self, row: int) -> list[Event]:
        events = super()._attend(row)
        if self._unit.report_due:
            self._unit.report_due = 0
            message = "Targets keep lying beyond ±1, which a bipolar output cannot reach. Rescale them."
            events.append(Event(row, "targets_out_of_range", message))
        return events

    def _check_state(self) -> None:
        check_features(self._features)
