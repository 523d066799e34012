"""The pieces that every kernel is built from."""

import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit
from threadpoolctl import threadpool_info, threadpool_limits

from natgrad import eta
from natgrad.blas import one_thread
from natgrad.inputs import new_inputs, screen_row, switch_inputs
from natgrad.matmul import matmul
from natgrad.simd import padded, zeros


@njit
def product(a, b, out):
    matmul(a, b, out)


@njit
def next_eta(*arguments):
    return eta.next_eta(*arguments)


@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 40))
def test_a_product_is_right_and_each_row_has_the_bits_it_would_have_alone(rows, inner, columns):
    rng = np.random.default_rng(0)
    a, b = (rng.normal(size=shape).astype(np.float32) for shape in ((rows, inner), (inner, padded(columns))))
    together, alone = zeros((2, rows, padded(columns)))
    product(a, b, together)
    for row in range(rows):
        product(a[row : row + 1], b, alone[row : row + 1])
    np.testing.assert_allclose(together, a.astype(float) @ b, atol=1e-4)
    np.testing.assert_array_equal(together, alone)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (eta.Auto(), 0.1),
        (eta.Constant(value=0.03), 0.03),
        (eta.InverseTime(), 1 / 50),
        (eta.Amari(alpha=3, beta=2), 0.1 * math.exp(3 * (2 * 0.2 - 0.1))),
    ],
)
def test_each_rule_gives_its_published_eta(rule, expected):
    schedule = eta.new_schedule()
    eta.set_schedule(schedule, rule, frozen=False)
    assert next_eta(schedule, 50.0, 0.1, 0.2) == pytest.approx(expected)


def test_a_cached_kernel_is_compiled_again_when_its_callee_changes(tmp_path):
    (tmp_path / "caller.py").write_text(
        "from natgrad.jit import kernel\nfrom callee import value\n"
        "@kernel\ndef entry():\n    return value()\nprint(entry())"
    )
    for value in (1, 22):
        (tmp_path / "callee.py").write_text(
            f"from natgrad.jit import jit\n@jit\ndef value():\n    return {value}"
        )
        assert subprocess.check_output([sys.executable, tmp_path / "caller.py"], text=True) == f"{value}\n"


@njit
def screened(inputs, x, t, rows):
    while t < len(x) and not inputs.counts.switch_due:
        screen_row(inputs, x, t, rows[t])
        t += 1
    return t


@pytest.mark.parametrize("dtype", [float, complex])
def test_a_missing_channel_spoils_rows_only_until_it_is_set_aside(dtype):
    x = np.random.default_rng(0).normal(size=(1500, 2)).astype(dtype)
    x[100:400, 1], x[900:1200] = np.nan, 0
    inputs, rows, events, t = new_inputs(2, dtype), np.empty_like(x), [], 0
    while (t := screened(inputs, x, t, rows)) < len(x):
        events += switch_inputs(inputs, t)
    assert [(event.row, event.code) for event in events] == [
        (228, "channel_set_aside"),
        (656, "channel_rejoined"),
    ]
    x[100:228], x[228:656, 1] = 0, 0
    np.testing.assert_array_equal(rows, x)
    assert inputs.counts.bad == 128


def test_blas_has_one_thread_until_the_last_caller_leaves():
    def least_threads():
        return min(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")

    with threadpool_limits(2):
        with one_thread:
            with one_thread:
                pass
            assert least_threads() == 1
        assert least_threads() == 2
