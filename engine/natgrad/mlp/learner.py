"""The multilayer perceptron learner."""

from typing import Any

import numpy as np

from natgrad.compiled import CALL_SECONDS
from natgrad.config import given
from natgrad.eta import new_schedule, set_schedule
from natgrad.handle import handle_of
from natgrad.mlp.config import MLPConfig
from natgrad.mlp.network import layers, new_network
from natgrad.mlp.pace import HELD, MOST, new_pace
from natgrad.mlp.sample import check_sample, new_sample
from natgrad.mlp.start import rescale, start
from natgrad.mlp.step import REPLAY_ROWS, State, step
from natgrad.result import Array, Event, Status, finite
from natgrad.simd import zeros
from natgrad.state import record, require_among, scalars
from natgrad.supervised.features import check_admitted, check_features
from natgrad.supervised.fisher import new_fisher
from natgrad.supervised.learner import Supervised
from natgrad.supervised.rates import CONVERGED, first_eta

# On a stationary stream, `auto` has converged after this many rows for each parameter.
_SETTLING_EACH = 1000
# Old rows replayed for each early one: at most so many, and fewer where replays × parameters would pass this.
_MOST_REPLAYS, _REPLAY_BUDGET = 32, 2048


class MLP(Supervised[MLPConfig, State]):
    """Learns y = output_weights · f(hidden_weights x + hidden_bias) + output_bias, with f(u) = tanh(u/2).

    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(0, 300, size=(20_000, 1))
    >>> y = np.sin(x / 50) + 0.1 * rng.normal(size=x.shape)
    >>> network = MLP(inputs=1, hidden=4)
    >>> out = network.process(np.hstack([x, y]))
    >>> f"{np.std((out.signals - y)[-5000:]):.2f}"
    '0.10'
    """

    config_type = MLPConfig
    examples = ({"inputs": 4, "hidden": 3}, {"inputs": 2, "hidden": 2, "lags": 1, "target_lags": 1})
    _fixed = (*Supervised._fixed, "sample.counts.first", "progress.replays")

    def __init__(self, /, inputs: int | None = None, hidden: int | None = None, **settings: Any) -> None:
        super().__init__(**settings, **given(inputs=inputs, hidden=hidden))

    @property
    def eta(self) -> float:
        return 0.0 if self._config.frozen else finite(self._progress.eta)

    @property
    def status(self) -> Status:
        progress, parameters = self._progress, len(self._state.fisher.inverse)
        if not progress.started:
            return "warming_up"
        if progress.eta * parameters <= CONVERGED:
            return "converged"
        return "tracking" if progress.rows > _SETTLING_EACH * parameters else "converging"

    def learned(self) -> dict[str, Array]:
        with self._lock:
            first, second = layers(self._state.network, self._state.network.theta.copy())
            origin = self._features.origin[: self._config.features].copy()
        return {
            "hidden_weights": first[:, :-1].copy(),
            "hidden_bias": first[:, -1] - first[:, :-1] @ origin,
            "output_weights": second[:-1],
            "output_bias": np.array(second[-1]),
        }

    @property
    def hidden_weights(self) -> Array:
        """(hidden, features), in the inputs' own units."""
        return self.learned()["hidden_weights"]

    @property
    def hidden_bias(self) -> Array:
        return self.learned()["hidden_bias"]

    @property
    def output_weights(self) -> Array:
        return self.learned()["output_weights"]

    @property
    def output_bias(self) -> float:
        return float(self.learned()["output_bias"])

    def cost(self, rows: int) -> float:
        progress, steps = self._progress, rows
        if progress.rows < REPLAY_ROWS:
            steps += progress.replays * min(rows, REPLAY_ROWS - progress.rows)
        return (CALL_SECONDS if progress.started else self._start_seconds) + steps * self._step_seconds

    def _initial_state(self) -> State:
        config, parameters = self._config, self._config.parameters
        features, noise = self._shared_parts()
        network, fisher = new_network(config), new_fisher(parameters)
        scales, sensitivity = zeros((2, len(network.theta)), np.float64)
        progress = record(
            started=0, start_due=0, spoiled=0, rows=0,
            replays=min(_MOST_REPLAYS, _REPLAY_BUDGET // parameters),
            eta=HELD / parameters, centre=0.0, spread=1.0, last=0.0,
        )  # fmt: skip
        state = State(
            features, network, fisher, scales, sensitivity, new_sample(config),
            noise, new_schedule(), new_pace(), progress,
        )  # fmt: skip
        self._handle, self._progress = handle_of(state), scalars(progress)
        self._start_seconds = 1e-3 + 1e-8 * config.features**3
        self._step_seconds = 1e-6 + 2e-8 * parameters + 1.5e-9 * parameters**2
        return state

    def _configure(self, previous: MLPConfig | None) -> None:
        progress, rule = self._state.progress, self._config.eta
        set_schedule(self._state.schedule, rule, self._config.frozen)
        if previous is None or previous.eta != rule:
            carried = min(progress["eta"], MOST / self._config.parameters)
            progress["eta"] = first_eta(rule, progress["rows"], carried)

    def _run(self, rows: Array, first: int, arrays: dict[str, Array]) -> int:
        return step(self._handle, rows, first, arrays["signals"], arrays["eta"])

    def _attend(self, row: int) -> list[Event]:
        events, state = super()._attend(row), self._state
        progress = state.progress
        if progress["spoiled"]:
            progress["spoiled"] = progress["started"] = progress["rows"] = state.sample.counts["seen"] = 0
            state.network.theta[:] = 0
            events.append(
                Event(row, "restarted", "Extreme values spoiled the metric. Learning starts again.")
            )
        elif progress["start_due"] or (progress["started"] and state.features.counts["grown"]):
            if progress["start_due"]:
                start(state, self._config.seed)
            rescale(state)
            progress["start_due"] = state.features.counts["grown"] = 0
        return events

    def _check_state(self) -> None:
        progress = self._state.progress
        check_features(self._features)
        check_admitted(self._features, self._state.sample.rows)
        check_sample(self._state.sample, bool(progress["started"]))
        require_among("a pending start", [progress["start_due"], progress["spoiled"]], 0)
