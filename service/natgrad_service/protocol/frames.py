"""The binary encoding: a fixed little-endian header, then 8-byte-aligned arrays. See docs/protocol.md."""

import math
import struct
from functools import lru_cache
from typing import Any

import numpy as np
from pydantic_core import from_json, to_json

from natgrad_service.protocol.chunks import Array, Chunk, Event, Flush, Result
from natgrad_service.protocol.errors import Code, Refusal

VERSION = 1
_CHUNK, _RESULT, _FLUSH = 1, 2, 3
_GAP = 1
_ABSENT = -1

# version, type, dtype, flags, rows, columns, (reserved), start, confirmed, incarnation
REQUEST_HEADER = struct.Struct("<BBBBII4xqqQ")
# version, type, arrays, bytes of events, start, output_start, position, durable, incarnation
_RESULT_HEADER = struct.Struct("<BBHIqqqqQ")
# dtype, dimensions, bytes of name, then the length of up to three dimensions
_ARRAY_HEADER = struct.Struct("<BBHIII")

DTYPES: dict[int, np.dtype[Any]] = {
    code: np.dtype(name)
    for code, name in enumerate(
        ["<f4", "<f8", "<i2", "<i4", "<c8", "<c16", "i1", "u1", "<u2", "<u4", "<i8", "<u8", "<f2", "?"],
        start=1,
    )
}
# Radios give I and Q in turn, as integers.
IQ_DTYPES: dict[int, np.dtype[Any]] = {32: np.dtype("i1"), 33: np.dtype("u1"), 34: np.dtype("<i2")}
DTYPE_CODES = {dtype: code for code, dtype in DTYPES.items()}
IQ_CODES = {dtype: code for code, dtype in IQ_DTYPES.items()}
# Unsigned 8-bit converters, such as the RTL-SDR's, put zero halfway between 127 and 128.
_UNSIGNED_ZERO = 127.5

FLUSH_FRAME = REQUEST_HEADER.pack(VERSION, _FLUSH, 0, 0, 0, 0, _ABSENT, _ABSENT, 0)


def encode_chunk(chunk: Chunk, iq: bool = False) -> bytes:
    """The samples are 2-D, of one of `DTYPES`; with `iq`, of one of `IQ_DTYPES`, two columns to a channel."""
    samples = chunk.samples
    rows, columns = samples.shape
    header = REQUEST_HEADER.pack(
        VERSION,
        _CHUNK,
        (IQ_CODES if iq else DTYPE_CODES)[samples.dtype],
        _GAP if chunk.gap else 0,
        rows,
        columns // 2 if iq else columns,
        _ABSENT if chunk.start is None else chunk.start,
        _ABSENT if chunk.confirmed is None else chunk.confirmed,
        chunk.incarnation or 0,
    )
    return b"".join((header, _data(samples)))


def is_chunk(frame: bytes) -> bool:
    """By its type alone: decoding may still refuse it."""
    return len(frame) > 1 and frame[1] == _CHUNK


def decode_request(frame: bytes) -> Chunk | Flush:
    """A chunk's samples are a view of the frame, unless they are I/Q."""
    if len(frame) < REQUEST_HEADER.size:
        raise _bad(
            f"a binary frame starts with a header of {REQUEST_HEADER.size} bytes; got {len(frame)} bytes"
        )
    version, kind, code, flags, rows, columns, start, confirmed, incarnation = REQUEST_HEADER.unpack_from(
        frame
    )
    if version != VERSION:
        raise _bad(
            f"a binary frame starts with its version, {VERSION}; got {version} (is the header missing?)"
        )
    if kind != _CHUNK:
        if kind == _FLUSH and len(frame) == REQUEST_HEADER.size:
            return Flush()
        raise _bad(f"expected frame type {_CHUNK} (chunk), or {_FLUSH} (flush) with no payload; got {kind}")
    if flags & ~_GAP:
        raise _bad(f"the only flag is {_GAP} (gap); got {flags}")
    if start < _ABSENT or confirmed < _ABSENT:
        raise _bad(f"start and confirmed are row indices, or {_ABSENT} for none; got {start} and {confirmed}")
    if not columns:
        raise _bad("a chunk has at least one column; got 0")
    if code in DTYPES:
        samples = _payload(frame, DTYPES[code], rows, columns)
    elif code in IQ_DTYPES:
        samples = _complex(_payload(frame, IQ_DTYPES[code], rows, 2 * columns))
    else:
        raise _bad(f"unknown dtype code {code}; the codes are {[*DTYPES, *IQ_DTYPES]}")
    return Chunk(
        samples,
        None if start == _ABSENT else start,
        flags == _GAP,
        None if confirmed == _ABSENT else confirmed,
        incarnation or None,
        frame,
    )


def encode_result(result: Result) -> bytes:
    events = to_json(result.events) if result.events else b""
    parts = [
        _RESULT_HEADER.pack(
            VERSION,
            _RESULT,
            len(result.arrays),
            len(events),
            result.start,
            result.output_start,
            result.position,
            result.durable,
            result.incarnation,
        )
    ]
    for name, array in result.arrays.items():
        before, after = _wrapping(name, array.dtype, array.shape)
        parts += (before, _data(array), after)
    parts.append(events)
    return b"".join(parts)


def decode_result(frame: bytes | bytearray) -> Result:
    """The arrays are views of the frame, and writable if it is."""
    try:
        version, kind, count, events_size, start, output_start, position, durable, incarnation = (
            _RESULT_HEADER.unpack_from(frame)
        )
        if version != VERSION or kind != _RESULT:
            raise ValueError(f"its version and type are {version} and {kind}")
        offset = _RESULT_HEADER.size
        arrays: dict[str, Array] = {}
        for _ in range(count):
            header = _ARRAY_HEADER.unpack_from(frame, offset)
            code, dimensions, name_size = header[:3]
            offset += _ARRAY_HEADER.size
            name = frame[offset : offset + name_size].decode()
            offset += name_size + -name_size % 8
            array = arrays[name] = np.ndarray(header[3 : 3 + dimensions], DTYPES[code], frame, offset)
            offset += (array.nbytes + 7) & ~7
        if offset + events_size != len(frame):
            raise ValueError(f"it has {len(frame)} bytes, and its headers call for {offset + events_size}")
        events = [Event(**event) for event in from_json(frame[offset:])] if events_size else []
    except (struct.error, KeyError, TypeError, ValueError) as error:
        raise _bad(f"not a whole result frame: {error}") from None
    return Result(start, output_start, arrays, events, position, durable, incarnation)


def _data(array: Array) -> Any:
    """What `join` copies from, without the copy that `tobytes` would add."""
    return np.ascontiguousarray(array)


def _payload(frame: bytes, dtype: np.dtype[Any], rows: int, values: int) -> Array:
    expected, size = rows * values * dtype.itemsize, len(frame) - REQUEST_HEADER.size
    if size != expected:
        raise _bad(
            f"{rows} rows of {values} {dtype.name} values take {expected} bytes; the frame holds {size}"
        )
    return np.ndarray((rows, values), dtype, frame, REQUEST_HEADER.size)


def _complex(interleaved: Array) -> Array:
    parts = interleaved.astype(np.float32)
    if interleaved.dtype.kind == "u":
        parts -= _UNSIGNED_ZERO
    return parts.view(np.complex64)


@lru_cache(maxsize=1024)  # A stream repeats the same few shapes.
def _wrapping(name: str, dtype: np.dtype[Any], shape: tuple[int, ...]) -> tuple[bytes, bytes]:
    """The bytes before and after an array's data."""
    label = name.encode()
    header = _ARRAY_HEADER.pack(DTYPE_CODES[dtype], len(shape), len(label), *shape, *[0] * (3 - len(shape)))
    return header + label + bytes(-len(label) % 8), bytes(-math.prod(shape) * dtype.itemsize % 8)


def _bad(message: str) -> Refusal:
    return Refusal(Code.BAD_MESSAGE, message)
