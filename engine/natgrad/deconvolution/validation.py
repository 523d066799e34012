"""Checks a restored state: the kernel trusts every index in it."""

import numpy as np

from natgrad.deconvolution.config import DeconvolutionConfig
from natgrad.deconvolution.score import BLOCK, FLAT, PEAKED
from natgrad.deconvolution.state import LONGEST_MEMORY, State
from natgrad.deconvolution.step import QUIET
from natgrad.deconvolution.timing import FASTEST_DRIFT
from natgrad.inputs import check_inputs
from natgrad.state import require_range


def check_state(config: DeconvolutionConfig, state: State, position: int, stages: int) -> None:
    counts, outputs, rows = state.counts, state.outputs, BLOCK * config.samples_per_symbol
    check_inputs(state.inputs)
    require_range("the block's fill", counts["fill"], position % rows, position % rows)
    require_range("the blocks", counts["blocks"], 0, position // rows)
    require_range("a past block", counts["fresh_from"], 0, counts["blocks"])
    require_range("the stage", counts["stage"], 0, stages)
    require_range("the attempts", [counts["attempts"], counts["acquisitions"]], 0, position)
    require_range("the tainted rows", counts["tainted"], 0, config.span)
    require_range("the quiet rows", counts["quiet"], 0, QUIET)
    require_range("a flag", [*outputs.locked, *state.usable], 0, 1)
    require_range("η", [counts["eta"], counts["search_eta"]], 0, 1)
    require_range("a filter's centre", outputs.centre, 0, config.span)
    require_range("the shapes", [outputs.shape, state.kept.shape], FLAT, PEAKED)
    require_range("the memory", outputs.memory, 1, LONGEST_MEMORY)
    require_range("the kept memory", np.where(state.kept.memory, state.kept.memory, 1), 1, LONGEST_MEMORY)
    require_range("the weights", np.abs([state.weights, state.kept.weights]), 0, 1e100)
    require_range("the drift", np.abs(outputs.drift * outputs.locked), 0, FASTEST_DRIFT)
    require_range("the offset", np.abs(state.offset), 0, 1e100)
