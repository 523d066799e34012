import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from natgrad_service.protocol import text
from natgrad_service.protocol.errors import Code, Refusal

json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3),
)


def test_null_is_nan_and_a_pair_is_complex():
    real = text.decode_chunk('{"samples": [[1, null]]}', False).samples
    np.testing.assert_array_equal(real, [[1, np.nan]])
    both = text.decode_chunk('{"samples": [[[1, 2], 3, null]]}', True).samples
    np.testing.assert_array_equal(both, [[1 + 2j, 3, np.nan]])


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ('{"samples": [[1, 2], [3]]}', "row 0 has 2 values, row 1 1"),
        ('{"samples": [[1, 2], 3]}', "3 instead of a list"),
        ('{"samples": [[1, "2"]]}', 'row 0, column 1: expected a number or null, got "2"'),
        ('{"samples": [[1], [true]]}', "row 1, column 0"),
        ('{"samples": [[[1, 2]]]}', "expected a number or null"),
        ('{"samples": [[1' + "0" * 400 + "]]}", "too large"),
        ('{"samples": [[1]], "start": -1}', "start"),
        ('{"samples": [[1]], "start": "0"}', "start"),
        ('{"sample": [[1]]}', "the fields are type, samples"),
        ('{"type": "ping"}', "the types are chunk, update, flush"),
        ('{"type": []}', "unknown type"),
        ("[[1, 2]]", "expected a JSON object"),
        ('{"samples": [[1', "not valid JSON"),
        ("[" * 100_000, "recursion limit"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_message_is_refused_with_its_cause(message, cause):
    with pytest.raises(Refusal, match=cause):
        text.decode_request(message, False)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
def test_a_chunk_of_many_blocks_keeps_its_values(dtype):
    parts = np.random.default_rng(0).normal(size=(text.BLOCK_VALUES, 3, 2))
    sent, meant = (parts, parts @ [1, 1j]) if "complex" in dtype else (parts[..., 0], parts[..., 0])
    chunk = text.decode_chunk(json.dumps({"samples": sent.tolist(), "dtype": dtype}), "complex" in dtype)
    np.testing.assert_array_equal(chunk.samples, meant.astype(dtype), strict=True)


@pytest.mark.parametrize(
    ("good", "bad", "cause"),
    [
        (1, True, "row 30000, column 1: expected a number or null, got true"),
        (1, -(10**400), "row 30000 holds an integer too large"),
        ([1, 2], [1, "2"], r'row 30000, column 1: expected \[re, im\], a number or null, got \[1,"2"\]'),
        ([1, 2], [1, 2, 3], r"row 30000, column 1: .* got \[1,2,3\]"),
        ([1, 2], [1, 10**400], "row 30000 holds an integer too large"),
    ],
    ids=["true", "huge", "text in a pair", "triple", "huge in a pair"],
)
def test_a_fault_in_a_later_block_is_named_by_its_place_in_the_chunk(good, bad, cause):
    rows = [[good] * 3] * 30_000 + [[good, bad, good]]
    with pytest.raises(Refusal, match=cause):
        text.decode_chunk(json.dumps({"samples": rows}), is_complex=isinstance(good, list))


@given(json_values, st.booleans())
def test_any_json_for_samples_is_refused_or_becomes_numbers(samples, is_complex):
    try:
        chunk = text.decode_chunk(json.dumps({"samples": samples}), is_complex)
    except Refusal as refusal:
        assert refusal.code in (Code.BAD_MESSAGE, Code.BAD_CHUNK)
    else:
        assert chunk.samples.dtype == (np.complex128 if is_complex else np.float64)
        assert len(chunk.samples) == len(samples)
