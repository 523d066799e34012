"""The demo's radio link."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from natgrad_cli.demo.leakage import leakage_db
from natgrad_service.protocol.chunks import Array, Result


class RadioLink:
    """QPSK from two transmitters to two antennas, by a direct path with an echo either side of it."""

    SIZE = 2
    PATH_GAINS = (0.45, 1.0, 0.35)
    NOISE = 0.03

    title = f"Deconvolution: {SIZE} antennas, each hearing {SIZE} QPSK transmitters and their echoes"
    settings: Mapping[str, Any] = {"kind": "deconvolution", "channels": SIZE, "iq": True}
    measure = "ISI"
    length = 2**16
    pace = 1000

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random
        self.remix()
        self._in_flight: Array = np.zeros((len(self._paths) - 1, self.SIZE), complex)

    def remix(self) -> None:
        self._paths = [gain * np.linalg.qr(self._gaussian(self.SIZE))[0] for gain in self.PATH_GAINS]

    def rows(self, count: int) -> Array:
        sent = np.concatenate([self._in_flight, 1j ** self._random.integers(4, size=(count, self.SIZE))])
        self._in_flight, x = sent[count:], self.NOISE * self._gaussian(count)
        for start, path in enumerate(reversed(self._paths)):
            x += sent[start : start + count] @ path.T
        return x.astype(np.complex64)

    def score(self, weights: Mapping[str, Array], latest: Result) -> float | None:
        """The power of all other symbols in an output over that of its own, averaged over the outputs."""
        filters, lags = weights["filters"], len(self._paths) - 1
        parts = [
            np.pad(filters @ path, [(k, lags - k), (0, 0), (0, 0)]) for k, path in enumerate(self._paths)
        ]
        power = np.abs(np.sum(parts, axis=0)) ** 2
        return leakage_db(np.hstack(list(power)))

    def _gaussian(self, rows: int) -> Array:
        values: Array = self._random.normal(size=(rows, self.SIZE, 2)) @ np.array([1, 1j]) / np.sqrt(2)
        return values
