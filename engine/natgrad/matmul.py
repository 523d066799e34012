"""A matrix product whose bits do not depend on how many rows it is given.

BLAS sums one row and a block of rows in different orders, and may use threads. Here every element is one
chain of fused multiply-adds over the inner index, whatever tile it falls in.
"""

from collections.abc import Callable

import numpy as np

from natgrad.jit import inline, jit, splice
from natgrad.result import Array
from natgrad.simd import LANES, WIDE, Vector, element, fma, load, splat, store, vectors_of

_Four = tuple[Vector, Vector, Vector, Vector]


def _tiles(lanes: int, tall: bool, broad: bool) -> Callable[..., int]:
    """Tiles of four rows, or eight if `tall`, by one vector, or two if `broad`.

    The function fills `rows` of `out` from column j on, as far as whole tiles go, and gives the next column.
    """
    load, splat = vectors_of(lanes)
    height, width = 4 << tall, lanes << broad

    @jit
    def fill(a: Array, b: Array, out: Array, rows: int, j: int = 0) -> int:
        zero = splat(np.float32(0))
        while j + width <= out.shape[1]:
            for i in range(0, rows, height):
                # The compiler drops the sums that are not stored.
                first = right = below = last = zero, zero, zero, zero
                for k in range(a.shape[1]):
                    near, far = load(b, (k, j)), load(b, (k, j + width - lanes))
                    first, right = _add_four(a, i, k, near, first), _add_four(a, i, k, far, right)
                    below = _add_four(a, i + height - 4, k, near, below)
                    last = _add_four(a, i + height - 4, k, far, last)
                _store_four(out, i, j, first)
                if broad:
                    _store_four(out, i, j + lanes, right)
                if tall:
                    _store_four(out, i + 4, j, below)
                if tall and broad:
                    _store_four(out, i + 4, j + lanes, last)
            j += width
        return j

    return fill


# Eight sums keep two multiply-add units with a latency of four cycles busy. CPUs with wide vectors have the
# registers for sixteen, which halves what is read from the cache.
_broad, _narrow = _tiles(WIDE, tall=WIDE > LANES, broad=True), _tiles(LANES, tall=True, broad=False)
_middle = _tiles(WIDE, tall=True, broad=False) if WIDE > LANES else _narrow


@splice
def matmul(a: Array, b: Array, out: Array) -> None:
    """out[:len(a)] = a @ b[:a.shape[1]] in float32. `a` has any strides; `b` and `out` are padded."""
    _multiply(a[::1, ::1], b, out)  # Such a view has one type for every layout, so this is compiled once.


@jit
def _multiply(a: Array, b: Array, out: Array) -> None:
    rows, inner = a.shape
    tiled = rows - rows % 8
    if tiled:
        _narrow(a, b, out, tiled, _middle(a, b, out, tiled, _broad(a, b, out, tiled)))
    for i in range(tiled, rows):
        for j in range(0, out.shape[1], LANES):
            s0 = splat(np.float32(0))
            for k in range(inner):
                s0 = fma(element(a, (i, k)), load(b, (k, j)), s0)
            store(out, (i, j), s0)


@inline
def _add_four(a: Array, i: int, k: int, vector: Vector, sums: _Four) -> _Four:
    return (
        fma(element(a, (i, k)), vector, sums[0]),
        fma(element(a, (i + 1, k)), vector, sums[1]),
        fma(element(a, (i + 2, k)), vector, sums[2]),
        fma(element(a, (i + 3, k)), vector, sums[3]),
    )


@inline
def _store_four(out: Array, i: int, j: int, sums: _Four) -> None:
    store(out, (i, j), sums[0])
    store(out, (i + 1, j), sums[1])
    store(out, (i + 2, j), sums[2])
    store(out, (i + 3, j), sums[3])
