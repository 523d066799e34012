"""Carries a frame from the transform's spectra to the lanes, and back through the filters."""

import math

from numba import int64  # A bare constant would compile its callee once more.

from natgrad.iva.contrast import unmix
from natgrad.iva.state import PRESENT, State
from natgrad.jit import kernel

# What is left of a constant frame without its offset is rounding error, far below this share of it.
_ROUNDING = 1e-12
# Quieter frames are silence: their outputs would be below the range of float32.
_QUIETEST = 1e-40


@kernel
def take(state: State) -> float:
    """Make the spectra the present frame, without offsets and at unit power. Returns the level divided by.

    A microphone's offset may dwarf the talkers, and would leak into their bins.
    """
    heard, constant, frames = state.scratch.heard, state.scratch.constant, state.past.frames
    power = offsets = 0.0
    for j in range(len(heard)):
        offsets += abs(heard[j, 0].real)
        for f in range(1, heard.shape[1]):
            x = heard[j, f] = heard[j, f] - heard[j, 0].real * constant[f]
            power += x.real * x.real + x.imag * x.imag
    level = math.sqrt(power / heard.size)
    gain = 1 / level if level > _ROUNDING * offsets + _QUIETEST else 0.0
    for j in range(len(heard)):
        for f in range(1, heard.shape[1]):
            frames[PRESENT, j, 0, f] = heard[j, f].real * gain
            frames[PRESENT, j, 1, f] = heard[j, f].imag * gain
    return level if gain else 0.0


@kernel
def give(state: State, level: float) -> None:
    """The output spectra of the present frame. The first gets the reference microphone's offset."""
    y, spoken, output = state.scratch.y, state.scratch.spoken, state.output
    unmix(output.filters, state.past.frames, int64(PRESENT), y, int64(0))
    for column in range(len(spoken)):
        k = output.shown[column]
        offset = 0.0 if column else state.scratch.heard[output.plan.reference, 0].real
        for f in range(spoken.shape[1]):
            talker = complex(y[0, k, 0, f] * level, y[0, k, 1, f] * level)
            spoken[column, f] = talker + offset * state.scratch.constant[f]
