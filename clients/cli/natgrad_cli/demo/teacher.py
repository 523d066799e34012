"""The demo's noisy teacher."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from natgrad_service.protocol.chunks import Array, Result


class Teacher:
    """A linear teacher behind raw inputs: correlated, offset, and in units a million times apart."""

    INPUTS = 16
    NOISE = 0.5

    title = f"Perceptron: a noisy teacher on {INPUTS} correlated inputs, scaled from 0.001 to 1,000"
    settings: Mapping[str, Any] = {"kind": "perceptron", "inputs": INPUTS}
    measure = "model error"
    length = 2**17
    pace = 40

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random
        self._sensors = random.normal(size=(self.INPUTS, self.INPUTS)) * np.geomspace(1e-3, 1e3, self.INPUTS)
        self._offsets = random.normal(size=self.INPUTS) @ self._sensors
        self.remix()

    def remix(self) -> None:
        direction = self._random.normal(size=self.INPUTS)
        self._weights = direction / np.linalg.norm(direction)

    def rows(self, count: int) -> Array:
        causes = self._random.normal(size=(count, self.INPUTS))
        targets = causes @ self._weights + self.NOISE * self._random.normal(size=count)
        return np.column_stack([causes @ self._sensors + self._offsets, targets])

    def score(self, weights: Mapping[str, Array], latest: Result) -> float | None:
        """The expected square of a prediction less the teacher's noiseless output, whose own power is 1."""
        errors = self._sensors @ weights["weights"] - self._weights
        shift = self._offsets @ weights["weights"] + weights["bias"].item()
        return float(10 * np.log10(errors @ errors + shift**2))
