"""The rate and the gaps that a column of times shows."""

from typing import NamedTuple

import numpy as np

from natgrad_cli.formats.recording import Array

# The share of steps that must be near the usual one. Times of arrival, which come in bursts, fall short.
REGULAR_SHARE = 0.9
# A step this far from the usual one, as a part of it, is nearer to another whole number of steps.
SLACK = 0.5


class Clock(NamedTuple):
    rate: float
    gaps: list[int]


def clock_of(seconds: Array) -> Clock | None:
    """None unless the times rise evenly."""
    steps = np.diff(seconds)
    known = np.isfinite(steps)
    if not known.any() or (usual := np.median(steps[known])) <= 0:
        return None
    even = np.abs(steps - usual) <= SLACK * usual
    if even.sum() < REGULAR_SHARE * known.sum():
        return None
    rate = 1 / steps[even].mean()
    # Times are rounded when written, which blurs the rate by their spread over the whole length.
    blur = rate * (np.ptp(steps[even]) / steps[even].sum() + 1e-9)
    rate = round(rate) if abs(rate - round(rate)) <= blur and rate > SLACK else float(f"{rate:.9g}")
    return Clock(float(rate), [int(row) + 1 for row in np.flatnonzero(known & ~even)])
