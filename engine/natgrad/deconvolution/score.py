"""The score φ of one output over a block of symbols, for the stream and for replay alike."""

import math

import numpy as np

from natgrad.jit import jit, kernel
from natgrad.result import Array

# Symbols in a block. Each block is normalised by its own power, so a changing gain cannot bias learning.
BLOCK = 64
# A block with fewer usable symbols says too little about its own power.
FEWEST = 12
# Shapes of a source: sub-Gaussian (PSK, QAM), the same along a line in the plane (BPSK), super-Gaussian.
FLAT, LINEAR, PEAKED = range(3)
# Rounds the corner of the Laplace score, which has no slope to take a Newton step by.
ROUNDING = 0.03
# Symbols either side that give the line's angle: few enough to follow a carrier offset of 3%.
_NEIGHBOURS = 3
# Twice a Gaussian's fourth moment. A flat source shows more only under a spike.
SPIKY = 6.0


@jit
def score_block(u: Array, e: Array, shape: int, parts: int) -> tuple[float, float, float, float, float]:
    """Scale `u` to unit power, and set e = φ(u) − β u with β = E φ u*. Zeros in `u` are unusable symbols.

    FLAT: φ = |u|² u.   LINEAR: φ = |u|² u − ρ u*, with ρ the local mean of u².   PEAKED: φ = u / √(|u|² + ε).

    Gives the power, the contrast β, the curvature E φ′ − β, E |e|² and E |u|⁴; zeros for a useless block.
    """
    count, power = 0, 0.0
    for t in range(BLOCK):
        square = u[t].real ** 2 + u[t].imag ** 2
        count += square > 0
        power += square
        e[t] = 0
    if count < FEWEST or not 1e-200 < power < 1e200:
        return 0.0, 0.0, 0.0, 0.0, 0.0
    scale = math.sqrt(count / power)
    for t in range(BLOCK):
        u[t] = complex(u[t].real * scale, u[t].imag * scale)
    contrast, slope, fourth, energy = 0.0, 0.0, 0.0, 0.0
    for t in range(BLOCK):
        square = u[t].real ** 2 + u[t].imag ** 2
        if shape == PEAKED:
            gain = 1 / math.sqrt(square + ROUNDING)
            slope += (square > 0) * gain * (1 - square * gain * gain / parts)
        else:
            gain = square
            slope += square * (4 - parts)
        phi = complex(u[t].real * gain, u[t].imag * gain)
        if shape == LINEAR:
            line, near = 0j, 0
            for k in range(max(t - _NEIGHBOURS, 0), min(t + _NEIGHBOURS + 1, BLOCK)):
                if k != t and u[k] != 0:
                    line += u[k] * u[k]
                    near += 1
            phi -= line * u[t].conjugate() * (1 / max(near, 1))
        e[t] = phi
        contrast += phi.real * u[t].real + phi.imag * u[t].imag
        energy += phi.real**2 + phi.imag**2
        fourth += square * square
    contrast /= count
    for t in range(BLOCK):
        e[t] -= complex(u[t].real * contrast, u[t].imag * contrast)
    return power / count, contrast, slope / count - contrast, energy / count - contrast**2, fourth / count


@kernel
def score_blocks(u: Array, e: Array, shapes: Array, parts: int, moments: Array) -> None:
    """`score_block` for (outputs, blocks, BLOCK) arrays, with its results in (outputs, blocks, 5)."""
    for i in range(u.shape[0]):
        for b in range(u.shape[1]):
            results = score_block(u[i, b], e[i, b], shapes[i], parts)
            for k in range(5):
                moments[i, b, k] = results[k]


def gaussian_fourth(parts: int) -> float:
    """E |u|⁴ of a Gaussian block scaled to unit power."""
    return (parts + 2) * BLOCK / (parts * BLOCK + 2)


def gaussian_contrast(shape: int, parts: int) -> float:
    """β of a Gaussian, which is what an output tends to when it loses its source."""
    if shape != PEAKED:
        return gaussian_fourth(parts)
    radius = np.linspace(0.005, 6, 600)
    density = radius ** (parts - 1) * np.exp(-parts * radius**2 / 2)
    return float(np.average(radius**2 / np.sqrt(radius**2 + ROUNDING), weights=density))
