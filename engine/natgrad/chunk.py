"""The one gate that samples pass on their way to a kernel, which checks nothing itself."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from natgrad.errors import ChunkError
from natgrad.result import Array


@dataclass(frozen=True, slots=True)
class Layout:
    """The rows that a learner takes, and the arrays that it gives."""

    columns: int
    # What the kernel is compiled for, narrowest first. Other input becomes the first that holds it.
    dtypes: tuple[np.dtype[np.generic], ...]
    outputs: tuple[str, ...] = ("signals", "eta")
    # Input rows for each row of `signals`. Output k is emitted with input row k × decimation.
    decimation: int = 1

    @property
    def is_complex(self) -> bool:
        return self.dtypes[-1].kind == "c"

    def accept(self, chunk: ArrayLike) -> Array:
        """A read-only, C-ordered (samples, columns) array of one of `dtypes`; a view where possible."""
        try:
            rows = np.asarray(chunk, order="C")
        except ValueError:
            raise ChunkError(f"expected rows of {self.columns} numbers, got rows of unequal length") from None
        if rows.dtype not in self.dtypes or not rows.flags.aligned:
            rows = self._convert(rows)
        if rows is not chunk and np.ma.is_masked(chunk):
            rows = np.where(np.ma.asarray(chunk).mask, np.nan, rows)
        if rows.ndim != 2 or rows.shape[1] != self.columns:
            rows = self._reshape(rows)
        view = rows.view()
        view.setflags(write=False)
        return view

    def _convert(self, rows: Array) -> Array:
        if rows.dtype.kind not in ("iufc" if self.is_complex else "iuf"):
            wanted = "real or complex" if self.is_complex else "real"
            raise ChunkError(f"expected {wanted} numbers, got values of type {rows.dtype.name}")
        lossless = (dtype for dtype in self.dtypes if np.can_cast(rows.dtype, dtype))
        return rows.astype(next(lossless, self.dtypes[-1]))

    def _reshape(self, rows: Array) -> Array:
        if rows.ndim == 1 and (self.columns == 1 or rows.size == 0):
            return rows.reshape(-1, self.columns)
        hint = ""
        if rows.ndim == 2 and rows.shape[0] == self.columns:
            hint = "; it looks transposed: samples go in rows, channels in columns"
        elif rows.shape == (self.columns,):
            hint = f"; a single row has shape (1, {self.columns})"
        raise ChunkError(f"expected shape (samples, {self.columns}), got {rows.shape}{hint}")
