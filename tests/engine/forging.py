"""Takes a snapshot apart, and puts it together again with a good checksum."""

import json
import math
import zlib

import numpy as np


def opened(snapshot):
    """The header, and writable copies of the arrays by name."""
    offset = 16 + int.from_bytes(snapshot[12:16], "little")
    header, arrays, memory = json.loads(snapshot[16:offset]), {}, bytearray(snapshot)
    for name, dtype, shape in header["arrays"]:
        arrays[name] = np.frombuffer(memory, dtype, math.prod(shape), offset).reshape(shape)
        offset += arrays[name].nbytes
    return header, arrays


def sealed(header, arrays):
    text = header if isinstance(header, bytes) else json.dumps(header, separators=(",", ":")).encode()
    prefix = b"NATGRAD\x00\x01\x00\x00\x00" + len(text).to_bytes(4, "little")
    return with_checksum(b"".join([prefix, text, *(array.tobytes() for array in arrays.values())]))


def with_checksum(body):
    return bytes(body) + zlib.crc32(body).to_bytes(4, "little")
