"""Streams from a network of bipolar sigmoids whose hidden units are correlated."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import Polynomial

from benchmarks.recordings import DATA

INPUTS, HIDDEN = 8, 3
# Long enough that the hidden sums are well into f's curve.
LENGTH = 3.0
GAS_TURBINE = DATA / "regression" / "gas_turbine.csv"


class Lesson(NamedTuple):
    x: np.ndarray
    clean: np.ndarray
    y: np.ndarray
    plateau: float  # the excess error of a student whose units all coincide

    @property
    def rows(self):
        return np.column_stack([self.x, self.y])


def lesson(seed, rows, cosine=0.7, noise=0.02, condition=1, inputs=INPUTS):
    """y = Σᵢ f(wᵢ · x) + noise, for x ~ N(0, I) and the given cosine between any two wᵢ.

    The student sees x through a mixing matrix of the given condition number, each input at unit variance.
    """
    rng = np.random.default_rng(seed)
    shared, *own = np.linalg.qr(rng.normal(size=(inputs, HIDDEN + 1)))[0].T
    weights = LENGTH * (cosine**0.5 * shared + (1 - cosine) ** 0.5 * np.array(own))
    x = rng.normal(size=(rows, inputs))
    clean = np.tanh(x @ weights.T / 2).sum(axis=1)
    merged = np.tanh(x @ weights.mean(axis=0) / 2)
    plateau = np.mean((Polynomial.fit(merged, clean, 7)(merged) - clean) ** 2)
    y = clean + noise * rng.normal(size=rows)
    if condition > 1:
        rotation = np.linalg.qr(rng.normal(size=(inputs, inputs)))[0]
        mixing = rotation * np.geomspace(1, condition, inputs) @ rotation.T
        x = x @ (mixing / np.linalg.norm(mixing, axis=0))
    return Lesson(x, clean, y, plateau)


def gas_turbine():
    """Nine sensors, then NOX."""
    return np.loadtxt(GAS_TURBINE, delimiter=",", skiprows=1, usecols=[*range(9), 10])
