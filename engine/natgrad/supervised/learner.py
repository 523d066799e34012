"""The part of the learner contract that all supervised kinds fulfil alike."""

import math
from typing import Any, ClassVar, TypeVar

import numpy as np

from natgrad.chunk import Layout
from natgrad.compiled import Compiled
from natgrad.inputs import switch_inputs, unused
from natgrad.learner import StateT
from natgrad.result import Event, finite
from natgrad.state import Record, scalars
from natgrad.supervised.config import SupervisedConfig
from natgrad.supervised.features import Features, new_features
from natgrad.supervised.noise import new_noise

ConfigT = TypeVar("ConfigT", bound=SupervisedConfig)


class Supervised(Compiled[ConfigT, StateT]):
    """A row is the inputs and then the target. Its signal is the prediction made before learning from it."""

    _fixed: ClassVar[tuple[str, ...]] = ("schedule.", "features.counts.size", "features.counts.lagged")
    _signals = 1, np.dtype(np.float64)

    def health(self) -> dict[str, Any]:
        variance = self._noise.variance
        return {
            "rmse": finite(math.sqrt(variance)) if variance > 0 else 0.0,
            "set_aside": unused(self._features.inputs.active) if self._shifted.aside else [],
            "bad_rows": self._screened.bad,
            "wild_targets": self._noise.wild,
        }

    def _shared_parts(self) -> tuple[Features, Record]:
        """The features and the noise measure, for `_initial_state`."""
        features, noise = new_features(self._config), new_noise()
        self._features, self._noise = features, scalars(noise)
        self._shifted, self._screened = scalars(features.counts), scalars(features.inputs.counts)
        return features, noise

    def _describe(self) -> Layout:
        return Layout(self._config.inputs + 1, (np.dtype(np.float64),))

    def _attend(self, row: int) -> list[Event]:
        return switch_inputs(self._features.inputs, row) if self._screened.switch_due else []

    def _mark_gap(self) -> None:
        self._shifted.primed = 0
