"""Matrix FIR filters over stored rows.

A filter is (outputs, taps × channels), the oldest row's channels first. It moves `stride` rows at a time.
"""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from natgrad.result import Array


def _under(rows: Array, taps: int, stride: int) -> tuple[Array, int]:
    """What lies under the filter at each place, and how many places there are.

    Place m × len(view) + g is view[g, m]. Those in one view[g] do not overlap, so BLAS takes it uncopied.
    """
    count, groups = (len(rows) - taps) // stride + 1, -(-taps // stride)
    room = np.zeros((len(rows) + groups * stride, rows.shape[1]), rows.dtype)
    room[: len(rows)] = rows
    hop = stride * room.strides[0]
    shape = (groups, -(-count // groups), taps * rows.shape[1])
    return as_strided(room, shape, (hop, groups * hop, room.itemsize), writeable=False), count


def convolve(rows: Array, weights: Array, stride: int = 1) -> Array:
    """(places, outputs): the filter's output wherever it lies wholly within the rows."""
    under, count = _under(rows, weights.shape[1] // rows.shape[1], stride)
    y: Array = under @ np.ascontiguousarray(weights.T)
    return y.transpose(1, 0, 2).reshape(-1, len(weights))[:count]


def correlate(signals: Array, rows: Array, taps: int, stride: int = 1) -> Array:
    """Σₜ signals(t) x(t)ᴴ in the shape of a filter, where x(t) is what lies under it at place t."""
    under, count = _under(rows, taps, stride)
    groups, length, _ = under.shape
    room = np.zeros((groups * length, signals.shape[1]), rows.dtype)
    room[:count] = signals.conj()
    grouped = np.ascontiguousarray(room.reshape(length, groups, -1).transpose(1, 2, 0))
    sums: Array = (grouped @ under).sum(axis=0).conj()
    return sums


def covariance(rows: Array, taps: int, stride: int) -> Array:
    """Σₜ x(t) x(t)ᴴ. Each band of it is the band above, with one place added and one taken away."""
    hop, width = min(stride, taps) * rows.shape[1], taps * rows.shape[1]
    count, flat = (len(rows) - taps) // stride + 1, rows.ravel()
    sums = np.empty((width, width), rows.dtype)
    sums[:hop] = correlate(flat[: count * hop].reshape(count, hop), rows, taps, stride)
    sums[:, :hop] = sums[:hop].conj().T
    leaving, entering = flat[: width - hop], flat[count * hop :][: width - hop]
    change = np.outer(entering, entering.conj()) - np.outer(leaving, leaving.conj())
    for start in range(hop, width, hop):
        band = slice(start - hop, min(start, width - hop))
        sums[start : start + hop, hop:] = sums[band, :-hop] + change[band]
    return sums


def advanced(weights: Array, by: int) -> Array:
    """The filter with every weight moved `by` places towards the newest row, and cut to its length."""
    moved, width = np.zeros_like(weights), weights.shape[-1]
    if abs(by) < width:
        moved[..., max(by, 0) : width + min(by, 0)] = weights[..., max(-by, 0) : width - max(by, 0)]
    return moved


def lagged(a: Array, b: Array, reach: int) -> Array:
    """[i, reach + τ, j] = Σₜ aᵢ(t) bⱼ(t + τ)*, for |τ| ≤ reach."""
    return correlate(a, surround(b, reach), 2 * reach + 1).reshape(a.shape[1], -1, b.shape[1])


def surround(signals: Array, reach: int) -> Array:
    """With `reach` rows of zeros before and after."""
    zeros = np.zeros((reach, signals.shape[1]), signals.dtype)
    return np.concatenate([zeros, signals, zeros])
