"""Perceptrons whose weights are known, and the rows that they teach."""

from typing import NamedTuple

import numpy as np

ACTIVATIONS = {
    "linear": lambda u: u,
    "bipolar": lambda u: np.tanh(u / 2),
    "logistic": lambda u: 1 / (1 + np.exp(-u)),
}
NOISE = 0.1


class Lesson(NamedTuple):
    rows: np.ndarray  # the inputs, then the noisy target
    clean: np.ndarray  # the targets without noise
    weights: np.ndarray  # (rows, inputs + 1): the teacher at each row, with the bias last


def lesson(seed, rows, inputs=16, activation="linear", noise=NOISE, raw=False, drift=0.0, switch_at=None):
    """A teacher with |w| of about 2 on standard inputs.

    `raw` inputs are correlated, offset and scaled from 1e-3 to 1e3. `drift` is the size of each weight's
    random step. At `switch_at` the teacher is replaced.
    """
    rng = np.random.default_rng(seed)
    x, (first, second) = (
        rng.normal(size=(rows, inputs)),
        2 * rng.normal(size=(2, inputs + 1)) / np.sqrt(inputs + 1),
    )
    weights = np.broadcast_to(first, (rows, inputs + 1))
    if switch_at is not None:
        weights = np.where(np.arange(rows)[:, None] < switch_at, first, second)
    if drift:
        weights = weights + drift * rng.normal(size=weights.shape).cumsum(axis=0)
    clean = ACTIVATIONS[activation](np.einsum("ti,ti->t", x, weights[:, :-1]) + weights[:, -1])
    targets = rng.random(rows) < clean if activation == "logistic" else clean + noise * rng.normal(size=rows)
    if raw:
        distortion = (np.eye(inputs) + rng.normal(size=(inputs, inputs))) * np.geomspace(1e-3, 1e3, inputs)
        offsets = 3 * rng.normal(size=inputs)
        x = (x + offsets) @ distortion
        slopes, bias = (
            weights[:, :-1] @ np.linalg.inv(distortion).T,
            weights[:, -1] - weights[:, :-1] @ offsets,
        )
        weights = np.column_stack([slopes, bias])
    return Lesson(np.column_stack([x, targets]), clean, weights)


def efficiency(learner, taught, activation="linear", noise=NOISE):
    """t (w − w*)ᵀ G (w − w*) / n for a learner that has had the whole lesson. 1 is the Cramér-Rao bound."""
    error = np.append(learner.weights, learner.bias) - taught.weights[-1]
    sums, y = taught.rows[:, :-1] @ error[:-1] + error[-1], taught.clean
    information = {"linear": 1 / noise**2, "bipolar": ((1 - y * y) / 2 / noise) ** 2, "logistic": y * (1 - y)}
    return (information[activation] * sums**2).sum() / len(error)


def excess_errors(learner, taught):
    """Each prediction's squared error against the teacher's noiseless output."""
    return (learner.process(taught.rows).signals[:, 0] - taught.clean) ** 2
