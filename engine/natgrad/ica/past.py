"""What a learner keeps of its input: the latest rows in order, and a shuffled sample for replay."""

from typing import NamedTuple

import numpy as np

from natgrad.jit import inline, jit
from natgrad.result import Array
from natgrad.simd import LANES, load, store, zeros
from natgrad.state import Record, record

RECENT_ROWS = 8192
_RESERVOIR_ROWS = 40960  # 10 MiB at 64 channels
_RESERVOIR_BYTES = 32 * 2**20
# n sources that are all alike stand out only in about n² / 2 rows. There is room for n², up to this,
# which keeps the largest snapshot under 256 MiB.
_WIDE_RESERVOIR_BYTES = 184 * 2**20


class Past(NamedTuple):
    recent: Array  # a ring of high-passed rows, which ends with the block being filled
    reservoir: Array  # a uniform sample of the rows in memory, in random order
    stamps: Array  # the `clock` of each of those
    # clock: good rows in whole blocks. fill: those since. usable_from: the clock since which every
    # active channel has been active.
    counts: Record


def new_past(width: int, outputs: int, block: int) -> Past:
    usual = min(_RESERVOIR_ROWS, _RESERVOIR_BYTES // (4 * width))
    wide = min(outputs**2 + block - 1, _WIDE_RESERVOIR_BYTES // (4 * width))
    capacity = max(usual, wide) // block * block
    counts = record(clock=0, fill=0, usable_from=0, stored=0, cursor=0, random=0)
    return Past(zeros((RECENT_ROWS, width)), zeros((capacity, width)), np.zeros(capacity, np.int64), counts)


@inline
def _draw(counts: Record, below: int) -> int:
    """A whole number in [0, below), from the top bits of Knuth's linear congruential generator."""
    state = np.uint64(counts.random) * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    counts.random = np.int64(state)
    return int((state >> np.uint64(32)) * np.uint64(below) >> np.uint64(32))


@jit
def remember(past: Past, first: int, rows: int, memory: int) -> None:
    """Offer the reservoir the recent rows from clock `first` on. `memory` rows compete for its places.

    Each goes to a random place, so that any stretch of the reservoir is a random batch.
    """
    counts, reservoir = past.counts, past.reservoir
    for clock in range(first, first + rows):
        if counts.stored < len(reservoir):
            place = _draw(counts, counts.stored + 1)
            for j in range(0, reservoir.shape[1], LANES):
                store(reservoir, (counts.stored, j), load(reservoir, (place, j)))
            past.stamps[counts.stored] = past.stamps[place]
            counts.stored += 1
        else:
            place = _draw(counts, memory)
        if place < len(reservoir):
            for j in range(0, reservoir.shape[1], LANES):
                store(reservoir, (place, j), load(past.recent, (clock % RECENT_ROWS, j)))
            past.stamps[place] = clock


def latest(past: Past, rows: int, block: int) -> Array:
    """Up to `rows` of the latest usable rows in whole blocks, oldest first."""
    clock = past.counts["clock"]
    first = max(clock - min(rows, RECENT_ROWS - block), past.counts["usable_from"])
    start = first % RECENT_ROWS
    stop = start + clock - first
    return np.concatenate([past.recent[start:stop], past.recent[: max(stop - RECENT_ROWS, 0)]])


def keep_only(past: Past, first: float, last: float, block: int) -> None:
    """Drop from the reservoir all rows but those with clocks in [first, last), down to whole blocks."""
    stamps = past.stamps[: past.counts["stored"]]
    kept = (first <= stamps) & (stamps < last)
    stored = int(kept.sum()) // block * block
    holes = np.flatnonzero(~kept[:stored])
    fillers = stored + np.flatnonzero(kept[stored:])[: len(holes)]
    past.reservoir[holes], stamps[holes] = past.reservoir[fillers], stamps[fillers]
    past.counts["stored"], past.counts["cursor"] = stored, 0
