"""The body of a record: tagged entries, back to back, in one Zstandard frame with a checksum."""

import struct
from collections.abc import Iterator, Sequence
from enum import IntEnum

import zstandard


class Tag(IntEnum):
    # A checkpoint is these three, then any results that the writer has yet to confirm.
    SNAPSHOT = 1
    FIRST_CONFIG = 2  # JSON
    TRACE = 3  # JSON
    UNCONFIRMED_CHUNK = 4  # A frame, as on the wire. Its result follows.
    UNCONFIRMED_RESULT = 5
    # The log.
    CHUNK = 6  # A frame, as on the wire.
    UPDATE = 7  # JSON


Entry = tuple[Tag, bytes]

_PREFIX = struct.Struct("<II")  # tag, length
# Samples hardly compress. The quickest level still drops the zeros of a young learner and repeated headers.
_LEVEL = -1


def pack(entries: Sequence[Entry]) -> bytes:
    parts = [part for tag, data in entries for part in (_PREFIX.pack(tag, len(data)), data)]
    return zstandard.ZstdCompressor(_LEVEL, write_checksum=True).compress(b"".join(parts))


def unpack(body: bytes) -> Iterator[Entry]:
    """Raises if the body is not what `pack` gave."""
    # In pieces, since a damaged frame may claim any size.
    decompressor = zstandard.ZstdDecompressor().decompressobj()
    data, offset = decompressor.decompress(body), 0
    if not decompressor.eof:
        raise ValueError("a record is cut short")
    while offset < len(data):
        tag, length = _PREFIX.unpack_from(data, offset)
        offset += _PREFIX.size + length
        yield Tag(tag), data[offset - length : offset]
