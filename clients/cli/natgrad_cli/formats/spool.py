"""Rows kept on disk, for a format that must know its range before its first row."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from natgrad_cli.formats.recording import Array


class Spool:
    def __init__(self, folder: Path, width: int, handles: ExitStack, coarse: bool = False) -> None:
        """`coarse` halves the disk traffic, and still keeps each value to 24 bits of its column's range."""
        self._file = handles.enter_context(tempfile.TemporaryFile(dir=folder))  # noqa: SIM115
        self._width, self._coarse = width, coarse
        # A value of each column, so that an offset takes none of a coarse spool's bits.
        self._origin = np.full(width, np.nan)
        self.rows = 0
        # Of each column's finite values.
        self.low = np.full(width, np.inf)
        self.high = np.full(width, -np.inf)
        # From and to which row some value is missing.
        self.missing: list[tuple[int, int]] = []

    def append(self, values: Array) -> None:
        values = np.asarray(values, float)
        low, high = values.min(axis=0), values.max(axis=0)
        if not np.isfinite([low, high]).all():
            finite = np.isfinite(values)
            low = values.min(axis=0, where=finite, initial=np.inf)
            high = values.max(axis=0, where=finite, initial=-np.inf)
            edges = self.rows + np.flatnonzero(np.diff(~finite.all(axis=1), prepend=False, append=False))
            for start, stop in edges.reshape(-1, 2).tolist():
                if self.missing and self.missing[-1][1] == start:
                    start = self.missing.pop()[0]
                self.missing.append((start, stop))
        self.low, self.high = np.minimum(self.low, low), np.maximum(self.high, high)
        if self._coarse:
            self._origin = np.where(np.isfinite(self._origin), self._origin, low)
            with np.errstate(invalid="ignore", over="ignore"):
                values = np.subtract(values, self._origin, out=np.empty_like(values, np.float32))
        self._file.write(np.ascontiguousarray(values).data)
        self.rows += len(values)

    @property
    def missing_rows(self) -> int:
        return sum(stop - start for start, stop in self.missing)

    def between(self, start: int, stop: int) -> Array:
        values = np.empty((stop - start, self._width), np.float32 if self._coarse else float)
        self._file.seek(start * self._width * values.itemsize)
        self._file.readinto(values.data)
        with np.errstate(invalid="ignore"):
            return values + self._origin if self._coarse else values
