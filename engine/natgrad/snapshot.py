"""The snapshot format: a fixed prefix, a JSON header, the state's arrays back to back, and a CRC-32."""

import io
import struct
import zlib
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from natgrad.errors import SnapshotError
from natgrad.state import named_arrays

VERSION = 1
_MAGIC = b"NATGRAD\x00"
_PREFIX = struct.Struct("<8sII")  # magic, version, length of the header
_CHECKSUM = struct.Struct("<I")
# A copy holds the GIL. One of this size keeps other threads waiting for a tenth of a millisecond.
_PIECE_BYTES = 2**18
# Room for the longest settings: a 512 × 512 matrix, and three lists of 512 names.
MOST_HEADER_BYTES = 8 * 2**20
# Parsed, a value takes up to 60 times its bytes. Each but the first follows a comma or an opening bracket.
MOST_HEADER_VALUES = 2**19
# A position stays exact as a double, and so in any JSON reader.
LAST_POSITION = 2**53 - 1

Shape = Annotated[tuple[int, ...], Field(fail_fast=True)]
Manifest = list[tuple[str, str, Shape]]


class Header(BaseModel):
    config: dict[str, Any]
    position: int = Field(ge=0, le=LAST_POSITION)
    arrays: Manifest = Field(fail_fast=True)  # name, dtype, shape


def pack(config: dict[str, Any], position: int, state: Any) -> bytes:
    fields = Header.model_construct(config=config, position=position, arrays=_manifest(state))
    header = fields.model_dump_json().encode()
    parts: list[Any] = [_PREFIX.pack(_MAGIC, VERSION, len(header)), header]
    parts += [np.ascontiguousarray(array) for _, array in named_arrays(state)]
    packed, checksum = io.BytesIO(), 0
    for part in parts:
        data = np.frombuffer(part, np.uint8)
        for offset in range(0, len(data), _PIECE_BYTES):
            piece = data[offset : offset + _PIECE_BYTES].data
            checksum = zlib.crc32(piece, checksum)
            packed.write(piece)
    packed.write(_CHECKSUM.pack(checksum))
    return packed.getvalue()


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
    return _parse_header(body[:length]), body[length:]


def fill(state: Any, header: Header, payload: memoryview, fixed: tuple[str, ...]) -> None:
    """Copy the arrays into a fresh state, which the header's config has already given its shapes.

    The config has also set the parts whose names start with one of `fixed`. The snapshot must agree.
    """
    arrays = dict(named_arrays(state))
    if header.arrays != _manifest(state) or len(payload) != sum(array.nbytes for array in arrays.values()):
        raise SnapshotError("damaged snapshot: its arrays do not have the shapes that its settings call for")
    offset = 0
    for name, array in arrays.items():
        values = np.frombuffer(payload, array.dtype, array.size, offset).reshape(array.shape)
        if not name.startswith(fixed):
            array[...] = values
        elif not np.allclose(values, array, rtol=1e-9, atol=1e-12):  # Another CPU may round otherwise.
            raise SnapshotError(f"damaged snapshot: {name} disagrees with its settings")
        offset += array.nbytes


def _parse_header(view: memoryview) -> Header:
    if len(view) > MOST_HEADER_BYTES:
        raise SnapshotError(f"a snapshot's header may have {MOST_HEADER_BYTES:,} bytes; got {len(view):,}")
    text = bytes(view)
    if (values := sum(map(text.count, b",[{"))) > MOST_HEADER_VALUES:
        raise SnapshotError(f"a snapshot's header may have {MOST_HEADER_VALUES:,} values; got {values:,}")
    try:
        return Header.model_validate_json(text)
    except ValidationError as error:
        problem = error.errors()[0]
        place = "".join(f"{part}: " for part in problem["loc"][:1])
        raise SnapshotError(f"damaged snapshot header: {place}{problem['msg']}") from None


def _manifest(state: Any) -> Manifest:
    return [(name, array.dtype.str, array.shape) for name, array in named_arrays(state)]
