import asyncio
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from natgrad_service import codec
from natgrad_service.protocol.text import decode_arrays
from tests.comparing import bits

finite_arrays = arrays(
    st.sampled_from(["float16", "float32", "float64", "complex64", "complex128", "int64", "uint8", "bool"]),
    array_shapes(min_dims=0, max_dims=3, min_side=0),
    elements={"allow_nan": False, "allow_infinity": False},
)


def written(**named):
    return json.loads(asyncio.run(codec.encode_arrays({}, named)))


def keeps_its_bits(array):
    return bits(decode_arrays(written(x=array))) == bits({"x": array})


@given(finite_arrays)
def test_finite_arrays_keep_their_bits_through_json(array):
    assert keeps_its_bits(array)
    assert keeps_its_bits(array.T)


@pytest.mark.parametrize("shape", [(100_000,), (20_000, 7), (1, 80_000)])
def test_large_arrays_keep_their_bits_through_json(shape):
    assert keeps_its_bits(np.random.default_rng(0).normal(size=shape))


def test_a_float32_is_read_as_the_very_same_number_without_a_cast():
    values = np.array([0.1, 1 / 3, 7.038531e-26], np.float32)
    assert written(x=values)["x"] == values.tolist()


def test_what_json_cannot_hold_is_written_as_null():
    document = written(x=np.array([np.nan, np.inf]), z=np.array([complex(np.nan, 1)], np.complex64))
    assert (document["x"], document["z"]) == ([None, None], [[None, 1]])
