"""The text encoding: JSON, in which null is NaN and a complex number is [re, im]."""

import math
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, TypeVar

import numpy as np
from pydantic import ValidationError
from pydantic_core import from_json, to_json

from natgrad_service.protocol.chunks import Array, Chunk, Flush, Result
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
# One call into NumPy or pydantic holds the GIL throughout. This many values take about a millisecond.
_BLOCK_VALUES = 8192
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


def encode_result(result: Result) -> bytes:
    fields = {
        "type": "result",
        "start": result.start,
        "output_start": result.output_start,
        "position": result.position,
        "durable": result.durable,
        "incarnation": result.incarnation,
        "events": result.events,
    }
    return encode_arrays(fields, result.arrays)


def encode_arrays(fields: Mapping[str, Any], arrays: Mapping[str, Array]) -> bytes:
    """One object: the fields, each array under its name, and their dtypes and shapes under `arrays`."""
    types = {name: {"dtype": array.dtype.name, "shape": array.shape} for name, array in arrays.items()}
    members = [to_json({**fields, "arrays": types}, inf_nan_mode="null")[1:-1]]
    members += [b"%b:%b" % (to_json(name), _encode_array(array)) for name, array in arrays.items()]
    return b"{%b}" % b",".join(members)


def decode_arrays(document: Mapping[str, Any]) -> dict[str, Array]:
    """The arrays of an object that `encode_arrays` wrote."""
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
    width = len(rows[0])
    for index, row in enumerate(rows):
        if type(row) is not list or len(row) != width:
            found = f"{len(row)}" if type(row) is list else f"{_shown(row)} instead of a list"
            raise Refusal(
                Code.BAD_CHUNK, f"rows of unequal length: row 0 has {width} values, row {index} {found}"
            )
    samples = np.empty((len(rows), width), dtype)
    with np.errstate(over="ignore"):  # Too large for float32 is infinite, which a learner takes as missing.
        for index, row in enumerate(rows):
            try:
                plain = dtype.kind == "f" and _REAL.issuperset(map(type, row))
                samples[index] = row if plain else _decode_values(row, index, dtype.kind == "c")
            except OverflowError:
                raise Refusal(Code.BAD_CHUNK, f"row {index} holds an integer too large for a float") from None
    return samples


def _decode_values(row: list[Any], index: int, is_complex: bool) -> list[complex]:
    values = []
    for column, value in enumerate(row):
        parts = value if is_complex and type(value) is list and len(value) == 2 else (value, 0.0)
        if not _REAL.issuperset(map(type, parts)):
            wanted = "[re, im], a number or null" if is_complex else "a number or null"
            raise Refusal(
                Code.BAD_CHUNK, f"row {index}, column {column}: expected {wanted}, got {_shown(value)}"
            )
        values.append(complex(*(math.nan if part is None else part for part in parts)))
    return values


def _encode_array(array: Array) -> bytes:
    """Floats are written as the doubles that they equal, so any JSON parser gets the same bits back."""
    if array.dtype.kind == "c":
        array = np.stack([array.real, array.imag], axis=-1)
    if array.size <= _BLOCK_VALUES:
        return to_json(array.tolist(), inf_nan_mode="null")
    blocks = np.array_split(array, min(len(array), math.ceil(array.size / _BLOCK_VALUES)))
    return b"[%b]" % b",".join(to_json(block.tolist(), inf_nan_mode="null")[1:-1] for block in blocks)


def _shown(value: Any) -> str:
    return f"{to_json(value).decode():.40}"
