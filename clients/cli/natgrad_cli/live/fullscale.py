"""Samples for sinks that take nothing beyond ±1."""

import logging

import numpy as np

from natgrad_cli.formats.recording import Array

log = logging.getLogger("natgrad")


class Limiter:
    def __init__(self) -> None:
        self._clipped = 0

    def __call__(self, values: Array) -> Array:
        """A missing value becomes silence."""
        over = int(np.count_nonzero(np.abs(values) > 1))
        if over and not self._clipped:
            log.warning("The output is clipping; lower --gain")
        self._clipped += over
        limited: Array = np.nan_to_num(np.clip(values, -1, 1))
        return limited

    def report(self) -> None:
        if self._clipped:
            log.warning("%d values were clipped", self._clipped)
