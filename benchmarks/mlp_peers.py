"""The same network under the ordinary gradient: SGD and Adam a row at a time, and scikit-learn's."""

import math

import numpy as np
from numba import njit
from sklearn.neural_network import MLPRegressor

from benchmarks.report import cpu_seconds
from natgrad import MLP
from natgrad.handle import handle_of
from natgrad.mlp.network import forward, layers, new_network
from natgrad.mlp.step import REPLAY_ROWS

# Adam's published defaults.
_FIRST, _SECOND, _EPSILON = 0.9, 0.999, 1e-8
_TIMED_ROWS = 2**14


def sklearn_rate(rows, config):
    """Rows a second."""
    model, rows = (
        MLPRegressor(hidden_layer_sizes=config.hidden, activation="tanh", batch_size=32),
        rows[:_TIMED_ROWS],
    )
    return len(rows) / cpu_seconds(model.partial_fit, rows[:, :-1], rows[:, -1], repeats=2)[0]


def descend(x, y, hidden, *, adam, rate, scale, seed, replays=0):
    """Predictions made before each step, from weights of N(0, scale² / fan-in) and biases of zero.

    As in `MLP`, each of the first rows may be followed by `replays` earlier ones, drawn at random.
    """
    network = new_network(MLP.config_type(inputs=x.shape[1], hidden=hidden))
    rng = np.random.default_rng(seed)
    for layer in layers(network, network.theta):
        weights = layer[..., :-1]
        weights[:] = rng.normal(size=weights.shape) * scale / math.sqrt(weights.shape[-1])
    rows = np.arange(len(x))
    repeats = 1 + replays * (rows < REPLAY_ROWS)
    fresh = np.cumsum(repeats) - repeats
    order = rng.integers(np.repeat(rows, repeats) + 1)
    order[fresh] = rows
    return _descend(handle_of(network), np.column_stack([x, np.ones(len(x))])[order], y[order], adam, rate)[
        fresh
    ]


@njit
def _descend(network, x, y, adam, rate):
    theta, jacobian, predictions = network.theta, network.scratch.jacobian, np.empty(len(y))
    mean, square = np.zeros(theta.size), np.zeros(theta.size)
    first = second = 1.0
    for t in range(len(y)):
        predictions[t] = forward(network, x[t])
        residual = y[t] - predictions[t]
        if adam:
            first, second = max(first * _FIRST, 1e-30), max(second * _SECOND, 1e-30)
            for j in range(theta.size):
                descent = residual * jacobian[j]
                mean[j] += (1 - _FIRST) * (descent - mean[j])
                square[j] += (1 - _SECOND) * (descent * descent - square[j])
                theta[j] += rate * mean[j] / (1 - first) / (math.sqrt(square[j] / (1 - second)) + _EPSILON)
        else:
            for j in range(theta.size):
                theta[j] += rate * residual * jacobian[j]
    return predictions
