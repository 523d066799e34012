"""An attempt to find a source for each output that has none: a fixed list of stages, a few for each block."""

import numpy as np

from natgrad.deconvolution import search
from natgrad.deconvolution.config import DeconvolutionConfig
from natgrad.deconvolution.score import LINEAR, PEAKED
from natgrad.deconvolution.window import Scores, Window, estimation_error
from natgrad.result import Array

_SEARCH_STEPS, _DEFLATING_STEPS, _SETTLING_STEPS = 24, 12, 3
# The lags of the search widen by one in this many steps: a few weights are found from less data than many.
_STEPS_A_LAG = 4
# An output has a source if the fit leaves less ISI than this. Fitting pure noise leaves several times more.
_FOUND = 0.06
# Two outputs that share more of their power than this have the same source. One that shares as much
# with its own past is narrow-band noise, whose modulus is nearly constant within a block.
_SAME_SOURCE = 0.4
# Standard errors of kurtosis that rows not used in the fit must show.
_CONFIRMED = 3.5

Stage = tuple[str, int]


def stages(outputs: int) -> list[Stage]:
    """Each stage's name, with the reach of a search or the output of a choice of delay."""
    settle = [("polish", 0)] * _SETTLING_STEPS
    delays = [("delay", i) for i in range(outputs)]
    searches = [("search", 2 + step // _STEPS_A_LAG) for step in range(_SEARCH_STEPS)]
    return [*searches, *[("deflate", 0)] * _DEFLATING_STEPS, *settle, *delays, *settle, *delays, *settle]


def centre_taps(config: DeconvolutionConfig, live: Array, turn: int) -> Array:
    """Weights that pass one live channel to each output, after the learner's `delay`."""
    weights = np.zeros((config.outputs, config.span, config.channels))
    channels = np.roll(np.flatnonzero(live), -turn)
    weights[np.arange(config.outputs), -1 - config.span // 2, np.resize(channels, config.outputs)] = 1
    return weights.reshape(config.outputs, -1)


def run_stage(stage: Stage, window: Window, weights: Array, shapes: Array, free: Array) -> None:
    """Improve the weights and shapes of the `free` outputs, in place."""
    name, argument = stage
    scores = window.scores(weights, shapes)
    if name in ("search", "deflate"):
        # A mixture can hide the line that its sources have, so any sign of one counts for all outputs.
        flat = search.flat_shapes(np.hstack([window.x[:: window.stride][: len(scores.u)], scores.u])).max()
    else:
        flat = search.flat_shapes(scores.u)
    scored = shapes.copy()
    if (free & (flat == LINEAR) & (shapes != LINEAR)).any():
        scored = np.where(free, flat, shapes)
        scores = window.scores(weights, scored)
    shapes[free] = search.choose_shapes(scores, flat)[free]
    if (shapes != scored).any():
        scores = window.scores(weights, shapes)
    better = weights / np.sqrt(scores.power)[:, None]
    if name == "search":
        better = search.natural_step(window, better, scores, argument)
    elif name == "delay":
        better[argument] = search.best_delay(window, better, scores, argument)
    else:
        better = search.polish(window, better, scores)
        if name == "deflate" and len(weights) > 1:
            better -= search.deflation(window, scores, _seniority(window, scores, free))
    weights[free] = better[free]


def with_sources(window: Window, scores: Scores, free: Array) -> Array:
    """Which outputs are white, clearly not Gaussian, and repeat none with a better claim to a source."""
    found: Array = (_error(window, scores) < _FOUND) & (scores.curvature > 0)
    shared = (np.abs(search.overlaps(window, scores.u, scores.u)) ** 2).sum(axis=1)
    found &= np.diag(shared) < 1 + _SAME_SOURCE
    order = _seniority(window, scores, free)
    for place, i in enumerate(order):
        found[i] &= not (found & (shared[i] > _SAME_SOURCE))[order[:place]].any()
    return found


def confirmed(scores: Scores, shapes: Array) -> Array:
    """Which outputs have their shape on the latest blocks too."""
    clear: Array = np.where(shapes == PEAKED, 1, -1) * scores.latest_peakedness > _CONFIRMED
    return clear


def former_places(window: Window, new: Array, old: Array) -> Array:
    """For each old output, the new one that is most like it, with none taken twice."""
    likeness = (np.abs(search.overlaps(window, old, new)) ** 2).sum(axis=1)
    order = np.arange(len(likeness))
    for _ in range(len(order)):
        i, j = np.unravel_index(likeness.argmax(), likeness.shape)
        order[i] = j
        likeness[i] = likeness[:, j] = -1
    return order


def _error(window: Window, scores: Scores) -> Array:
    return estimation_error(scores.noise, scores.curvature, window.config) / window.symbols


def _seniority(window: Window, scores: Scores, free: Array) -> Array:
    """Outputs that have a source come first, and then the cleanest."""
    return np.lexsort((_error(window, scores), free))
