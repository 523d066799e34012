"""Theorem 5: the volume of the space of perceptrons, and the prior that is uniform over it.

With two inputs or more the whole space has infinite volume, so both take a bound on ‖w‖.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from natgrad.geometry.arguments import positive, shaped
from natgrad.geometry.perceptron import eigenvalues

# Gauss-Legendre in log(1 + ‖w‖), in which the integrand's power law is smooth.
_NODES = 96


def perceptron_volume(inputs: int, bound: float, sigma: float = 1.0) -> float:
    """∫ √det G dw over ‖w‖ ≤ bound (eq. 6.11, corrected)."""
    positive("inputs", inputs)
    return math.exp(_log_volume(inputs, bound) - inputs * math.log(positive("sigma", sigma)))


def jeffreys_density(w: ArrayLike, bound: float) -> float:
    """√det G / volume where ‖w‖ ≤ bound, and 0 beyond (eq. 6.9 and 6.10, corrected). σ cancels."""
    w = shaped("w", w, None)
    length, log_volume = float(np.linalg.norm(w)), _log_volume(len(w), bound)
    return math.exp(_log_root_determinant(len(w), length) - log_volume) if length <= bound else 0.0


def _log_root_determinant(inputs: int, length: float) -> float:
    across, along = eigenvalues(length)
    return (math.log(along) + (inputs - 1) * math.log(across)) / 2


def _log_volume(inputs: int, bound: float) -> float:
    nodes, masses = np.polynomial.legendre.leggauss(_NODES)
    half = math.log1p(positive("bound", bound)) / 2
    radii = np.expm1(half * (nodes + 1))
    shells = [_log_root_determinant(inputs, r) + (inputs - 1) * math.log(r) for r in radii]
    sphere = math.log(2) + inputs / 2 * math.log(math.pi) - math.lgamma(inputs / 2)
    return sphere + float(np.logaddexp.reduce(shells + np.log(masses * half * (1 + radii))))
