"""The first weights and the first metric, from the first rows."""

import numpy as np

from natgrad.mlp.metric import RIDGE
from natgrad.mlp.network import layers
from natgrad.mlp.step import LEAST_SPREAD, State
from natgrad.result import Array

# Standard deviations of the first hidden sums, their biases, and the output weights in spreads of the target.
# Sums this wide are already curved, so that the units differ in more than scale.
_SUM, _BIAS, _OUTPUT = 2.0, 0.7, 0.1
# Directions of the standardised inputs with less than this share of the widest's extent get no weight.
_FLAT = 1e-4


def start(state: State, seed: int) -> None:
    """Draw weights that are isotropic in the whitened inputs, and set G = λ D."""
    progress, peaks, rng = state.progress, state.features.peaks, np.random.default_rng(seed)
    seen = state.sample.counts["seen"]
    rows, targets = state.sample.rows[:seen], state.sample.targets[:seen]
    first, second = layers(state.network, state.network.theta)
    hidden, width = first.shape
    centre = np.median(targets)
    deviations = np.abs(targets - centre)
    spread = max(np.median(deviations) or deviations.mean(), LEAST_SPREAD)
    progress["centre"], progress["spread"], progress["started"] = centre, spread, 1

    moved = np.flatnonzero(peaks[: width - 1])
    x = rows[:, moved] / peaks[moved]
    means = x.mean(axis=0)
    sums = rng.normal(size=(len(x), hidden)) * _SUM * np.sqrt(len(x) / max(len(moved), 1))
    weights = np.linalg.lstsq(x - means, sums, rcond=_FLAT)[0]
    first[:] = 0
    first[:, moved] = weights.T / peaks[moved]
    first[:, -1] = _BIAS * rng.normal(size=hidden) - means @ weights
    second[:-1], second[-1] = _OUTPUT * spread * rng.normal(size=hidden), centre

    inverse, live = state.fisher.inverse, np.append(moved, width - 1)
    damping, x = 1 / len(inverse), np.column_stack([x, np.ones(len(x))])
    block = np.linalg.inv(damping * x.T @ x / len(x) + RIDGE * np.eye(len(live)))
    sizes = peaks[live] * spread
    inverse[:], state.sensitivity[:] = 0, 0
    for unit in range(hidden):
        inverse[np.ix_(unit * width + live, unit * width + live)] = (
            (block + block.T) / 2 / np.outer(sizes, sizes)
        )
    outputs = np.arange(first.size, len(inverse))
    inverse[outputs, outputs] = 1 / damping


def rescale(state: State) -> None:
    """Set each parameter's scale, and open the metric to features that have moved for the first time."""
    first, second = layers(state.network, state.scales)
    first[:], second[:] = state.features.peaks[: first.shape[1]] * state.progress["spread"], 1
    inverse: Array = state.fisher.inverse
    fresh = np.flatnonzero((inverse.diagonal() == 0) & (state.scales[: len(inverse)] > 0))
    inverse[fresh, fresh] = len(inverse) / state.scales[fresh] ** 2
