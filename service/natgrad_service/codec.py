"""The text encoding as the server uses it: off the event loop when a message is large."""

from collections.abc import Mapping
from typing import Any

from natgrad_service.protocol import text
from natgrad_service.protocol.chunks import Array, Chunk, Flush, Result
from natgrad_service.protocol.messages import SyncRequest, UpdateRequest
from natgrad_service.scheduling import run

# Rough upper estimates, in seconds.
_PARSE_BYTE = 20e-9
_WRITE_VALUE = 200e-9


async def decode_object(body: bytes) -> dict[str, Any]:
    return await run(len(body) * _PARSE_BYTE, text.decode_object, body)


async def decode_chunk(body: bytes, is_complex: bool) -> Chunk:
    return await run(len(body) * _PARSE_BYTE, text.decode_chunk, body, is_complex)


async def decode_request(message: str, is_complex: bool) -> Chunk | Flush | UpdateRequest | SyncRequest:
    return await run(len(message) * _PARSE_BYTE, text.decode_request, message, is_complex)


async def encode_result(result: Result) -> bytes:
    return await run(_seconds_to_write(result.arrays), text.encode_result, result)


async def encode_arrays(fields: Mapping[str, Any], arrays: Mapping[str, Array]) -> bytes:
    return await run(_seconds_to_write(arrays), text.encode_arrays, fields, arrays)


def _seconds_to_write(arrays: Mapping[str, Array]) -> float:
    return sum(array.size for array in arrays.values()) * _WRITE_VALUE
