"""Finds the changes that the monitor cannot see in a block, by looking at thousands of rows at once.

The monitor judges the gradient at the outputs' present sizes, and leaves out an output far quieter than the
rest. So it is blind to a change of gain, and among two or three components to many a change of mixing: one
that leaves the outputs unequal, or uncorrelated and at a saddle.
"""

from itertools import combinations, takewhile

import numpy as np

from natgrad.ica.routine import GAIN_RANGE
from natgrad.ica.subspace import dependence, entropies
from natgrad.result import Array

# Rows are judged in parts of this many, each on its own, so that a burst cannot speak for the rest.
PART_ROWS = 1024
# Standard deviations above chance at which a dependence is worth a closer look.
_SUSPECT = 3.5
# A loud output leaks this much into a quiet one through the mere error of the weights.
_LEAST_LEAK = 0.015
# What is left of an output below this share of the loudest is rounding.
_ROUNDING = 1e-4
# Nats, summed over the rows that the weights or their rival stand for, beyond any luck.
_DECISIVE = 25.0
# A rival that separates leaves less than this share of the dependence.
_LEFT = 0.4
# Even in the smoothest signal, this many rows tell as much about the mixing as one independent row.
_MOST_REDUNDANCY = 8.0
# Directions in the plane of two outputs. Each is at right angles to the one half the list away.
_ANGLES = np.linspace(0, np.pi, 64, endpoint=False)
_DIRECTIONS = np.array([np.cos(_ANGLES), np.sin(_ANGLES)])


def is_off_scale(outputs: Array, factor: float = GAIN_RANGE) -> bool:
    """Whether all outputs are too loud by this factor, or all too quiet."""
    sizes = np.abs(outputs).sum(axis=0)
    return bool(sizes.min() > len(outputs) * factor or sizes.max() < len(outputs) / factor)


def rows_off_scale(outputs: Array, longest_burst: int) -> int:
    """For how many of the latest rows the outputs are off scale, or 0 if a burst could explain it."""
    return _beyond(len(list(takewhile(is_off_scale, _parts(outputs)))), longest_burst)


def look_dependent(outputs: Array) -> bool:
    """A cheap first test, which sources that swell together pass too."""
    association = _association(outputs)
    return association > _SUSPECT and association**2 > _SUSPECT**2 * redundancy(outputs)


def redundancy(outputs: Array) -> float:
    """Roughly the rows that are worth one independent row. Hum may show only at the second lag."""
    powers = np.einsum("ti,ti->i", outputs, outputs) + 1e-300
    echoes = [np.einsum("ti,ti->i", outputs[lag:], outputs[:-lag]) / powers for lag in (1, 2)]
    echo = np.square(echoes).mean(axis=1).max()
    return float(min((1 + echo) / max(1 - echo, 1e-9), _MOST_REDUNDANCY))


def rows_unseparated(outputs: Array, memory: float, longest_burst: int) -> int:
    """For how many of the latest rows other weights do clearly better, or 0 if a burst could explain it.

    Dependence alone proves nothing, since sources may swell and fade together. So for each pair a rival is
    fitted to the latest part, and has to separate the parts before it.
    """
    parts = _parts(outputs)
    if not _beyond(len(parts), longest_burst):
        return 0
    parts = parts - np.einsum("pti->pi", parts)[:, None] / PART_ROWS
    powers = parts[0].T @ parts[0]
    clearing = _without_leaks(powers, max(_LEAST_LEAK, 4 / memory**0.5))
    cleared, left = parts @ clearing.T, (clearing @ powers @ clearing.T).diagonal()
    sounding = np.flatnonzero(left > _ROUNDING**2 * powers.max())
    pairs = combinations(sounding, 2)
    lost = max((_parts_lost(parts[..., pair], cleared[..., pair], memory) for pair in pairs), default=0)
    return _beyond(lost, longest_burst)


def _parts(outputs: Array) -> Array:
    """(part, row, output), the latest first."""
    return outputs[len(outputs) % PART_ROWS :].reshape(-1, PART_ROWS, outputs.shape[1])[::-1]


def _beyond(parts: int, longest_burst: int) -> int:
    """The rows in so many parts if, without the oldest, they are as many as a burst's. Otherwise 0."""
    return parts * PART_ROWS if (parts - 1) * PART_ROWS >= longest_burst else 0


def _parts_lost(parts: Array, cleared: Array, memory: float) -> int:
    """The parts in a row in which two outputs, with or without their leaks, lose to a rival."""
    if not look_dependent(cleared[0]) or _association(cleared[1]) < _SUSPECT / 2:
        return 0
    same, rival, gains = np.eye(2), _best_unmixing(cleared[0]), []
    for part, clear in zip(parts[1:], cleared[1:], strict=True):
        standing = min(dependence(same, same, part), dependence(same, same, clear))
        if not (gain := standing - dependence(rival, same, clear)) > 0:
            break
        gains.append(gain)
    if not gains:
        return 0
    unseen = np.concatenate(cleared[1 : len(gains) + 1])
    decisive = np.median(gains) * min(len(unseen), memory) > _DECISIVE * redundancy(unseen)
    # The entropies are only bounds, and for skewed sources they can favour a mixture.
    separates = look_dependent(unseen) and _association(unseen @ rival.T) < _LEFT * _association(unseen)
    return len(gains) + 1 if decisive and separates else 0


def _association(outputs: Array) -> float:
    """The most that an output's value, size or sign goes with another's, in standard deviations of chance."""
    rows, rank = outputs.shape
    scales = np.sqrt(np.einsum("ti,ti->i", outputs, outputs) / rows) + 1e-300
    features = np.empty((3, rank, rows), np.float32)
    y, sizes, signs = features
    y[:] = outputs.T / scales[:, None]
    # For a Gaussian the three are uncorrelated, and the last two have a standard deviation of 0.6.
    sizes[:] = np.abs(y) / 0.6
    signs[:] = np.sign(y) / 0.6 - sizes.sum(axis=1, keepdims=True) / rows * y
    flat = features.reshape(-1, rows)
    centred = flat - flat.sum(axis=1, keepdims=True) / rows
    products = np.abs(flat @ centred.T).reshape(3, rank, 3, rank).max(axis=(0, 2))
    np.fill_diagonal(products, 0)
    return float(products.max() / rows**0.5)


def _without_leaks(powers: Array, most: float) -> Array:
    """The matrix that takes from each output up to `most` of each louder one, by least squares."""
    matrix, order = np.eye(len(powers)), np.argsort(-powers.diagonal())
    for place, quiet in enumerate(order[1:], 1):
        cleared = matrix[order[:place]]
        shares = np.linalg.lstsq(cleared @ powers @ cleared.T, cleared @ powers[quiet], _ROUNDING**2)[0]
        matrix[quiet] -= shares.clip(-most, most) @ cleared
    return matrix


def _best_unmixing(pair: Array) -> Array:
    """ICA of two signals by search: whiten them, and try every rotation."""
    sizes = pair.std(axis=0)
    variances, axes = np.linalg.eigh(np.corrcoef(pair.T))
    directions = axes / np.sqrt(np.maximum(variances, _ROUNDING**2)) / sizes[:, None] @ _DIRECTIONS
    best = entropies(pair @ directions).reshape(2, -1).sum(axis=0).argmin()
    return np.asarray(directions.reshape(2, 2, -1)[:, :, best].T)
