"""The linear algebra of rare events: finding the rank, whitening, and carrying components over.

Here matrices have their mathematical orientation, and only the channels in use.
"""

from typing import NamedTuple

import numpy as np

from natgrad.result import Array

# A direction is empty if it is this much smaller than the channels, or than their offsets. The second
# is a few times the rounding of float32.
_RESOLUTION = 1e-5
_OFFSET_RESOLUTION = 1e-7
# The probe reads 1 at this many times the size of an empty direction.
_PROBE_MARGIN = 4.0
# Only weights that have failed give a larger number. Its square is still finite.
_FAILED = 1e150


class Subspace(NamedTuple):
    whitening: Array  # (rank, channels)
    basis: Array  # (channels, rank), with whitening @ basis = I
    probe: Array  # (channels,)


def find_subspace(rows: Array, raw: Array, most: int) -> Subspace:
    """The principal subspace of the standardised channels, without directions that hold only rounding."""
    rows = rows.astype(np.float64)
    covariance = rows.T @ rows / len(rows)
    sizes = np.sqrt(covariance.diagonal()) + 1e-300
    variances, axes = np.linalg.eigh(covariance / sizes / sizes[:, None])
    variances, axes = variances[::-1], axes[:, ::-1]
    noise = _RESOLUTION**2 + np.minimum(_OFFSET_RESOLUTION * np.abs(raw[0]) / sizes, 1e-3) ** 2
    if variances[-1] < 1e-3:
        # Rounding to steps of q adds q²/12. A direction with less than twice that holds nothing else.
        noise += np.minimum(_quantum(raw) / sizes, 0.1) ** 2 / 6
    floors = noise @ axes**2
    full = variances > floors
    kept = np.flatnonzero(full)[:most]
    probe = np.zeros(len(sizes))
    if len(kept) < most and not full.all():
        # Unequal weights, so that no new source is likely to be at right angles to the sum.
        weights = np.cos(np.arange((~full).sum())) / np.sqrt(floors[~full])
        probe = axes[:, ~full] @ weights / (_PROBE_MARGIN * np.sqrt((~full).sum())) / sizes
    spreads = np.sqrt(variances[kept])
    return Subspace((axes[:, kept] / spreads).T / sizes, sizes[:, None] * axes[:, kept] * spreads, probe)


def _quantum(raw: Array) -> Array:
    """The step to which each channel's samples are rounded, or 0 if they lie on no grid."""
    gaps = np.diff(np.sort(raw, axis=0), axis=0)
    quantum = np.where(gaps > 0, gaps, 1e300).min(axis=0)
    steps = gaps / quantum
    near = (steps > 0) & (steps < 40)
    on_grid = (near & (np.abs(steps - np.round(steps)) > 0.1)).sum(axis=0) == 0
    return np.where(on_grid & (near.sum(axis=0) >= 16), quantum, 0.0)


def align(previous: Array, subspace: Subspace) -> Array:
    """The whitening of the subspace that is closest to the previous rows, each keeping its index."""
    rank = len(subspace.whitening)
    seen = _sound(previous @ subspace.basis)
    seen /= np.linalg.norm(seen, axis=1, keepdims=True) + 1e-300
    if len(seen) > rank:
        seen = seen[close_gaps(_most_independent(seen, rank))]
    left, _, right = np.linalg.svd(seen)
    rotation = np.concatenate([left @ right[: len(seen)], right[len(seen) :]])
    return np.asarray(rotation @ subspace.whitening)


def _most_independent(rows: Array, count: int) -> list[int]:
    """Pivoted Cholesky on the rows' inner products."""
    gram = rows @ rows.T
    left, factors, chosen = gram.diagonal().copy(), np.zeros((count, len(rows))), []
    for k in range(count):
        # Rounding must not decide between rows that are equally good, or units would.
        best = int(np.argmax(left > left.max() - 1e-6))
        factors[k] = (gram[best] - factors[:k, best] @ factors[:k]) / np.sqrt(max(left[best], 1e-12))
        left -= factors[k] ** 2
        left[best] = -np.inf
        chosen.append(best)
    return chosen


def close_gaps(kept: list[int]) -> list[int]:
    """An order in which each of `kept` that can has its old index, and the last ones fill the gaps."""
    movers = iter(sorted(index for index in kept if index >= len(kept)))
    return [index if index in kept else next(movers) for index in range(len(kept))]


def mixing_of(unmixing: Array, basis: Array) -> Array:
    """The inverse of `unmixing` whose columns lie in the span of `basis`, or zeros if there is none."""
    try:
        return _sound(basis @ np.linalg.inv(unmixing @ basis))
    except np.linalg.LinAlgError:
        return np.zeros(basis.shape)


def _sound(matrix: Array) -> Array:
    """With zeros for NaN and overflow, on which an SVD raises or never ends."""
    return np.where(np.abs(matrix) < _FAILED, matrix, 0.0)


def without_channels(mixing: Array, remaining: Array) -> tuple[Array, list[int]]:
    """The least-squares unmixing from the `remaining` channels alone, and the components that it keeps.

    For each dimension lost, the component that relied most on the lost channels is given up.
    """
    part = mixing[remaining]
    sizes = np.linalg.norm(part, axis=1) + 1e-300
    left, singular, right = np.linalg.svd(part / sizes[:, None], full_matrices=False)
    rank = int((singular > _RESOLUTION * singular[0]).sum())
    kept = close_gaps(_most_independent(right[:rank].T, rank))
    return ((right[:rank].T / singular[:rank]) @ left[:, :rank].T / sizes)[kept], kept


def entropies(outputs: Array) -> Array:
    """An upper bound on each column's entropy: the best of Laplace, Gaussian and exp(−y⁶) densities."""
    size = np.abs(outputs) + 1e-30
    scale = size.mean(axis=0)
    square = (size / scale) ** 2  # Or the sixth power would overflow.
    bounds = [
        np.full_like(scale, 1.693),
        np.log(square.mean(axis=0)) / 2 + 1.419,
        np.log((square * square * square).mean(axis=0)) / 6 + 1.083,
    ]
    return np.asarray(np.log(scale) + np.min(bounds, axis=0))


def dependence(unmixing: Array, basis: Array, rows: Array) -> float:
    """The mutual information of the outputs in nats, up to a constant that depends on the rows alone."""
    return float(entropies(rows @ unmixing.T).sum() - np.linalg.slogdet(unmixing @ basis)[1])


def correlatedness(outputs: Array) -> float:
    """The mutual information that the outputs' correlations alone account for, in nats for each but one."""
    moments = outputs.T @ outputs + 1e-30 * np.eye(outputs.shape[1])
    sizes = np.sqrt(moments.diagonal())
    return float(-np.linalg.slogdet(moments / sizes / sizes[:, None])[1] / (2 * max(len(sizes) - 1, 1)))
