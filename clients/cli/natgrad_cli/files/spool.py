"""The signals of a recording in a temporary file, so that any rows can be had again in flat memory."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from natgrad.result import Array

# Large enough that the work for each chunk does not count, and small enough to stay in the cache.
_CHUNK_VALUES = 2**18


def chunk_rows(columns: int) -> int:
    return max(min(_CHUNK_VALUES // columns, 2**15), 256)


class Chunk(NamedTuple):
    start: int
    values: Array
    gap: bool


class Spool:
    def __init__(self, path: Path, channels: int, is_complex: bool) -> None:
        self.path, self.channels, self.rows = path, channels, 0
        self._dtype = np.dtype(np.complex128 if is_complex else np.float64)
        self._gaps: list[int] = []
        path.touch()

    def append(self, values: Array, gap: bool) -> None:
        if gap and self.rows and len(values):
            self._gaps.append(self.rows)
        with self.path.open("ab") as file:
            file.write(np.ascontiguousarray(values, self._dtype).data)
        self.rows += len(values)

    def read(self, start: int, stop: int) -> Array:
        count, size = (stop - start) * self.channels, self.channels * self._dtype.itemsize
        return np.fromfile(self.path, self._dtype, count, offset=start * size).reshape(-1, self.channels)

    def unbroken(self, start: int, stop: int) -> list[tuple[int, int]]:
        """These rows, as spans with no gap inside."""
        inside = self._gaps[bisect_right(self._gaps, start) : bisect_left(self._gaps, stop)]
        return list(zip([start, *inside], [*inside, stop], strict=True))

    def gap_at(self, row: int) -> bool:
        return bisect_left(self._gaps, row) < bisect_right(self._gaps, row)

    def chunks(self, start: int, stop: int) -> Iterator[Chunk]:
        size = chunk_rows(self.channels)
        for first, last in self.unbroken(start, stop):
            for row in range(first, last, size):
                yield Chunk(row, self.read(row, min(row + size, last)), self.gap_at(row))
