"""What it means for two results to be the same."""

from dataclasses import astuple


def bits(arrays):
    return {name: (array.dtype, array.shape, array.tobytes()) for name, array in arrays.items()}


def assert_same(got, expected):
    assert (got.start, got.output_start) == (expected.start, expected.output_start)
    assert bits(got.arrays) == bits(expected.arrays)
    assert [astuple(event) for event in got.events] == [astuple(event) for event in expected.events]
