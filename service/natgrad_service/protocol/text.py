"""Reading the text encoding: JSON, in which null is NaN and a complex number is [re, im]."""

import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import chain, islice
from typing import Any, TypeVar

import numpy as np
from pydantic import ValidationError
from pydantic_core import from_json, to_json

from natgrad_service.protocol.chunks import Array, Chunk, Flush
from natgrad_service.protocol.errors import Code, Refusal
from natgrad_service.protocol.messages import ChunkRequest, FlushRequest, Request, SyncRequest, UpdateRequest

RequestT = TypeVar("RequestT", bound=Request)

_REQUESTS: dict[str, type[Request]] = {
    "chunk": ChunkRequest,
    "update": UpdateRequest,
    "flush": FlushRequest,
    "sync": SyncRequest,
}
# By exact type, because NumPy would quietly read true as 1 and "2" as 2.
_REAL = frozenset({float, int, type(None)})
# One call that reads or writes values holds the GIL throughout. This many take about a millisecond.
BLOCK_VALUES = 32_768
_MOST_PROBLEMS = 4
# More than any request has, so a longer one is still refused. Describing a million takes seconds.
_MOST_FIELDS = 64


def decode_object(text: str | bytes) -> dict[str, Any]:
    try:
        document = from_json(text)
    except ValueError as error:
        raise Refusal(Code.BAD_MESSAGE, f"not valid JSON: {error}") from None
    if not isinstance(document, dict):
        raise Refusal(Code.BAD_MESSAGE, f"expected a JSON object, got {text[:40]!r}")
    return document


def decode_request(text: str | bytes, is_complex: bool) -> Chunk | Flush | UpdateRequest | SyncRequest:
    """A message for a learner whose samples are, or are not, complex."""
    document = decode_object(text)
    kind = document.get("type", "chunk")
    if not isinstance(kind, str) or kind not in _REQUESTS:
        raise Refusal(Code.BAD_MESSAGE, f"unknown type {kind!r:.40}; the types are {', '.join(_REQUESTS)}")
    request = _validate(_REQUESTS[kind], document)
    if isinstance(request, ChunkRequest):
        return _chunk(request, is_complex)
    return request if isinstance(request, UpdateRequest | SyncRequest) else Flush()


def decode_chunk(text: str | bytes, is_complex: bool) -> Chunk:
    return _chunk(_validate(ChunkRequest, decode_object(text)), is_complex)


def decode_arrays(document: Mapping[str, Any]) -> dict[str, Array]:
    """The arrays of an answer, which gives their dtypes and shapes under `arrays`."""
    arrays = {}
    for name, described in document["arrays"].items():
        dtype = np.dtype(described["dtype"])
        parts = np.array(document[name], np.finfo(dtype).dtype if dtype.kind == "c" else dtype)
        arrays[name] = parts.reshape(-1).view(dtype).reshape(described["shape"])
    return arrays


def explain(problems: Iterable[Mapping[str, Any]]) -> str:
    """Pydantic's findings as one line."""
    return "; ".join(
        f"{'.'.join(map(str, problem['loc'])):.80}: {problem['msg']}"
        for problem in list(problems)[:_MOST_PROBLEMS]
    )


def _validate(model: type[RequestT], document: dict[str, Any]) -> RequestT:
    try:
        return model.model_validate(dict(islice(document.items(), _MOST_FIELDS)))
    except ValidationError as error:
        message = f"{explain(error.errors())} (the fields are {', '.join(model.model_fields)})"
        raise Refusal(Code.BAD_MESSAGE, message) from None


def _chunk(request: ChunkRequest, is_complex: bool) -> Chunk:
    dtype = np.dtype(request.dtype or (np.complex128 if is_complex else np.float64))
    rows = request.samples
    # As in the library, a learner takes a flat list if it is empty or the learner has one column.
    flat = not rows or type(rows[0]) is not list
    samples = _decode_rows([rows], dtype)[0] if flat else _decode_rows(rows, dtype)
    return Chunk(samples, request.start, request.gap, request.confirmed, request.incarnation)


def _decode_rows(rows: list[Any], dtype: np.dtype[Any]) -> Array:
    width = _common_width(rows)
    samples = np.empty((len(rows), width), dtype)
    step = max(1, BLOCK_VALUES // max(1, width))
    for first in range(0, len(rows), step):
        block = samples[first : first + step]
        _fill(block, list(chain.from_iterable(rows[first : first + step])), first)
    return samples


def _common_width(rows: list[Any]) -> int:
    width = len(rows[0])
    if _are_lists(rows, width):
        return width
    index, row = next((index, row) for index, row in enumerate(rows) if not _are_lists([row], width))
    found = f"{len(row)}" if type(row) is list else f"{_shown(row)} instead of a list"
    raise Refusal(Code.BAD_CHUNK, f"rows of unequal length: row 0 has {width} values, row {index} {found}")


def _are_lists(values: list[Any], length: int) -> bool:
    return {list}.issuperset(map(type, values)) and {length}.issuperset(map(len, values))


def _fill(block: Array, values: list[Any], first_row: int) -> None:
    """From its values in row order. Python looks at them one by one only to name a fault."""
    is_complex = block.dtype.kind == "c"
    parts = _parts(values) if is_complex else values
    if _REAL.issuperset(map(type, parts)):
        # Too large for float32 is infinite, which a learner takes as missing.
        with suppress(OverflowError), np.errstate(over="ignore"):
            block.view(block.real.dtype).reshape(-1)[:] = np.fromiter(parts, np.float64, len(parts))
            return
    index = next(index for index, part in enumerate(parts) if not _fits_a_float(part))
    place = index // 2 if is_complex else index
    row, column = divmod(first_row * block.shape[1] + place, block.shape[1])
    if type(parts[index]) is int:
        raise Refusal(Code.BAD_CHUNK, f"row {row} holds an integer too large for a float")
    wanted = "[re, im], a number or null" if is_complex else "a number or null"
    raise Refusal(
        Code.BAD_CHUNK, f"row {row}, column {column}: expected {wanted}, got {_shown(values[place])}"
    )


def _parts(values: list[Any]) -> list[Any]:
    """The real and the imaginary part of each value in turn. What is no pair is a real part."""
    if not _are_lists(values, 2):
        values = [value if type(value) is list and len(value) == 2 else (value, 0.0) for value in values]
    return list(chain.from_iterable(values))


def _fits_a_float(value: Any) -> bool:
    return abs(value) <= sys.float_info.max if type(value) is int else type(value) in _REAL


def _shown(value: Any) -> str:
    return f"{to_json(value).decode():.40}"
