"""Rows in a temporary file, from which any can be had again in flat memory."""

import tempfile
import weakref
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from natgrad_cli.formats.recording import Array


class Spool:
    def __init__(self, width: int, folder: Path | None = None, dtype: DTypeLike = float) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self.close = weakref.finalize(self, self._file.close)
        self._width, self._dtype = width, np.dtype(dtype)

    def append(self, values: Array) -> None:
        """All rows come before any is read."""
        self._file.write(np.ascontiguousarray(values, self._dtype).data)

    def read(self, start: int, stop: int) -> Array:
        values = np.empty((stop - start, self._width), self._dtype)
        self._file.seek(start * self._width * values.itemsize)
        self._file.readinto(values.data)
        return values
