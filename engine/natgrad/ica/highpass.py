"""Removes offsets and drift in float64, before rows are narrowed to float32."""

import math
from typing import NamedTuple

import numpy as np

from natgrad.jit import inline, jit
from natgrad.result import Array
from natgrad.simd import LANES, Vector, fma, load, store, zeros
from natgrad.state import Record, record

# Rows that the running mean remembers. Its noise blurs a source by 1/√(2 × this) of its size.
MEAN_ROWS = 4096


class Highpass(NamedTuple):
    origin: Array  # the running mean, or the row from which the filter started
    settled: Array  # the running mean at the end of the last block that was no burst
    delays: Array  # two for each of the two sections
    terms: Record


def new_highpass(width: int, cutoff: float) -> Highpass:
    """A 4th-order Butterworth high-pass at `cutoff` cycles a row, or a running mean if that is 0."""
    terms = record(rows=0, gain=0.0, a1=0.0, a2=0.0, b1=0.0, b2=0.0)
    if cutoff:
        # The bilinear transform of s² / (s² + 2 cos(θ) s + 1) for θ = π/8 and 3π/8.
        k, gain = math.tan(math.pi * cutoff), 1.0
        for section, angle in (("a", math.pi / 8), ("b", 3 * math.pi / 8)):
            damping = 2 * math.cos(angle) * k
            scale = 1 + damping + k * k
            terms[f"{section}1"] = 2 * (1 - k * k) / scale
            terms[f"{section}2"] = (damping - 1 - k * k) / scale
            gain /= scale
        terms["gain"] = gain
    return Highpass(zeros(width, np.float64), zeros(width, np.float64), zeros((4, width), np.float64), terms)


@jit
def prime(highpass: Highpass, row: Array) -> None:
    """Start as if `row` had always been there."""
    for j in range(row.size):
        highpass.origin[j] = highpass.settled[j] = row[j]
        for delay in range(4):
            highpass.delays[delay, j] = 0
    highpass.terms.rows = 0


@jit
def settle_mean(highpass: Highpass, burst: bool) -> None:
    """Take a burst back out of the running mean, where it would stay for thousands of rows."""
    if highpass.terms.gain == 0:
        undo = burst and highpass.terms.rows > MEAN_ROWS // 8  # A young mean is worse than none.
        for j in range(0, highpass.origin.size, LANES):
            mean = load(highpass.settled, j) if undo else load(highpass.origin, j)
            store(highpass.origin, j, mean)
            store(highpass.settled, j, mean)


@inline
def _section(x: Vector, first: Vector, second: Vector, c1: float, c2: float) -> tuple[Vector, Vector, Vector]:
    """(1 − z⁻¹)² / (1 − c₁z⁻¹ − c₂z⁻²) in transposed direct form II: the output and the new delays."""
    y = x + first
    return y, fma(c1, y, fma(-2.0, x, second)), fma(c2, y, x)


@inline
def filter_row(highpass: Highpass, row: Array, out: Array, advance: bool) -> None:
    """Filter one row. A row that does not `advance` the filter leaves no trace in later rows."""
    terms, delays = highpass.terms, highpass.delays
    terms.rows += advance
    if terms.gain == 0:
        rate = 1 / min(terms.rows, MEAN_ROWS) if advance else 0.0
        for j in range(0, row.size, LANES):
            x, mean = load(row, j), load(highpass.origin, j)
            mean = fma(rate, x - mean, mean)
            store(highpass.origin, j, mean)
            store(out, j, x - mean)
        return
    for j in range(0, row.size, LANES):
        x = load(row, j) - load(highpass.origin, j)
        x, d0, d1 = _section(x, load(delays, (0, j)), load(delays, (1, j)), terms.a1, terms.a2)
        # The tiny offset keeps the delays of a flat channel from decaying into slow denormals.
        x, d2, d3 = _section(x + 1e-200, load(delays, (2, j)), load(delays, (3, j)), terms.b1, terms.b2)
        store(out, j, x * terms.gain)
        if advance:
            store(delays, (0, j), d0)
            store(delays, (1, j), d1)
            store(delays, (2, j), d2)
            store(delays, (3, j), d3)
