"""Eq. 6.13: the metric of y = Σ vᵢ f(wᵢ · x) + N(0, σ²), for x ~ N(0, I)."""

import itertools
import math

import numpy as np
from numpy.typing import ArrayLike

from natgrad.geometry.arguments import positive, shaped
from natgrad.geometry.perceptron import GAUSSIAN_REACH, gaussian_nodes, sigmoid, slope
from natgrad.result import Array

# The grid's step, in units of x and of w · x. It resolves the Gaussian and the sigmoid to about 1e-9.
_STEP = 0.7
# The grid grows as ‖w‖², and has a million points here.
_LONGEST = 50


def mlp_fisher(w: ArrayLike, v: ArrayLike, sigma: float = 1.0) -> Array:
    """G for w (hidden, inputs) and v (hidden,), over the parameters w₁, …, wₘ, v in that order.

    It is singular where two units coincide or a vᵢ is zero.
    """
    w = shaped("w", w, None, None)
    hidden, inputs = w.shape
    v = shaped("v", v, hidden)
    if (longest := np.linalg.norm(w, axis=1).max()) > _LONGEST:
        raise ValueError(f"a row of w may have a length of up to {_LONGEST}, got {longest:g}")
    owned = [[*range(i * inputs, (i + 1) * inputs), w.size + i] for i in range(hidden)]
    metric = np.empty((w.size + hidden, w.size + hidden))
    for i, j in itertools.combinations_with_replacement(range(hidden), 2):
        block = _block(w[[i, j]], v[[i, j]])
        metric[np.ix_(owned[i], owned[j])], metric[np.ix_(owned[j], owned[i])] = block, block.T
    return metric / positive("sigma", sigma) ** 2


def _block(w: Array, v: Array) -> Array:
    """E Jᵢ Jⱼᵀ of two units, with J = (v f′ x, f). Off the plane of their weights it is cᵢⱼ I."""
    plane = np.linalg.qr(w.T)[0]
    count = math.ceil(2 * GAUSSIAN_REACH / _STEP * max(1, *np.linalg.norm(w, axis=1))) + 1
    epsilon, masses = gaussian_nodes(GAUSSIAN_REACH, count)
    grid = np.indices([count] * plane.shape[1]).reshape(plane.shape[1], -1)
    z, masses = epsilon[grid], masses[grid].prod(axis=0)
    sums = w @ plane @ z
    gains = v[:, None] * slope(sums)
    first, second = (np.vstack([gain * z, sigmoid(u)]) for gain, u in zip(gains, sums, strict=True))
    lift = np.zeros((len(plane) + 1, len(first)))
    lift[:-1, :-1], lift[-1, -1] = plane, 1
    off_plane = np.eye(len(lift)) - lift @ lift.T
    block: Array = lift @ ((first * masses) @ second.T) @ lift.T + masses @ gains.prod(axis=0) * off_plane
    return block
