"""Checks of what callers pass. NumPy would broadcast many wrong shapes into a wrong answer."""

import math

import numpy as np
from numpy.typing import ArrayLike

from natgrad.result import Array


def shaped(name: str, values: ArrayLike, *shape: int | None) -> Array:
    """`values` in double precision, if finite and of that shape. None stands for any length but zero."""
    array = np.asarray(values)
    if array.ndim != len(shape) or any(
        got == 0 or wanted not in (None, got) for wanted, got in zip(shape, array.shape, strict=True)
    ):
        expected = ", ".join("any" if length is None else str(length) for length in shape)
        raise ValueError(f"{name} must have the shape ({expected}), got {array.shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite")
    return array.astype(np.result_type(array, np.float64))


def positive(name: str, value: float) -> float:
    if not 0 < value < math.inf:
        raise ValueError(f"{name} must be positive and finite, got {value}")
    return value
