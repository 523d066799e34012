"""Complex numbers for eight bins at once, as a pair of vectors.

A complex array ends in the axes (2, bins): real parts, then imaginary parts, each `padded`.
"""

import numpy as np

from natgrad.jit import inline
from natgrad.result import Array
from natgrad.simd import Vector, fma, load, splat, store

Pair = tuple[Vector, Vector]


def joined(split: Array, bins: int) -> Array:
    """An ordinary complex array, with the bins first."""
    return np.moveaxis(split[..., 0, :bins] + 1j * split[..., 1, :bins], -1, 0)


@inline
def nothing() -> Pair:
    return splat(np.float32(0)), splat(np.float32(0))


@inline
def get(array: Array, i: int, j: int, f: int) -> Pair:
    return load(array, (i, j, 0, f)), load(array, (i, j, 1, f))


@inline
def put(array: Array, i: int, j: int, f: int, z: Pair) -> None:
    store(array, (i, j, 0, f), z[0])
    store(array, (i, j, 1, f), z[1])


@inline
def scaled(z: Pair, gain: Vector) -> Pair:
    return z[0] * gain, z[1] * gain


@inline
def square(z: Pair) -> Vector:
    """|z|²"""
    return fma(z[0], z[0], z[1] * z[1])


@inline
def add_product(c: Pair, a: Pair, b: Pair) -> Pair:
    """c + a b"""
    return fma(a[0], b[0], c[0]) - a[1] * b[1], fma(a[0], b[1], fma(a[1], b[0], c[1]))


@inline
def add_correlation(c: Pair, a: Pair, b: Pair) -> Pair:
    """c + a b*"""
    return fma(a[0], b[0], fma(a[1], b[1], c[0])), fma(a[1], b[0], c[1]) - a[0] * b[1]
