"""The kernel: y(t) = Σₚ Wₚ x(t − p), row by row, with learning at the end of each block.

Everything is tied to the count of rows and nothing to the ends of a chunk, so chunking cannot matter.
"""

import numpy as np

from natgrad.deconvolution.refinement import descend, gather, judge, rate, resting
from natgrad.deconvolution.score import BLOCK, FEWEST
from natgrad.deconvolution.state import OFFSET_EVIDENCE, State
from natgrad.inputs import LARGEST, screen_row
from natgrad.jit import jit, kernel, splice
from natgrad.matmul import matmul
from natgrad.result import Array
from natgrad.simd import element, rows_of

# This many rows of zeros in a run are silence, and no longer chance in a coarsely quantised signal.
QUIET = 4


@kernel
def step(state: State, chunk: Array, t: int, signals: Array, eta: Array) -> int:
    """Process rows from `t` on. In `chunk` and `signals` a complex number is two reals.

    Gives −1 at the end of the chunk, or the next row if the supervisor is needed first.
    """
    counts, stride, y = state.counts, state.sizes[2], state.y
    phase = (t - counts.fill) % stride  # The rows of the chunk that precede its first symbol.
    # Row k is what lies under the filter at the block's k-th symbol.
    under = rows_of(state.line, BLOCK, len(state.bank), stride * len(state.offset))
    # Every operand has the type of that view, so that `matmul` is compiled once.
    bank = rows_of(state.bank, len(state.bank), y.shape[1], y.shape[1])
    while True:
        if counts.revised:
            _publish(state)
        if t == len(eta):
            return -1
        first, out = (counts.fill + stride - 1) // stride, (t - phase + stride - 1) // stride
        t = _take(state, chunk, t, eta)
        last = (counts.fill + stride - 1) // stride
        matmul(under[first:last], bank, y[first:last])
        fresh, emitted = y[first:last], signals[out:]
        for i in range(signals.shape[1]):
            for k in range(len(fresh)):
                emitted[k, i] = fresh[k, i] if abs(fresh[k, i]) < LARGEST else 0
        if counts.fill == BLOCK * stride and _end_block(state, under):
            return t
        if state.inputs.counts.switch_due:
            return t


@jit
def _take(state: State, chunk: Array, t: int, eta: Array) -> int:
    """Screen rows into the line and the past, to the end of the block or chunk. Gives the next row."""
    counts, line, past, offset = state.counts, state.line, state.past, state.offset
    staged, row = state.scratch.row, state.scratch.row[0]
    channels, taps, stride, parts = state.sizes[0], state.sizes[1], state.sizes[2], state.sizes[3]
    inputs, usable, columns, rate_now = state.inputs, state.usable, len(offset), counts.eta
    fill, quiet, tainted = counts.fill, counts.quiet, counts.tainted
    slot, stop = counts.blocks * BLOCK * stride % len(past), min(len(eta), t + BLOCK * stride - fill)
    while t < stop and not inputs.counts.switch_due:
        for j in range(channels):
            quadrature = element(chunk, (t, 2 * j + 1)) if parts == 2 else 0.0
            row[np.uint64(j)] = complex(element(chunk, (t, j * parts)), quadrature)
        good, heard = screen_row(inputs, staged, 0, row), False
        for j in range(channels):
            heard |= element(row, j) != 0
        quiet = 0 if heard else min(quiet + 1, QUIET)
        # Unsigned, which spares every access the test for a negative index.
        place, kept = np.uint64((taps - 1 + fill) * columns), np.uint64(slot + fill)
        for j in range(channels):
            x, live = element(row, j), heard & (element(inputs.active, j) != 0)
            real, imaginary = np.uint64(j * parts), np.uint64(j * parts + parts - 1)
            past[kept, imaginary], line[place + imaginary] = x.imag, (x.imag - offset[imaginary]) * live
            past[kept, real], line[place + real] = x.real, (x.real - offset[real]) * live
        if not good or quiet == QUIET:
            past[kept, 0], tainted = np.nan, taps
        if fill & (stride - 1) == 0:
            usable[fill >> (stride - 1)] = tainted == 0
        eta[t] = rate_now
        tainted, fill, t = max(tainted - 1, 0), fill + 1, t + 1
    counts.fill, counts.quiet, counts.tainted = fill, quiet, tainted
    return t


@splice
def _end_block(state: State, under: Array) -> bool:
    """Learn from a full block, and start the next. True if the supervisor is needed."""
    counts, outputs, scratch, line = state.counts, state.outputs, state.scratch, state.line
    usable, rows, columns = 0, counts.fill, len(state.offset)
    for t in range(BLOCK):
        usable += state.usable[t]
    if usable >= FEWEST:
        counts.blocks += 1
    else:  # The next block overwrites this one, so silence does not push the signal out of the past.
        state.past[(counts.blocks * rows - 1) % len(state.past), 0] = np.nan
    learning, alarmed = usable >= FEWEST and not state.schedule.frozen, False
    judged = 0
    for i in range(len(outputs.locked) if learning and not resting(state) else 0):
        if outputs.locked[i]:
            judged |= judge(state, i) << i
            alarmed |= outputs.suspicion[i] >= 1
    if judged:
        matmul(rows_of(scratch.errors, len(scratch.errors), BLOCK, BLOCK), under, scratch.products)
        due = 0
        for i in range(len(outputs.locked)):
            if judged >> i & 1 and gather(state, i):
                due |= 1 << i
                for k in range(len(state.units)):
                    scratch.scaled[i, k] = state.gradient[i, k]
        if due:
            size, hop = state.metric.shape
            scaled = rows_of(scratch.scaled, len(scratch.scaled), size, size)
            matmul(scaled, rows_of(state.metric, size, hop, hop), scratch.products)
        for i in range(len(outputs.locked)):
            if due >> i & 1:
                descend(state, i, scratch.products[i])
        counts.levels += 1
        for k in range(columns):
            mean = 0.0
            for t in range(rows):
                mean += line[t * columns + k]
            state.level_sums[k] += mean / rows
            state.level_squares[k] += (mean / rows) ** 2
            if state.level_sums[k] ** 2 > OFFSET_EVIDENCE**2 * state.level_squares[k]:
                counts.wear = 1.0
    history = line[rows * columns :]
    for k in range((state.sizes[1] - 1) * columns):
        line[k] = history[k]
    counts.fill = 0
    _publish(state)
    return learning and (alarmed or counts.blocks >= counts.due or counts.wear >= 1)


@jit
def _publish(state: State) -> None:
    """Put η in force, and the weights too if they have changed."""
    counts, weights, bank = state.counts, state.weights, state.bank
    counts.eta = 0.0
    for i in range(len(weights)):
        if counts.search_eta > 0 and not state.schedule.frozen:
            counts.eta = max(counts.eta, rate(state, i))
        for k in range(len(bank) if counts.revised else 0):
            weights[i, k] = max(min(weights[i, k], LARGEST), -LARGEST)
            if state.sizes[3] == 1:
                bank[k, i] = weights[i, k]
            elif k % 2:
                bank[k - 1, 2 * i] = bank[k, 2 * i + 1] = weights[i, k - 1]
                bank[k - 1, 2 * i + 1], bank[k, 2 * i] = weights[i, k], -weights[i, k]
    counts.revised = 0
