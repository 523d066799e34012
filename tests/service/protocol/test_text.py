import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from natgrad_service.protocol import text
from natgrad_service.protocol.errors import Code, Refusal
from tests.comparing import bits

finite_arrays = arrays(
    st.sampled_from(["float32", "float64", "complex64", "complex128", "int64"]),
    array_shapes(min_dims=0, max_dims=3, min_side=0),
    elements={"allow_nan": False, "allow_infinity": False},
)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3),
)


def through_json(named):
    return text.decode_arrays(json.loads(text.encode_arrays({}, named)))


@given(finite_arrays)
def test_finite_arrays_keep_their_bits_through_json(array):
    assert bits(through_json({"x": array})) == bits({"x": array})


@pytest.mark.parametrize("shape", [(30000,), (5000, 7), (1, 20000)])
def test_large_arrays_keep_their_bits_through_json(shape):
    named = {"x": np.random.default_rng(0).normal(size=shape)}
    assert bits(through_json(named)) == bits(named)


def test_what_json_cannot_hold_is_written_as_null():
    named = {"x": np.array([np.nan, np.inf]), "z": np.array([complex(np.nan, 1)])}
    document = json.loads(text.encode_arrays({}, named))
    assert (document["x"], document["z"]) == ([None, None], [[None, 1]])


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


@given(json_values, st.booleans())
def test_any_json_for_samples_is_refused_or_becomes_numbers(samples, is_complex):
    try:
        chunk = text.decode_chunk(json.dumps({"samples": samples}), is_complex)
    except Refusal as refusal:
        assert refusal.code in (Code.BAD_MESSAGE, Code.BAD_CHUNK)
    else:
        assert chunk.samples.dtype == (np.complex128 if is_complex else np.float64)
        assert len(chunk.samples) == len(samples)
