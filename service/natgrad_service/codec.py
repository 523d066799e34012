"""The server's side of the text encoding. A large message is read or written off the event loop."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import orjson
from pydantic_core import to_json

from natgrad_service.protocol import text
from natgrad_service.protocol.chunks import Array, Chunk, Flush, Result
from natgrad_service.protocol.messages import SyncRequest, UpdateRequest
from natgrad_service.scheduling import run

# Rough upper estimates, in seconds.
_PARSE_BYTE = 20e-9
_WRITE_VALUE = 60e-9


async def decode_object(body: bytes) -> dict[str, Any]:
    return await run(len(body) * _PARSE_BYTE, text.decode_object, body)


async def decode_chunk(body: bytes, is_complex: bool) -> Chunk:
    return await run(len(body) * _PARSE_BYTE, text.decode_chunk, body, is_complex)


async def decode_request(message: str, is_complex: bool) -> Chunk | Flush | UpdateRequest | SyncRequest:
    return await run(len(message) * _PARSE_BYTE, text.decode_request, message, is_complex)


async def encode_result(result: Result) -> bytes:
    fields = {
        "type": "result",
        "start": result.start,
        "output_start": result.output_start,
        "position": result.position,
        "durable": result.durable,
        "incarnation": result.incarnation,
        "events": result.events,
    }
    return await encode_arrays(fields, result.arrays)


async def encode_arrays(fields: Mapping[str, Any], arrays: Mapping[str, Array]) -> bytes:
    """One object: the fields, each array under its name, and their dtypes and shapes under `arrays`."""
    return await run(sum(array.size for array in arrays.values()) * _WRITE_VALUE, _object, fields, arrays)


def _object(fields: Mapping[str, Any], arrays: Mapping[str, Array]) -> bytes:
    types = {name: {"dtype": array.dtype.name, "shape": array.shape} for name, array in arrays.items()}
    members = [to_json({**fields, "arrays": types}, inf_nan_mode="null")[1:-1]]
    members += [b"%b:%b" % (to_json(name), _array(array)) for name, array in arrays.items()]
    return b"{%b}" % b",".join(members)


def _array(array: Array) -> bytes:
    if array.dtype.kind == "c":
        array = np.stack([array.real, array.imag], axis=-1)
    if array.size <= text.BLOCK_VALUES:
        return _block(array)
    blocks = np.array_split(array, min(len(array), math.ceil(array.size / text.BLOCK_VALUES)))
    return b"[%b]" % b",".join(_block(block)[1:-1] for block in blocks)


def _block(array: Array) -> bytes:
    """A float is written as the double that it equals, which is what a parser in any language reads."""
    if array.dtype.kind == "f":
        array = array.astype(np.float64, copy=False)
    # orjson takes only contiguous arrays, and none without axes.
    return orjson.dumps(
        np.ascontiguousarray(array) if array.ndim else array[()], option=orjson.OPT_SERIALIZE_NUMPY
    )
