"""The snapshot format: a fixed prefix, a JSON header, the state's arrays back to back, and a CRC-32."""

import struct
import zlib
from typing import Any

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from natgrad.errors import SnapshotError
from natgrad.state import named_arrays

VERSION = 1
_MAGIC = b"NATGRAD\x00"
_PREFIX = struct.Struct("<8sII")  # magic, version, length of the header
_CHECKSUM = struct.Struct("<I")

Manifest = list[tuple[str, str, tuple[int, ...]]]


class Header(BaseModel):
    config: dict[str, Any]
    position: int = Field(ge=0, le=2**62)
    arrays: Manifest  # name, dtype, shape


def pack(config: dict[str, Any], position: int, state: Any) -> bytes:
    header = Header(config=config, position=position, arrays=_manifest(state)).model_dump_json().encode()
    parts: list[Any] = [_PREFIX.pack(_MAGIC, VERSION, len(header)), header]
    parts += [np.ascontiguousarray(array) for _, array in named_arrays(state)]
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return b"".join([*parts, _CHECKSUM.pack(checksum)])


def unpack(data: bytes) -> tuple[Header, memoryview]:
    """The header, and the bytes of the arrays."""
    view = memoryview(data)
    if view[: len(_MAGIC)] != _MAGIC:
        raise SnapshotError("not a natgrad snapshot: it does not start with the bytes 'NATGRAD'")
    end = len(view) - _CHECKSUM.size
    if end < _PREFIX.size or zlib.crc32(view[:end]) != _CHECKSUM.unpack_from(view, end)[0]:
        raise SnapshotError("damaged snapshot: its checksum does not match, so it was cut short or altered")
    _, version, length = _PREFIX.unpack_from(view)
    if version != VERSION:
        raise SnapshotError(f"the snapshot has format {version}; this natgrad reads format {VERSION}")
    body = view[_PREFIX.size : end]
    try:
        return Header.model_validate_json(bytes(body[:length])), body[length:]
    except ValidationError as error:
        raise SnapshotError(f"damaged snapshot header: {error.errors()[0]['msg']}") from None


def fill(state: Any, header: Header, payload: memoryview) -> None:
    """Copy the arrays into a fresh state, which the header's config has already given its shapes."""
    arrays = [array for _, array in named_arrays(state)]
    if header.arrays != _manifest(state) or len(payload) != sum(array.nbytes for array in arrays):
        raise SnapshotError("damaged snapshot: its arrays do not have the shapes that its settings call for")
    offset = 0
    for array in arrays:
        array[...] = np.frombuffer(payload, array.dtype, array.size, offset).reshape(array.shape)
        offset += array.nbytes


def _manifest(state: Any) -> Manifest:
    return [(name, array.dtype.str, array.shape) for name, array in named_arrays(state)]
