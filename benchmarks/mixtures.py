"""Signals whose sources are known."""

import numpy as np
from scipy.linalg import expm


def sources(rng, rows, count, uniform=0):
    """Unit-variance Laplace sources, of which the first `uniform` are uniform instead."""
    s = rng.laplace(size=(rows, count)) / np.sqrt(2)
    s[:, :uniform] = rng.uniform(-np.sqrt(3), np.sqrt(3), (rows, uniform))
    return s


def mixture(seed, rows, channels, uniform=0, count=None):
    """`count` sources through a Gaussian matrix: the rows, and that matrix."""
    rng = np.random.default_rng(seed)
    mixing = rng.normal(size=(channels, count or channels))
    return sources(rng, rows, count or channels, uniform) @ mixing.T, mixing


def rotating(seed, rows, channels, radians, step=100):
    """Chunks of `step` rows, each with its mixing, whose fastest plane turns by `radians` a row."""
    rng = np.random.default_rng(seed)
    mixing, skew = rng.normal(size=(2, channels, channels))
    skew -= skew.T
    turn = expm(skew * (radians * step / np.linalg.norm(skew, 2)))
    for _ in range(rows // step):
        mixing = mixing @ turn
        yield sources(rng, step, channels) @ mixing.T, mixing
