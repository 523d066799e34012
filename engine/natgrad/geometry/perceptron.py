"""Theorems 3 and 4: the metric of y = f(w · x) + N(0, σ²), for x ~ N(0, I) and the sigmoid of eq. 6.2."""

import numpy as np
from numpy.typing import ArrayLike

from natgrad.geometry.arguments import positive, shaped
from natgrad.result import Array

# Nothing is left of a standard normal beyond the first, or of f′² beyond the second.
GAUSSIAN_REACH, _SLOPE_REACH = 8.0, 20.0
# Equal steps converge geometrically on a smooth integrand that vanishes at both ends.
_POINTS = 129


def sigmoid(u: Array) -> Array:
    """f(u) = (1 − e⁻ᵘ) / (1 + e⁻ᵘ)."""
    y: Array = np.tanh(u / 2)
    return y


def slope(u: Array) -> Array:
    """f′(u)."""
    derivative: Array = (1 - sigmoid(u) ** 2) / 2
    return derivative


def gaussian_nodes(reach: float, count: int) -> tuple[Array, Array]:
    """Points ε from −reach to reach, and their masses under N(0, 1)."""
    epsilon, step = np.linspace(-reach, reach, count, retstep=True)
    return epsilon, step * np.exp(-(epsilon**2) / 2) / np.sqrt(2 * np.pi)


def eigenvalues(length: float) -> tuple[float, float]:
    """Of σ² G where ‖w‖ = length: A = E f′(‖w‖ε)² at right angles to w, and B = E ε² f′(‖w‖ε)² along it."""
    epsilon, masses = gaussian_nodes(_SLOPE_REACH / max(length, _SLOPE_REACH / GAUSSIAN_REACH), _POINTS)
    powers = masses * slope(length * epsilon) ** 2
    return float(powers.sum()), float(powers @ epsilon**2)


def perceptron_fisher(w: ArrayLike, sigma: float = 1.0) -> Array:
    """G = [A I + (B − A) w wᵀ / ‖w‖²] / σ² (eq. 6.5)."""
    return _power(w, sigma, 1)


def perceptron_inverse_fisher(w: ArrayLike, sigma: float = 1.0) -> Array:
    """G⁻¹ = σ² [I / A + (1/B − 1/A) w wᵀ / ‖w‖²] (eq. 6.6). Over t, it is the Cramér-Rao bound."""
    return _power(w, sigma, -1)


def _power(w: ArrayLike, sigma: float, exponent: int) -> Array:
    w = shaped("w", w, None)
    length = float(np.linalg.norm(w))
    across, along = (np.array(eigenvalues(length)) / positive("sigma", sigma) ** 2) ** exponent
    direction = w / (length or 1)
    metric: Array = across * np.eye(len(w)) + (along - across) * np.outer(direction, direction)
    return metric
