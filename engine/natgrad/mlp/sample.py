"""A bounded sample of past rows. It stands for the inputs' distribution, whatever their units."""

from typing import NamedTuple

import numpy as np

from natgrad.inputs import LARGEST
from natgrad.jit import jit
from natgrad.mlp.config import MLPConfig
from natgrad.result import Array
from natgrad.simd import zeros
from natgrad.state import NEVER, Record, record, require_range
from natgrad.supervised.fisher import GOLDEN

# Rows before the network starts, and rows kept: so many for each feature, and at least.
_START_EACH, _LEAST_START = 3, 32
_KEPT_EACH, _LEAST_KEPT = 4, 256
# Every new row has at least one chance in this many of being kept, so that the sample follows the stream.
_SLOWEST = 32
# Odd and near 2³² / √2, so that the rows drawn have nothing to do with those kept.
_DRAWING = 3037000493


class Sample(NamedTuple):
    rows: Array  # features, then a 1
    targets: Array
    counts: Record  # first: the rows before the start


def new_sample(config: MLPConfig) -> Sample:
    rows = zeros((max(_KEPT_EACH * config.features, _LEAST_KEPT), config.features + 1), np.float64)
    first = max(_START_EACH * config.features, _LEAST_START)
    return Sample(rows, np.zeros(len(rows)), record(seen=0, drawn=0, first=first))


def check_sample(sample: Sample, started: bool) -> None:
    first = sample.counts["first"]
    require_range("a kept target", sample.targets, -LARGEST, LARGEST)
    require_range(
        "the sample's rows", sample.counts["seen"], *((first, NEVER) if started else (0, first - 1))
    )


@jit
def keep(sample: Sample, x: Array, target: float) -> None:
    """Reservoir sampling."""
    seen, size = sample.counts.seen, len(sample.rows)
    slot = seen if seen < size else (seen * GOLDEN >> 12) % min(seen + 1, _SLOWEST * size)
    sample.counts.seen += 1
    if slot < size:
        sample.targets[slot] = target
        for j in range(sample.rows.shape[1]):
            sample.rows[slot, j] = x[j]


@jit
def draw(sample: Sample) -> int:
    """The index of a kept row."""
    counts = sample.counts
    counts.drawn += 1
    return int((counts.drawn * _DRAWING >> 12) % min(counts.seen, len(sample.rows)))


@jit
def collect(sample: Sample, x: Array, target: float) -> bool:
    """Keep a row for the start. True once there are enough. They count from the first that shows a change."""
    counts = sample.counts
    if counts.seen == 1:
        moved = False
        for j in range(sample.rows.shape[1]):
            moved |= x[j] != sample.rows[0, j]
        if not moved or target == sample.targets[0]:
            counts.seen = 0
    keep(sample, x, target)
    return bool(counts.seen == counts.first)
