"""Takes chosen components out of the raw rows: x − A_S W_S (x − baseline)."""

from typing import NamedTuple

import numpy as np

from natgrad.jit import jit
from natgrad.result import Array
from natgrad.simd import LANES, fma, load, splat, store, total, zeros
from natgrad.state import Record, record

# Slow enough to leave a blink's shape alone, which the high-pass that is used for learning does not.
# It follows a trend too, or an electrode's steady drift would pass for a component. The two poles are here:
# x − baseline is down 3 dB at 0.047 Hz.
BASELINE_HZ = 0.03
# A chosen component that is this many times its median size is in an artefact, and not at its baseline.
_ARTEFACT = 3.0
# One that stays this large for half the baseline's time constant is no artefact: the baseline has been
# left behind, as when electrodes settle, and starts afresh.
ADRIFT = 12.0
_YOUNG_ROWS = 32


class Removal(NamedTuple):
    filters: Array  # W_S
    patterns: Array  # A_S, transposed
    typical: Array  # the running median size of each chosen component
    baseline: Array
    trend: Array  # its slope for each row
    row: Array  # the cleaned row
    counts: Record


def new_removal(width: int, outputs: int, baseline_rows: float) -> Removal:
    return Removal(
        zeros((outputs, width), np.float64),
        zeros((outputs, width), np.float64),
        np.ones(outputs),
        zeros(width, np.float64),
        zeros(width, np.float64),
        zeros(width, np.float64),
        record(chosen=0, seen=0.0, adrift=0.0, baseline_rows=float(max(baseline_rows, 16))),
    )


@jit
def clean_row(removal: Removal, raw: Array, advance: bool) -> None:
    """Clean `raw` into `removal.row`. If `advance`, the baseline follows it."""
    counts, baseline, trend = removal.counts, removal.baseline, removal.trend
    for j in range(0, raw.size, LANES):
        store(removal.row, j, load(raw, j))
        if counts.seen == 0:
            store(baseline, j, load(raw, j))
            store(trend, j, 0.0)
    weight, largest = 1.0, 0.0
    for s in range(counts.chosen):
        products = splat(0.0)
        for j in range(0, raw.size, LANES):
            products = fma(load(removal.filters, (s, j)), load(raw, j) - load(baseline, j), products)
        value = total(products)
        largest = max(largest, abs(value))
        for j in range(0, raw.size, LANES):
            store(removal.row, j, fma(-value, load(removal.patterns, (s, j)), load(removal.row, j)))
        # Blinks all have one sign. A baseline that followed them would leave their mean in the output.
        limit = _ARTEFACT * removal.typical[s]
        if abs(value) > limit:
            weight = min(weight, (limit / value) ** 2)
        if advance:
            pace = 1 + 4 / counts.baseline_rows
            removal.typical[s] *= pace if abs(value) > removal.typical[s] else 1 / pace
            removal.typical[s] = max(removal.typical[s], 1e-3)
    counts.adrift = counts.adrift + advance if largest > ADRIFT else 0.0
    if counts.adrift > counts.baseline_rows / 2:
        counts.seen = counts.adrift = 0
    elif advance:
        # The poles start fast and slow down, much as a line fitted to all rows so far would.
        counts.seen = min(counts.seen + 0.5, counts.baseline_rows)
        pole = 1 / (counts.seen + 1)
        # A young baseline is too rough to judge artefacts by, or to take a trend from.
        young = counts.seen < min(_YOUNG_ROWS, counts.baseline_rows / 2)
        weight, trend_gain = (1.0, 0.0) if young else (weight, pole)
        for j in range(0, raw.size, LANES):
            error = (load(raw, j) - load(baseline, j)) * (weight * pole)
            slope = fma(trend_gain, error, load(trend, j))
            store(trend, j, slope)
            store(baseline, j, fma(2 - 2 * pole, error, load(baseline, j)) + slope)
