"""Section 8: the space of matrix filters W(z) = Σₖ Wₖ z⁻ᵏ, real or complex, as (taps, outputs, channels)."""

import numpy as np
from numpy.typing import ArrayLike

from natgrad.geometry.arguments import shaped
from natgrad.result import Array

# Frequencies for each delay in W. The inverse of 1 − 0.95 z⁻¹ rings down to 1e-11 in that many samples.
_RINGING = 512


def filter_inner(w: ArrayLike, a: ArrayLike, b: ArrayLike) -> float:
    """⟨a, b⟩ at w: the Euclidean product of a(z) w(z)⁻¹ and b(z) w(z)⁻¹ (eq. 8.6 and 8.7).

    a and b have the same taps. The inverse is the stable one, which need not be causal.
    """
    w = _square(w)
    a = shaped("a", a, None, *w.shape[1:])
    b = shaped("b", b, *a.shape)
    points = len(a) + _RINGING * (len(w) - 1)
    inverse = np.linalg.inv(np.fft.fft(w, points, axis=0))
    first, second = (np.fft.fft(change, points, axis=0) @ inverse for change in (a, b))
    return float(np.vdot(first, second).real / points)


def filter_natural_gradient(w: ArrayLike, gradient: ArrayLike) -> Array:
    """∇l(z) wᴴ(z⁻¹) w(z) (Theorem 7).

    It is not causal: it has len(w) − 1 more taps than the gradient before, and as many after.
    """
    w = _square(w)
    gradient = shaped("gradient", gradient, None, *w.shape[1:])
    return _product(_product(gradient, w[::-1].conj().transpose(0, 2, 1)), w)


def _square(w: ArrayLike) -> Array:
    w = shaped("w", w, None, None, None)
    if w.shape[1] != w.shape[2]:
        raise ValueError(f"w must have as many outputs as channels, got {w.shape[1]} and {w.shape[2]}")
    return w


def _product(left: Array, right: Array) -> Array:
    product = np.zeros((len(left) + len(right) - 1, *left.shape[1:]), np.result_type(left, right))
    for lag, tap in enumerate(right):
        product[lag : lag + len(left)] += left @ tap
    return product
