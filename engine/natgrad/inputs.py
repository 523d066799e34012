"""Law 5: which rows are bad, and which channels have failed."""

from typing import NamedTuple

import numpy as np

from natgrad.jit import inline, jit
from natgrad.result import Array, Event
from natgrad.state import Record, record, require_among

# A channel that is flat or missing for this many rows, while others move, is set aside. A power of two.
PATIENCE = 128
# It rejoins after this many rows with no run of STUCK equal or missing samples.
RECOVERY, STUCK = 256, 16
# Larger samples count as infinite: they would overflow float32.
LARGEST = 1e30


class Inputs(NamedTuple):
    last: Array  # each channel's last finite sample
    stuck: Array  # rows since it moved
    healthy: Array  # rows for which a channel that is set aside has been moving
    active: Array  # 1 unless set aside
    counts: Record  # bad: rows so far. switch_due: call `switch_inputs` before the next row.


def new_inputs(channels: int, dtype: type) -> Inputs:
    stuck, healthy = np.zeros((2, channels), np.int64)
    return Inputs(
        np.zeros(channels, dtype), stuck, healthy, np.ones(channels, np.int64), record(bad=0, switch_due=0)
    )


def check_inputs(inputs: Inputs) -> None:
    require_among("a channel's flag", inputs.active, 0, 1)
    require_among("a pending switch of channels", inputs.counts["switch_due"], 0)


@inline
def screen_row(inputs: Inputs, chunk: Array, t: int, row: Array) -> bool:
    """Copy `chunk[t]` to `row`, with zeros for channels set aside. A bad row gives all zeros, and False."""
    last, active = inputs.last, inputs.active
    usual = True
    for j in range(last.size):
        x = chunk[t, j]
        usual &= (abs(x.real) + abs(x.imag) < LARGEST) & (x != last[j]) & (inputs.stuck[j] < active[j])
    if not usual:
        return _screen_unusual(inputs, chunk, t, row)
    for j in range(last.size):
        row[j] = last[j] = chunk[t, j]
    return True


@jit
def _screen_unusual(inputs: Inputs, chunk: Array, t: int, row: Array) -> bool:
    last, active = inputs.last, inputs.active
    live, good = False, True
    for j in range(last.size):
        x = chunk[t, j]
        finite = abs(x.real) + abs(x.imag) < LARGEST
        live |= finite and x != last[j]
        good &= finite or not active[j]
    for j in range(last.size):
        x = chunk[t, j]
        finite = abs(x.real) + abs(x.imag) < LARGEST
        row[j] = x if good and active[j] else 0
        if live:  # What befalls all channels at once is no channel's fault.
            inputs.stuck[j] = 0 if finite and x != last[j] else inputs.stuck[j] + 1
            inputs.healthy[j] = inputs.healthy[j] + 1 if inputs.stuck[j] < STUCK and not active[j] else 0
            if inputs.healthy[j] >= RECOVERY or (active[j] and inputs.stuck[j] >= PATIENCE):
                inputs.counts.switch_due = 1
        if finite:
            last[j] = x
    inputs.counts.bad += not good
    return good


def switch_inputs(inputs: Inputs, row: int) -> list[Event]:
    """Set aside the channels that have failed, and take back those that have recovered."""
    due = np.where(inputs.active, inputs.stuck >= PATIENCE, inputs.healthy >= RECOVERY)
    inputs.active[due] = inputs.active[due] == 0
    inputs.healthy[due] = inputs.counts["switch_due"] = 0
    return [channel_event(row, j, str(j), bool(inputs.active[j])) for j in np.flatnonzero(due).tolist()]


def channel_event(row: int, channel: int, name: str, active: bool) -> Event:
    if active:
        return Event(row, "channel_rejoined", f"Channel {name} has recovered.", {"channel": channel})
    message = f"Channel {name} is flat or missing, and is set aside."
    return Event(row, "channel_set_aside", message, {"channel": channel})
