"""Between what a caller holds and what the wire takes: chunks, split results and settings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic_core import PydanticSerializationError, to_json

from natgrad_service.protocol.chunks import Array, Result
from natgrad_service.protocol.errors import Code, Refusal
from natgrad_service.protocol.frames import DTYPE_CODES, IQ_CODES


def as_rows(chunk: ArrayLike, columns: int, iq: bool) -> Array:
    """A 2-D array of a wire dtype, with its values unchanged. It takes whatever the library takes.

    The shape is checked here, since the server may see the chunk only in pieces.
    """
    try:
        rows = np.asarray(chunk)
    except ValueError:
        raise Refusal(
            Code.BAD_CHUNK, f"expected rows of {columns} numbers, got rows of unequal length"
        ) from None
    if rows.dtype not in DTYPE_CODES:
        rows = _convert(rows)
    if type(chunk) is not np.ndarray and isinstance(chunk, np.ma.MaskedArray) and chunk.mask.any():
        rows = np.where(chunk.mask, np.nan, rows)
    if iq:
        return _as_iq(rows, columns)
    if rows.ndim == 2 and rows.shape[1] == columns:
        return rows
    if rows.ndim == 1 and (columns == 1 or not rows.size):
        return rows.reshape(-1, columns)
    problem = f"expected shape (samples, {columns}), got {rows.shape}"
    if rows.shape == (columns,):
        problem += f"; a single row has shape (1, {columns})"
    elif rows.shape[:-1] == (columns,):
        problem += "; it looks transposed: samples go in rows, channels in columns"
    raise Refusal(Code.BAD_CHUNK, problem)


def join(results: Sequence[Result]) -> Result:
    """The result of a chunk, from those of its pieces."""
    first = results[0]
    # Someone else may have switched an output on or off between two pieces.
    names = [name for name in first.arrays if all(name in result.arrays for result in results)]
    return replace(
        results[-1],
        start=first.start,
        output_start=first.output_start,
        arrays={name: np.concatenate([result.arrays[name] for result in results]) for name in names},
        events=[event for result in results for event in result.events],
    )


def settings_json(settings: Mapping[str, Any]) -> bytes:
    """Settings may hold NumPy arrays and scalars, as they may in the library."""
    try:
        return to_json(settings, fallback=_listed)
    except (TypeError, PydanticSerializationError) as error:
        raise Refusal(Code.BAD_CONFIG, str(error)) from None


def _listed(value: object) -> Any:
    if not isinstance(value, np.ndarray | np.generic):
        raise TypeError(f"a setting cannot be of type {type(value).__name__}")
    return value.tolist()


def _convert(rows: Array) -> Array:
    if rows.dtype.kind not in "iufc":
        raise Refusal(Code.BAD_CHUNK, f"expected numbers, got values of type {rows.dtype.name}")
    little = rows.dtype.newbyteorder("<")
    if little in DTYPE_CODES:
        return rows.astype(little)
    return rows.astype("<c16" if rows.dtype.kind == "c" else "<f8")  # Long doubles; no kernel takes them.


def _as_iq(rows: Array, columns: int) -> Array:
    if rows.dtype not in IQ_CODES:
        raise Refusal(Code.BAD_CHUNK, f"interleaved I/Q is int8, uint8 or int16; got {rows.dtype.name}")
    width = 2 * columns
    flat = rows.ndim == 1 and rows.size % width == 0
    if not flat and rows.shape[1:] not in ((width,), (columns, 2)):
        shapes = f"(samples, {width}), (samples, {columns}, 2) or (samples × {width},)"
        raise Refusal(Code.BAD_CHUNK, f"expected interleaved I/Q of shape {shapes}, got {rows.shape}")
    return rows.reshape(-1, width)
