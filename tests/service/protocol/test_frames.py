import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from natgrad_service.protocol import frames
from natgrad_service.protocol.chunks import Chunk, Event, Flush, Result
from natgrad_service.protocol.errors import Code, Refusal
from tests.comparing import assert_same

dtypes = st.sampled_from(list(frames.DTYPES.values()))
indices = st.integers(0, 2**53)
samples = arrays(dtypes, st.tuples(st.integers(0, 5), st.integers(1, 5)))
chunks = st.builds(
    Chunk, samples, st.none() | indices, st.booleans(), st.none() | indices, st.none() | st.integers(1, 2**53)
)
outputs = st.dictionaries(
    st.text(max_size=20), arrays(dtypes, array_shapes(min_dims=0, max_dims=3, min_side=0))
)
events = st.lists(st.builds(Event, indices, st.text(), st.text(), st.just({"channel": 1})), max_size=2)
results = st.builds(Result, indices, indices, outputs, events, indices, indices, indices)


def frame(payload=b"", version=1, kind=1, dtype=1, flags=0, rows=0, columns=1, start=-1):
    return struct.pack("<4B3I2qQ", version, kind, dtype, flags, rows, columns, 0, start, -1, 0) + payload


@given(chunks)
def test_a_chunk_survives_its_frame(chunk):
    back = frames.decode_request(frames.encode_chunk(chunk))
    assert _fields(back) == _fields(chunk)


def _fields(chunk):
    x = chunk.samples
    place = (chunk.start, chunk.gap, chunk.confirmed, chunk.incarnation)
    return {"samples": (x.dtype, x.shape, x.tobytes()), "place": place}


@given(results)
def test_a_result_survives_its_frame_with_every_array_aligned(result):
    data = bytearray(frames.encode_result(result))
    back = frames.decode_result(data)
    assert_same(back, result)
    assert (back.position, back.durable, back.incarnation) == (
        result.position,
        result.durable,
        result.incarnation,
    )
    origin = np.frombuffer(data, np.uint8).ctypes.data
    assert all((array.ctypes.data - origin) % 8 == 0 for array in back.arrays.values() if array.size)


@pytest.mark.parametrize(
    ("code", "payload", "expected"),
    [
        (1, struct.pack("<f", 1.5), np.float32(1.5)),
        (2, struct.pack("<d", 0.1), np.float64(0.1)),
        (3, struct.pack("<h", -2), np.int16(-2)),
        (4, struct.pack("<i", -70000), np.int32(-70000)),
        (5, struct.pack("<ff", 1, -2), np.complex64(1 - 2j)),
        (6, struct.pack("<dd", 1, -2), np.complex128(1 - 2j)),
        (32, struct.pack("<bb", -128, 127), np.complex64(-128 + 127j)),
        (33, struct.pack("<BB", 0, 255), np.complex64(-127.5 + 127.5j)),
        (34, struct.pack("<hh", -300, 5), np.complex64(-300 + 5j)),
    ],
)
def test_dtype_codes_mean_what_the_reference_says(code, payload, expected):
    decoded = frames.decode_request(frame(payload, dtype=code, rows=1)).samples
    assert (decoded.dtype, decoded.tolist()) == (expected.dtype, [[expected]])


def test_a_bare_header_of_type_three_is_a_flush():
    assert frames.decode_request(frame(kind=3)) == Flush()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "header of 40 bytes"),
        (frame(version=2), "version"),
        (frame(kind=2), "frame type"),
        (frame(b"x", kind=3), "no payload"),
        (frame(dtype=99), "unknown dtype"),
        (frame(flags=2), "flag"),
        (frame(start=-2), "row indices"),
        (frame(rows=2**32 - 1, columns=0), "at least one column"),
        (frame(bytes(7), rows=2), "take 8 bytes; the frame holds 7"),
        (frame(bytes(9), rows=2), "take 8 bytes; the frame holds 9"),
    ],
)
def test_a_bad_frame_is_refused_with_its_cause(data, cause):
    with pytest.raises(Refusal, match=cause):
        frames.decode_request(data)


@given(chunks, results, st.data())
def test_a_cut_frame_is_always_refused(chunk, result, data):
    for whole, decode in [
        (frames.encode_chunk(chunk), frames.decode_request),
        (frames.encode_result(result), frames.decode_result),
    ]:
        with pytest.raises(Refusal):
            decode(whole[: data.draw(st.integers(0, len(whole) - 1))])


@given(chunks, st.integers(0, 39), st.integers(0, 255))
def test_an_altered_header_is_refused_or_accounts_for_every_byte(chunk, index, value):
    data = bytearray(frames.encode_chunk(chunk))
    data[index] = value
    try:
        request = frames.decode_request(bytes(data))
    except Refusal as refusal:
        assert refusal.code == Code.BAD_MESSAGE
    else:
        assert request == Flush() or data[2] in frames.IQ_DTYPES or request.samples.tobytes() == data[40:]
