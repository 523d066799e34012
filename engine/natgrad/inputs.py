"""Law 5: which rows are bad, and which channels have failed."""

from typing import NamedTuple, Protocol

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


class Channels(Protocol):
    """The counts by which a channel is set aside and taken back. See `Inputs`."""

    @property
    def stuck(self) -> Array: ...
    @property
    def healthy(self) -> Array: ...
    @property
    def active(self) -> Array: ...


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
            count_row(inputs, j, finite and x != last[j])
        if finite:
            last[j] = x
    inputs.counts.bad += not good
    return good


@jit
def count_row(inputs: Inputs, j: int, moved: bool) -> None:
    """Count a row for or against channel j."""
    inputs.stuck[j] = 0 if moved else inputs.stuck[j] + 1
    if count_recovery(inputs, j) or (inputs.active[j] and inputs.stuck[j] >= PATIENCE):
        inputs.counts.switch_due = 1


@inline
def count_recovery(channels: Channels, j: int) -> bool:
    """Count a row towards the return of channel j, if it is set aside. True once it may rejoin."""
    recovering = channels.stuck[j] < STUCK and not channels.active[j]
    channels.healthy[j] = channels.healthy[j] + 1 if recovering else 0
    return bool(channels.healthy[j] >= RECOVERY)


def due_to_switch(channels: Channels) -> Array:
    """Which active channels have failed, and which others have recovered."""
    return np.where(channels.active, channels.stuck >= PATIENCE, channels.healthy >= RECOVERY)


def switch_inputs(inputs: Inputs, row: int) -> list[Event]:
    """Set aside the channels that have failed, and take back those that have recovered."""
    due = due_to_switch(inputs)
    inputs.active[due] = inputs.active[due] == 0
    inputs.healthy[due] = inputs.counts["switch_due"] = 0
    return [channel_event(row, j, str(j), bool(inputs.active[j])) for j in np.flatnonzero(due).tolist()]


def unused(flags: Array) -> list[int]:
    """The channels whose flag is 0, for `health`."""
    return [j for j, flag in enumerate(flags.tolist()) if not flag]


def channel_event(row: int, channel: int, name: str, active: bool) -> Event:
    if active:
        return Event(row, "channel_rejoined", f"Channel {name} has recovered.", {"channel": channel})
    message = f"Channel {name} is flat or missing, and is set aside."
    return Event(row, "channel_set_aside", message, {"channel": channel})
