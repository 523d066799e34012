"""What a format that must know its range before its first row has to find out."""

import numpy as np

from natgrad_cli.formats.recording import Array


class Extent:
    def __init__(self, width: int) -> None:
        self._rows = 0
        # Of each column's finite values.
        self.low = np.full(width, np.inf)
        self.high = np.full(width, -np.inf)
        # From and to which row some value is missing.
        self.missing: list[tuple[int, int]] = []

    def add(self, values: Array) -> None:
        low, high = values.min(axis=0), values.max(axis=0)
        if not np.isfinite([low, high]).all():
            finite = np.isfinite(values)
            low = values.min(axis=0, where=finite, initial=np.inf)
            high = values.max(axis=0, where=finite, initial=-np.inf)
            edges = self._rows + np.flatnonzero(np.diff(~finite.all(axis=1), prepend=False, append=False))
            for start, stop in edges.reshape(-1, 2).tolist():
                if self.missing and self.missing[-1][1] == start:
                    start = self.missing.pop()[0]
                self.missing.append((start, stop))
        self.low, self.high = np.minimum(self.low, low), np.maximum(self.high, high)
        self._rows += len(values)

    @property
    def missing_rows(self) -> int:
        return sum(stop - start for start, stop in self.missing)
