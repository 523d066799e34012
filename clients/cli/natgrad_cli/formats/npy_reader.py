"""Reads NumPy's arrays."""

from pathlib import Path

import numpy as np

from natgrad_cli.formats.columns import numbered
from natgrad_cli.formats.recording import Array, Recording
from natgrad_cli.problems import Problem

# An array wider than this, and than it is long, is channels × samples, as MNE and MATLAB keep them.
MOST_LIKELY_COLUMNS = 64


def read(path: Path, channels: str | None) -> Recording:
    # Mapping never unpickles.
    array = np.lib.format.open_memmap(path, mode="r")
    if array.dtype.kind not in "biufc" or array.ndim not in (1, 2):
        raise Problem(f"{path} holds {array.dtype} of shape {array.shape}; save numbers as rows × columns")
    rows, width = (*array.shape, 1)[:2]
    turned = width > max(rows, MOST_LIKELY_COLUMNS)
    notes = [f"the array is {rows} × {width}, so it was read as channels × samples"] if turned else []
    rows, width = (width, rows) if turned else (rows, width)
    is_complex = array.dtype.kind == "c"

    def between(start: int, stop: int) -> Array:
        # Mapped afresh, since the pages of a lasting map stay resident.
        mapped = np.lib.format.open_memmap(path, mode="r")
        part = mapped[:, start:stop].T if turned else mapped[start:stop]
        return np.array(part, complex if is_complex else float, order="C").reshape(-1, width)

    return Recording(path, numbered(width), None, rows, between, is_complex=is_complex, notes=notes)
