"""Takes chosen components out of the raw rows: x − A_S W_S (x − baseline)."""

from typing import NamedTuple

import numpy as np

from natgrad.jit import jit
from natgrad.result import Array
from natgrad.simd import LANES, fma, load, splat, store, total, zeros
from natgrad.state import Record, record

# Slow enough to leave a blink's shape alone, which the high-pass that is used for learning does not.
BASELINE_HZ = 0.04
# A chosen component that is this many times its median size is in an artefact, and not at its baseline.
_ARTEFACT = 3.0


class Removal(NamedTuple):
    filters: Array  # W_S
    patterns: Array  # A_S, transposed
    typical: Array  # the running median size of each chosen component
    baseline: Array
    row: Array  # the cleaned row
    counts: Record


def new_removal(width: int, outputs: int, baseline_rows: float) -> Removal:
    return Removal(
        zeros((outputs, width), np.float64),
        zeros((outputs, width), np.float64),
        np.ones(outputs),
        zeros(width, np.float64),
        zeros(width, np.float64),
        record(chosen=0, seen=0.0, baseline_rows=float(max(baseline_rows, 16))),
    )


@jit
def clean_row(removal: Removal, raw: Array, advance: bool) -> None:
    """Clean `raw` into `removal.row`. If `advance`, the baseline follows it."""
    counts, baseline = removal.counts, removal.baseline
    for j in range(0, raw.size, LANES):
        store(removal.row, j, load(raw, j))
        if counts.seen == 0:
            store(baseline, j, load(raw, j))
    weight = 1.0
    for s in range(counts.chosen):
        products = splat(0.0)
        for j in range(0, raw.size, LANES):
            products = fma(load(removal.filters, (s, j)), load(raw, j) - load(baseline, j), products)
        value = total(products)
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
    if advance:
        counts.seen = min(counts.seen + 1, counts.baseline_rows)
        rate = weight / counts.seen
        for j in range(0, raw.size, LANES):
            store(baseline, j, fma(rate, load(raw, j) - load(baseline, j), load(baseline, j)))
