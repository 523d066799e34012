"""Matching a learner's output rows, delayed and decimated, with the input rows that they stand for."""

import numpy as np

from natgrad_cli.formats.recording import Array
from natgrad_cli.live.ends import Rows


class Alignment:
    """For one unbroken stretch, from stream index `start` on, with `lost` rows before it.

    Output k stands for input row k × decimation − delay.
    """

    def __init__(self, start: int, lost: int | None, delay: int, decimation: int) -> None:
        self._first = start
        self._lost = lost and -(-lost // decimation)
        self._delay = delay
        self._decimation = decimation
        # The input from row `_first` on, whose output is still to come.
        self._waiting: Rows | None = None

    def expect(self, passed: Array, times: Array) -> None:
        """Input rows have gone to the learner, with these columns passed around it."""
        if waiting := self._waiting:
            passed, times = np.concatenate([waiting.values, passed]), np.concatenate([waiting.times, times])
        self._waiting = Rows(passed, times)

    def match(self, output: Array, output_start: int) -> Rows | None:
        """The output with its own rows' passed columns and times, less any from before the stretch."""
        step = self._decimation
        first = output_start * step - self._delay - self._first
        early = max(0, -(first // step))
        output, first = output[early:], first + early * step
        if not self._waiting or not len(output):
            return None
        passed, times, _ = self._waiting
        done = first + (len(output) - 1) * step + 1
        self._first += done
        self._waiting = Rows(passed[done:], times[done:]) if done < len(times) else None
        lost, self._lost = self._lost, None
        values = np.hstack([output, passed[first:done:step]]) if passed.shape[1] else output
        return Rows(values, times[first:done:step], lost)
