"""Whatever bytes come, a parser answers with a message or a short refusal, and never another exception."""

import json
import tracemalloc
from collections import Counter
from functools import partial

import numpy as np
import pytest

from natgrad_service.protocol import frames, text
from natgrad_service.protocol.chunks import Chunk, Event, Result
from natgrad_service.protocol.errors import Code, Refusal

CASES = 6000
ARRAYS = {"signals": np.ones((3, 2), np.complex64), "eta": np.ones(3, np.float32), "none": np.ones((0, 2))}
REQUESTS = [
    frames.encode_chunk(Chunk(np.ones((3, 2), np.float32), 5, True, 2, 9)),
    frames.encode_chunk(Chunk(np.ones((2, 4), np.uint8)), iq=True),
    frames.encode_chunk(Chunk(np.ones((0, 1)))),
    frames.FLUSH_FRAME,
]
RESULTS = [
    frames.encode_result(Result(0, 0, ARRAYS, events, 3, 0, 1))
    for events in ([], [Event(1, "gap", "µ", {"channel": [1]})])
]
MESSAGES = [
    b'{"samples":[[1,2.5],[null,4]],"start":0,"gap":true,"confirmed":0,"incarnation":1,"dtype":"float32"}',
    b'{"samples":[[[1,2],[3,null]],[5,6]],"dtype":"complex64"}',
    b'{"samples":[1,2,3]}',
    b'{"type":"update","settings":{"eta":{"value":1}}}',
    b'{"type":"flush"}',
]
WORDS = [bytes(4), b"\xff" * 4, b"\xff" * 8, b"\xff\xff\xff\x7f", b"\x00\x00\x00\x80", b"\x01", b"\x03", b"!"]
TOKENS = [
    *(b"[" * depth + b"1" + b"]" * depth for depth in (1, 2, 70, 195, 5000)),
    *(b'{"a":' * depth + b"1" + b"}" * depth for depth in (1, 195, 5000)),
    *(b"9" * digits for digits in (1, 17, 20, 40, 400, 5000)),
    *(b"1e999", b"1e-999", b"1e" + b"9" * 30, b"-", b"NaN", b"-Infinity", b"null", b"true", b"[]", b","),
    *(b'"\xff"', b'"\xc3"', b'"\xed\xa0\x80"', b'"\\ud800"', b'"\\u0000"', b'"' + "é".encode() * 5000 + b'"'),
]


def overwritten(data, rng):
    place = rng.integers(len(data) + 1)
    word = WORDS[rng.integers(len(WORDS))] if rng.random() < 0.6 else rng.bytes(1)
    return data[:place] + word + data[place + len(word) :] if rng.random() < 0.9 else data[:place]


def spliced(data, rng):
    """Mostly with a token for a digit, which leaves the rest of the message readable."""
    digits = [place for place, byte in enumerate(data[:200]) if chr(byte) in "0123456789"]
    if not digits or rng.random() < 0.2:
        return overwritten(data, rng)
    place = rng.choice(digits)
    return data[:place] + TOKENS[rng.integers(len(TOKENS))] + data[place + 1 :]


@pytest.mark.parametrize(
    ("decode", "seeds", "mutate"),
    [
        (frames.decode_request, REQUESTS, overwritten),
        (frames.decode_result, RESULTS, overwritten),
        (partial(text.decode_request, is_complex=False), MESSAGES, spliced),
        (partial(text.decode_request, is_complex=True), MESSAGES, spliced),
    ],
    ids=["request", "result", "real text", "complex text"],
)
def test_a_mutated_message_is_refused_or_no_larger_than_its_bytes_allow(decode, seeds, mutate):
    rng, tally = np.random.default_rng(0), Counter()
    for case in range(CASES):
        data = seeds[case % len(seeds)]
        for _ in range(rng.integers(1, 4)):
            data = mutate(data, rng)
        try:
            message = decode(data)
        except Refusal as refusal:
            assert refusal.code in (Code.BAD_MESSAGE, Code.BAD_CHUNK), data
            assert len(refusal.message.encode()) < 2000, data
            tally["refused"] += 1
        else:
            arrays = [message.samples] if isinstance(message, Chunk) else []
            arrays += message.arrays.values() if isinstance(message, Result) else []
            # At the most, the two bytes of "1," become a complex128.
            assert sum(len(array.tobytes()) for array in arrays) <= 8 * len(data), data
            tally["read"] += 1
    assert min(tally["read"], tally["refused"]) > CASES / 50


def test_a_crowd_of_unknown_fields_costs_no_more_than_parsing_it():
    message = json.dumps(dict.fromkeys(map(str, range(50_000)), 0))
    tracemalloc.start()
    try:
        text.decode_object(message)
        parsing = tracemalloc.get_traced_memory()[1]
        with pytest.raises(Refusal, match="the fields are type, samples"):
            text.decode_request(message, False)
        assert tracemalloc.get_traced_memory()[1] < 2 * parsing
    finally:
        tracemalloc.stop()
