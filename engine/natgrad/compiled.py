"""The loop that every built-in kind runs: a kernel takes the rows, and stops wherever Python must act."""

from abc import abstractmethod
from contextlib import AbstractContextManager
from typing import ClassVar

import numpy as np

from natgrad.blas import one_thread
from natgrad.learner import ConfigT, Learner, StateT, Step
from natgrad.result import Array, Event

# What a call of `process` takes before its first row, for `cost`.
CALL_SECONDS = 1e-5
_ETA = np.dtype(np.float32)


class Compiled(Learner[ConfigT, StateT]):
    """A learner whose step is a kernel, with rare work in NumPy at the rows where that kernel stops."""

    # The columns and the type of `signals`, which `_initial_state` sets.
    _signals: tuple[int, np.dtype[np.generic]]
    # What `_attend` runs under. Entering this takes some microseconds.
    _attending: ClassVar[AbstractContextManager[None]] = one_thread

    def _step(self, rows: Array, gap: bool) -> Step:
        if gap:
            self._mark_gap()
        position, layout, count = self._position, self._layout, len(rows)
        (columns, dtype), stride = self._signals, layout.decimation
        emitted = count if stride == 1 else len(range(-position % stride, count, stride))
        arrays: dict[str, Array] = {
            "signals": np.empty((emitted, columns), dtype),
            "eta": np.empty(count, _ETA),
        }
        for name in layout.outputs[2:]:  # Any other output is a version of the input.
            arrays[name] = np.empty(rows.shape)
        events: list[Event] = []
        done = 0
        while (done := self._run(rows, done, arrays)) >= 0:
            with self._attending:
                events += self._attend(position + done)
        return arrays, events

    @abstractmethod
    def _run(self, rows: Array, first: int, arrays: dict[str, Array]) -> int:
        """The kernel, from row `first` on. Gives −1 at the end, or the next row if `_attend` is due first."""

    @abstractmethod
    def _attend(self, row: int) -> list[Event]:
        """Do what the kernel stopped for, before this row of the stream."""

    @abstractmethod
    def _mark_gap(self) -> None:
        """Rows were lost here, so nothing may be filtered or learned across this place."""
