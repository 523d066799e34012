"""The part of the learner contract that all supervised kinds fulfil alike."""

from abc import abstractmethod
from typing import Any, ClassVar, TypeVar

import numpy as np

from natgrad.blas import one_thread
from natgrad.chunk import Layout
from natgrad.inputs import switch_inputs
from natgrad.learner import Learner, StateT, Step
from natgrad.result import Array, Event, finite
from natgrad.state import Record
from natgrad.supervised.config import SupervisedConfig
from natgrad.supervised.features import Features

ConfigT = TypeVar("ConfigT", bound=SupervisedConfig)


class Supervised(Learner[ConfigT, StateT]):
    """A row is the inputs and then the target. Its signal is the prediction made before learning from it."""

    _fixed: ClassVar[tuple[str, ...]] = ("schedule.", "features.counts.size", "features.counts.lagged")
    # Parts of the state, which `_initial_state` sets.
    _features: Features
    _noise: Record

    def health(self) -> dict[str, Any]:
        inputs = self._features.inputs
        return {
            "rmse": finite(np.sqrt(self._noise["variance"])),
            "set_aside": np.flatnonzero(inputs.active == 0).tolist(),
            "bad_rows": int(inputs.counts["bad"]),
            "wild_targets": int(self._noise["wild"]),
        }

    def _describe(self) -> Layout:
        return Layout(self._config.inputs + 1, (np.dtype(np.float64),))

    def _step(self, rows: Array, gap: bool) -> Step:
        signals, eta = np.empty((len(rows), 1)), np.empty(len(rows), np.float32)
        events: list[Event] = []
        if gap:
            self._features.counts["primed"] = 0
        done = 0
        while (done := self._run(rows, done, signals, eta)) >= 0:
            with one_thread:
                events += self._attend(self._position + done)
        return {"signals": signals, "eta": eta}, events

    @abstractmethod
    def _run(self, rows: Array, first: int, signals: Array, eta: Array) -> int:
        """The kernel, from row `first` on. Gives −1 at the end, or the next row if `_attend` is due first."""

    def _attend(self, row: int) -> list[Event]:
        inputs = self._features.inputs
        return switch_inputs(inputs, row) if inputs.counts["switch_due"] else []
