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

from natgrad import ICA, eta
from natgrad.blas import one_thread
from natgrad.ica.accuracy import median_cross_talk
from natgrad.inputs import new_inputs, screen_row, switch_inputs
from natgrad.matmul import matmul
from natgrad.simd import padded, zeros
from natgrad.state import record, scalars
from natgrad.supervised import fisher


@njit
def product(a, b, out):
    matmul(a, b, out)


@njit
def next_eta(*arguments):
    return eta.next_eta(*arguments)


@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 96))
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


def test_a_record_and_its_scalars_share_their_memory():
    counts = record(rows=3, level=0.5)
    view = scalars(counts)
    counts["rows"], view.level = 2**60 + 1, -2.0
    assert (view.rows, counts["level"]) == (2**60 + 1, -2.0)


@njit
def absorbed(metric, x, ridge, scales, terms):
    fisher.add_outer(metric, 0.9, 0.1, fisher.solve(metric, x))
    for turn in range(1, terms):
        fisher.add_ridge(metric, turn, ridge, scales)
    fisher.settle(metric)


@pytest.mark.parametrize("terms", [1, 2, 3])
@pytest.mark.parametrize("size", [3, 37, 131])
def test_pending_terms_settle_into_the_inverse_of_their_sum(size, terms):
    rng, metric = np.random.default_rng(0), fisher.new_fisher(size)
    rows, scales = np.zeros((20, padded(size))), rng.uniform(1, 2, size)
    rows[:, :size] = rng.normal(size=(20, size))
    inverse, expected = metric.inverse[:, :size], np.eye(size)
    inverse[:] = expected
    for x in rows:
        absorbed(metric, x, 0.3, scales, terms)
        expected = 0.9 * expected + 0.1 * np.outer(x[:size], x[:size])
        expected[range(1, terms), range(1, terms)] += 0.3 * scales[1:terms] ** 2
    np.testing.assert_allclose(inverse, np.linalg.inv(expected), atol=1e-12)
    np.testing.assert_array_equal(inverse, inverse.T)


@pytest.mark.parametrize("rank", [1, 2, 7, 32])
def test_the_median_cross_talk_is_that_of_all_inverted_hessian_blocks(rank):
    k = np.random.default_rng(0).uniform(1.1, 4, rank)
    sums = [
        sum(np.linalg.inv([[k[i], 1], [1, k[j]]])[0, 0] for j in range(rank) if j != i) for i in range(rank)
    ]
    assert median_cross_talk(k) == pytest.approx(sorted(sums)[rank // 2])


def test_the_chunk_that_ends_a_warm_up_is_the_one_expected_to_cost_more():
    ica, costs = ICA(32), []
    for chunk in np.random.default_rng(0).laplace(size=(100, 8, 32)):
        costs.append(ica.cost(len(chunk)))
        ica.process(chunk)
        if ica.status != "warming_up":
            break
    assert max(costs[:-1]) < 1e-3 < costs[-1]


def test_blas_has_one_thread_until_the_last_caller_leaves():
    def least_threads():
        return min(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")

    with threadpool_limits(2):
        with one_thread:
            with one_thread:
                pass
            assert least_threads() == 1
        assert least_threads() == 2
