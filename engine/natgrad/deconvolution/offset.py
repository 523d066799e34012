"""The DC offset. It stays exactly zero until the evidence for one is beyond chance."""

import numpy as np

from natgrad.deconvolution.score import BLOCK
from natgrad.deconvolution.state import OFFSET_EVIDENCE, State
from natgrad.deconvolution.window import Window
from natgrad.result import Array

# Fewer blocks give no sound standard error. More are forgotten, so that a drifting offset is followed.
_FEWEST_BLOCKS, _MOST_BLOCKS = 32, 4096


def find_offset(window: Window, state: State) -> bool:
    """Take off any offset that is left in a window. True if there was one."""
    rows, x = BLOCK * window.stride, window.x[window.good] * window.level
    if len(x) < 4 * rows:
        return False
    reals = np.ascontiguousarray(x[-(len(x) // rows) * rows :]).view(np.float64)
    means = reals.reshape(-1, rows, reals.shape[1]).mean(axis=1)
    # A few blocks can agree by chance, so they are taken to vary at least as white samples would.
    variance = np.maximum(means.var(axis=0, ddof=1), reals.var(axis=0) / BLOCK)
    mean = means.mean(axis=0)
    change = mean * (mean**2 * len(means) > OFFSET_EVIDENCE**2 * variance)
    if not change.any():
        return False
    # One column with an offset is reason to believe in that of the others.
    _move(state, mean)
    return True


def follow_offset(state: State) -> None:
    """Take off what the kernel has seen of an offset since the outputs locked."""
    count = state.counts["levels"]
    if count < _FEWEST_BLOCKS:
        return
    mean = state.level_sums / count
    variance = np.maximum(state.level_squares / count - mean**2, 0)
    if state.offset.any() or (mean**2 * count > OFFSET_EVIDENCE**2 * variance).any():
        _move(state, mean)
        mean = np.zeros_like(mean)
    count = state.counts["levels"] = min(count, _MOST_BLOCKS)
    state.level_sums[:], state.level_squares[:] = count * mean, count * (variance + mean**2)


def _move(state: State, change: Array) -> None:
    state.offset[:] += change
    history = state.line[: (state.sizes[1] - 1) * len(change)].reshape(-1, len(change))
    history -= change * (history != 0)
