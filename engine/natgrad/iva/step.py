"""The kernel that meets the rows. All else is done a frame at a time."""

from natgrad.inputs import screen_row
from natgrad.iva.config import SPAN
from natgrad.iva.state import State
from natgrad.jit import kernel
from natgrad.result import Array


@kernel
def step(state: State, chunk: Array, t: int, signals: Array, eta: Array) -> int:
    """Take rows in and give rows out, from `t` on.

    Gives −1 at the end of the chunk, or the next row if a hop is full or a channel is due to switch.
    """
    framing, inputs, rate = state.framing, state.inputs, state.output.plan.eta
    heard, spoken, row, counts = framing.heard, framing.spoken, framing.row, framing.counts
    hop, fill = heard.shape[1] // SPAN, counts.fill
    while t < len(chunk) and fill < hop and not inputs.counts.switch_due:
        if not screen_row(inputs, chunk, t, row):
            framing.flaws[SPAN - 1] += 1
        for j in range(row.size):
            heard[j, (SPAN - 1) * hop + fill] = row[j]
        for k in range(len(spoken)):
            signals[t, k] = spoken[k, fill]
        eta[t] = rate
        t, fill = t + 1, fill + 1
    counts.fill = fill
    return t if fill == hop or inputs.counts.switch_due else -1
