"""When the replay of dependent or very wide rows ends. Any other ends in the kernel, with a full reservoir.

Replay holds the weights at the batch solution of the reservoir, which gets no better once that is full. One
online step a block learns from every row, but only from near the solution, and only if the Hessian blocks
are right, as they are for independent sources of any colour.
"""

import numpy as np

from natgrad.ica.accuracy import median_cross_talk
from natgrad.ica.drift import clear_windows
from natgrad.ica.revision import Reviser
from natgrad.ica.score import DISTINCT
from natgrad.ica.state import ONLINE
from natgrad.result import Array

# The expected cross-talk, −15 dB, from which online steps do not stall on the way.
_FOUND = 0.03
# The correlation between the sizes of independent outputs stays below this many times that of chance.
_INDEPENDENT = 2.0
# Any other stream is replayed until the reservoir holds one row in so many.
_SPARSEST = 16
# n components are found in a rush, after n² / 2 rows or more. One that still looks Gaussian after this
# many times n² is taken to be so.
_LONGEST_SEARCH = 3


def is_searching(curvature: Array, rank: int, age: int) -> bool:
    """Whether some components are yet to be found, however good the median one is."""
    return age < _LONGEST_SEARCH * rank**2 and bool((curvature[:rank] <= DISTINCT).any())


def consider_hand_over(reviser: Reviser) -> None:
    fit, past = reviser.fit, reviser.core.past
    curvature = reviser.core.model.score.curvature[: fit["rank"]]
    # The last components to be found are left half mixed if replay ends with the rush.
    if fit["age"] < fit["rank"] ** 2 or is_searching(curvature, fit["rank"], fit["age"]):
        return
    stored, capacity = max(past.counts["stored"], 1), len(past.reservoir)
    # The weights' error is that of the rows in memory, plus that of drawing a sample from them.
    variance = fit["usual"] / fit["memory"] + max(1 / stored - 1 / fit["memory"], 0)
    found = median_cross_talk(curvature) * variance < _FOUND
    if fit["age"] >= _SPARSEST * capacity or (stored == capacity and found and _are_independent(reviser)):
        # η = 1 / memory is efficient only if the memory is the rows that the weights are worth.
        fit["phase"], fit["memory"] = ONLINE, min(fit["memory"], max(reviser.block, fit["usual"] / variance))
        clear_windows(reviser.core.drift)  # They hold the reservoir's error, which would pass for a drift.


def _are_independent(reviser: Reviser) -> bool:
    """In a real recording the components swell and fade together, which the Hessian blocks leave out."""
    sizes = np.abs(reviser.sample() @ reviser.unmixing().T)
    sizes -= sizes.mean(axis=0)
    sizes /= np.linalg.norm(sizes, axis=0) + 1e-300
    rows, rank = sizes.shape
    squares = (np.triu(sizes.T @ sizes, 1) ** 2).sum()
    return bool(squares * rows <= _INDEPENDENT**2 * rank * (rank - 1) / 2)
