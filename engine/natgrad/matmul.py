"""A matrix product whose bits do not depend on how many rows it is given.

BLAS sums one row and a block of rows in different orders, and may use threads. Here every element is one
chain of fused multiply-adds over the inner index, whatever tile it falls in.
"""

from collections.abc import Callable

import numpy as np

from natgrad.jit import inline, jit
from natgrad.result import Array
from natgrad.simd import LANES, WIDE, Vector, element, fma, load, splat, store, vectors_of

# Fills the first rows of `out` from a column on, as far as whole tiles go, and gives the next column.
# A tile is eight independent sums, which keep two multiply-add units with a latency of four cycles busy.
_Tiles = Callable[[Array, Array, Array, int, int], int]


def _two_vectors_wide(lanes: int) -> _Tiles:
    load, splat = vectors_of(lanes)

    @jit
    def tiles(a: Array, b: Array, out: Array, rows: int, j: int) -> int:
        while j + 2 * lanes <= out.shape[1]:
            for i in range(0, rows, 4):
                s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = splat(np.float32(0))
                for k in range(a.shape[1]):
                    left, right = load(b, (k, j)), load(b, (k, j + lanes))
                    a0, a1, a2, a3 = _four(a, i, k)
                    s0, s1, s2, s3 = (
                        fma(a0, left, s0),
                        fma(a1, left, s1),
                        fma(a2, left, s2),
                        fma(a3, left, s3),
                    )
                    t0, t1 = fma(a0, right, t0), fma(a1, right, t1)
                    t2, t3 = fma(a2, right, t2), fma(a3, right, t3)
                _store_four(out, i, j, (s0, s1, s2, s3))
                _store_four(out, i, j + lanes, (t0, t1, t2, t3))
            j += 2 * lanes
        return j

    return tiles


def _one_vector_wide(lanes: int) -> _Tiles:
    load, splat = vectors_of(lanes)

    @jit
    def tiles(a: Array, b: Array, out: Array, rows: int, j: int) -> int:
        while j + lanes <= out.shape[1]:
            for i in range(0, rows, 8):
                s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = splat(np.float32(0))
                for k in range(a.shape[1]):
                    left = load(b, (k, j))
                    a0, a1, a2, a3 = _four(a, i, k)
                    s0, s1, s2, s3 = (
                        fma(a0, left, s0),
                        fma(a1, left, s1),
                        fma(a2, left, s2),
                        fma(a3, left, s3),
                    )
                    a0, a1, a2, a3 = _four(a, i + 4, k)
                    t0, t1, t2, t3 = (
                        fma(a0, left, t0),
                        fma(a1, left, t1),
                        fma(a2, left, t2),
                        fma(a3, left, t3),
                    )
                _store_four(out, i, j, (s0, s1, s2, s3))
                _store_four(out, i + 4, j, (t0, t1, t2, t3))
            j += lanes
        return j

    return tiles


_widest, _narrow = _two_vectors_wide(WIDE), _one_vector_wide(LANES)
_wide = _one_vector_wide(WIDE) if WIDE > LANES else _narrow


@jit
def matmul(a: Array, b: Array, out: Array) -> None:
    """out[:len(a)] = a @ b[:a.shape[1]] in float32. `a` has any strides; `b` and `out` are padded."""
    rows, inner = a.shape
    tiled = rows - rows % 8
    if tiled:
        _narrow(a, b, out, tiled, _wide(a, b, out, tiled, _widest(a, b, out, tiled, np.intp(0))))
    for i in range(tiled, rows):
        for j in range(0, out.shape[1], LANES):
            s0 = splat(np.float32(0))
            for k in range(inner):
                s0 = fma(element(a, (i, k)), load(b, (k, j)), s0)
            store(out, (i, j), s0)


@inline
def _four(a: Array, i: int, k: int) -> tuple[float, float, float, float]:
    return element(a, (i, k)), element(a, (i + 1, k)), element(a, (i + 2, k)), element(a, (i + 3, k))


@inline
def _store_four(out: Array, i: int, j: int, sums: tuple[Vector, ...]) -> None:
    store(out, (i, j), sums[0])
    store(out, (i + 1, j), sums[1])
    store(out, (i + 2, j), sums[2])
    store(out, (i + 3, j), sums[3])
