"""A mixture that never runs out, for the benchmarks of a served ICA."""

import numpy as np

from natgrad import ICA

CHANNELS = 32
_CONVERGED_ROWS, _PIECES = 1_000_000, 100


class Endless:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self._mixing = self.random.normal(size=(CHANNELS, CHANNELS))

    def chunks(self, count, rows):
        """Rows that no learner has seen."""
        return (self.random.laplace(size=(count, rows, CHANNELS)) @ self._mixing.T).astype(np.float32)

    def converged(self, **settings):
        ica = ICA(CHANNELS, **settings)
        for _ in range(_PIECES):
            ica.process(self.chunks(1, _CONVERGED_ROWS // _PIECES)[0])
        return ica
