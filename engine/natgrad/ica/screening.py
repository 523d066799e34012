"""Sorts the rows that can be learned from out of those with missing, wild or silent samples."""

from typing import NamedTuple

import numpy as np

from natgrad.inputs import LARGEST, PATIENCE, count_recovery
from natgrad.jit import inline, jit
from natgrad.result import Array
from natgrad.simd import LANES, any_lane, load, maximum, minimum, padded, splat, store, where, zeros
from natgrad.state import Record, record

GOOD, BAD, WILD, SILENT = range(4)
# PATIENCE also bounds other faults: after it a wild level is the new normal, and silence gives zeros.
# A channel that is smaller than this counts as flat: its weights would overflow float32.
SMALLEST = 1e-28
# A sample is wild if it is this many times further from the last good one than any recent step.
_WILD_STEPS = 8.0
_ENVELOPE_DECAY = 1 - 2.0**-16
# A signal that really has become louder raises the envelope within a few rows; one spike does not.
_ENVELOPE_GROWTH = 1.25
# Rows in which the envelope is first measured, and nothing is wild.
GRACE = 64


class Sensors(NamedTuple):
    raw: Array  # the last PATIENCE rows; a missing sample repeats the one before
    held: Array  # the last good row
    envelope: Array  # the largest recent step between rows
    stuck: Array  # rows since each channel last moved
    healthy: Array  # rows for which a channel that is set aside has been moving
    unmixed: Array  # 1 unless passed through
    active: Array  # 1 if unmixed and not set aside
    counts: Record


def new_sensors(channels: int, unmixed: list[int]) -> Sensors:
    width = padded(channels)
    held, envelope, stuck, healthy, mask, active = zeros((6, width), np.float64)
    counts = record(
        rows=0, bad=0, wild=0, wild_run=0, silent_run=0, grace=GRACE, aside=0, primed=0, switch_due=0
    )
    sensors = Sensors(
        zeros((PATIENCE, width), np.float64), held, envelope, stuck, healthy, mask, active, counts
    )
    sensors.unmixed[unmixed] = sensors.active[unmixed] = 1
    return sensors


@inline
def stage(chunk: Array, t: int, raw: Array, slot: int) -> None:
    channels = chunk.shape[1]
    whole = channels - channels % LANES
    for j in range(0, whole, LANES):
        store(raw, (slot, j), load(chunk, (t, j)))
    for j in range(whole, channels):
        raw[slot, j] = chunk[t, j]


@inline
def screen(sensors: Sensors, slot: int) -> int:
    """Judge the row staged in `raw[slot]`, and replace its missing samples."""
    counts = sensors.counts
    previous = (slot - 1) % PATIENCE
    bad = wild = live = overdue = splat(False)
    allowance = LARGEST if counts.grace else 0.0
    for j in range(0, sensors.held.size, LANES):
        x, last = load(sensors.raw, (slot, j)), load(sensors.raw, (previous, j))
        finite = abs(x) < LARGEST
        x = where(finite, x, last)
        store(sensors.raw, (slot, j), x)
        jump = abs(x - last)
        moved = jump > 0.0
        active = load(sensors.active, j) > 0.0
        envelope = load(sensors.envelope, j)
        stuck = where(moved, 0.0, load(sensors.stuck, j) + 1.0)
        bad |= active & ~finite
        wild |= active & (abs(x - load(sensors.held, j)) > envelope * _WILD_STEPS + allowance)
        live |= moved & (load(sensors.unmixed, j) > 0.0)
        overdue |= active & (stuck > PATIENCE - 1.0)
        store(sensors.stuck, j, stuck)
        grown = minimum(jump, envelope * _ENVELOPE_GROWTH + allowance)
        store(sensors.envelope, j, maximum(envelope * _ENVELOPE_DECAY, grown))
    counts.rows += 1
    is_bad, is_wild, is_live = any_lane(bad), any_lane(wild), any_lane(live)
    if is_bad or is_wild or not is_live or any_lane(overdue) or counts.aside or counts.grace:
        return _judge(sensors, is_bad, is_wild, is_live, any_lane(overdue))
    counts.wild_run = counts.silent_run = 0
    return GOOD


@jit
def _judge(sensors: Sensors, bad: bool, wild: bool, live: bool, overdue: bool) -> int:
    counts = sensors.counts
    for j in range(sensors.held.size):
        if not live:
            # What befalls all channels at once is no channel's fault, and says nothing of their level.
            sensors.stuck[j] = max(sensors.stuck[j] - 1, 0.0)
            sensors.envelope[j] /= _ENVELOPE_DECAY
        elif sensors.unmixed[j] and not sensors.active[j]:
            overdue |= count_recovery(sensors, j)
    if live and overdue:
        counts.switch_due = 1
    if bad:
        counts.bad += 1
        return BAD
    if not live:
        counts.silent_run += 1
        if counts.silent_run >= PATIENCE:
            counts.primed = 0
        return WILD if wild and counts.primed else SILENT
    counts.silent_run = 0
    if wild and counts.primed:
        counts.wild += 1
        counts.wild_run += 1
        if counts.wild_run <= PATIENCE:
            return WILD
        counts.primed = 0
        counts.grace = GRACE - 1
    elif counts.grace == GRACE:
        sensors.envelope[:] = 0  # The first row's jump is its offset, not a step of the signal.
    counts.wild_run = 0
    counts.grace = max(counts.grace - 1, 0)
    return GOOD
