"""Section 7: the space of invertible matrices, whose metric is Euclidean in the frame dX = dW W⁻¹."""

import numpy as np
from numpy.typing import ArrayLike

from natgrad.geometry.arguments import shaped
from natgrad.geometry.filters import filter_inner, filter_natural_gradient
from natgrad.result import Array


def matrix_inner(w: ArrayLike, a: ArrayLike, b: ArrayLike) -> float:
    """⟨a, b⟩ at w: tr (a w⁻¹)ᴴ (b w⁻¹) (eq. 7.4)."""
    return filter_inner(_one_tap("w", w), _one_tap("a", a), _one_tap("b", b))


def matrix_natural_gradient(w: ArrayLike, gradient: ArrayLike) -> Array:
    """∇L wᴴ w (Theorem 6)."""
    natural: Array = filter_natural_gradient(_one_tap("w", w), _one_tap("gradient", gradient))[0]
    return natural


def separation_hessian(y: ArrayLike, slopes: ArrayLike) -> Array:
    """The expectation of eq. 7.12, from real outputs y and φ′(y), both (samples, components).

    It holds at a separating equilibrium: the outputs are independent and centred, and E φᵢ yᵢ = 1.
    Entry [i, j] is the block [[hᵢⱼ, 1], [1, hⱼᵢ]] of (dXᵢⱼ, dXⱼᵢ), with hᵢⱼ = E φ′ᵢ yⱼ². Entry [i, i] is
    (hᵢᵢ + 1) I, the curvature of a component's scale.
    """
    y = shaped("y", y, None, None)
    h = shaped("slopes", slopes, *y.shape).T @ y**2 / len(y)
    own = np.eye(len(h))
    blocks: Array = np.array([[h + own, 1 - own], [1 - own, h.T + own]]).transpose(2, 3, 0, 1)
    return blocks


def is_stable(y: ArrayLike, slopes: ArrayLike) -> bool:
    """Whether eq. 7.11 returns to that equilibrium: every block of its Hessian is positive definite."""
    return bool(np.linalg.eigvalsh(separation_hessian(y, slopes)).min() > 0)


def _one_tap(name: str, matrix: ArrayLike) -> Array:
    return shaped(name, matrix, None, None)[None]
