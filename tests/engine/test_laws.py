"""The seven laws, for every example of every registered kind."""

import copy
import gc
import json
import pickle
import sys
import tracemalloc
import zlib
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import natgrad

ROWS = 6000
EXAMPLES = [
    pytest.param({"kind": kind, **example}, id=f"{kind}-{number}")
    for kind, learner_type in natgrad.kinds.items()
    for number, example in enumerate(learner_type.examples)
]
pytestmark = pytest.mark.parametrize("config", EXAMPLES)


def stream(config, rows=ROWS, seed=0):
    """Mixed Laplace sources in the kind's own layout."""
    layout, rng = natgrad.create(config).layout, np.random.default_rng(seed)
    x = rng.laplace(size=(rows, layout.columns))
    if layout.is_complex:
        x = x * np.exp(2j * np.pi * rng.random(x.shape))
    return x @ rng.normal(size=(layout.columns, layout.columns))


def troubled(config):
    """A stream with every kind of fault, so that the rare paths must obey the laws too."""
    x = np.concatenate([stream(config), stream(config, seed=1)])
    x[::97] = np.nan
    x[1500:2100, 0] = np.nan
    x[2900, 0] = 1e6
    x[3300:3600] = 0
    x[4000, -1] = np.inf
    return x


def run(learner, x, cuts=()):
    results = [learner.process(x[a:b]) for a, b in pairwise([0, *sorted(cuts), len(x)])]
    arrays = {name: np.concatenate([out.arrays[name] for out in results]) for name in learner.layout.outputs}
    return {name: array.tobytes() for name, array in arrays.items()}, [
        e for out in results for e in out.events
    ]


def test_any_chunking_gives_the_same_bits(config):
    x, whole = troubled(config), natgrad.create(config)
    expected = run(whole, x)

    @settings(max_examples=8)
    @given(st.lists(st.integers(0, len(x)), max_size=40))
    def check(cuts):
        learner = natgrad.create(config)
        assert run(learner, x, cuts + cuts[:2]) == expected
        assert learner.snapshot() == whole.snapshot()

    check()
    assert run(natgrad.create(config), x, range(len(x))) == expected


def test_every_row_comes_back_with_its_index(config):
    learner, x = natgrad.create(config), stream(config, 1001)
    outputs = 0
    for start, stop in pairwise([0, 1, 1, 4, 333, 1001]):
        out = learner.process(x[start:stop])
        assert (out.start, out.output_start, len(out.eta)) == (start, outputs, stop - start)
        assert tuple(out.arrays) == learner.layout.outputs
        outputs += len(out.signals)
    assert (learner.position, outputs) == (1001, -(-1001 // learner.layout.decimation))


def test_memory_order_and_a_lossless_type_do_not_matter(config):
    x = np.round(stream(config, 1500).real * 100) + 0.0  # Whole numbers have no −0.
    expected = run(natgrad.create(config), x)
    for same in (x.astype(np.int16), x.astype(np.float32), x.astype(">f8"), np.asfortranarray(x), x.tolist()):
        assert run(natgrad.create(config), same) == expected


@pytest.mark.parametrize("cut", [0, 1, 130, 1700, 2300, 3450, 7001, 11000])
def test_a_restored_learner_continues_with_the_same_bits(config, cut):
    x, learner = troubled(config), natgrad.create(config)
    learner.process(x[:cut])
    twin = natgrad.restore(learner.snapshot())
    assert (twin.position, twin.config, twin.status) == (cut, learner.config, learner.status)
    assert run(twin, x[cut:]) == run(learner, x[cut:])
    assert twin.snapshot() == learner.snapshot()


def test_looking_at_a_learner_changes_nothing(config):
    x, learner = troubled(config), natgrad.create(config)
    for chunk in np.array_split(x, 9):
        learner.process(chunk)
        before = learner.snapshot()
        json.dumps(learner.health(), allow_nan=False)
        for array in learner.learned().values():
            array[...] = 0
        assert learner.cost(32) > 0
        assert len(learner.flush().eta) == learner.delay
        assert learner.snapshot() == before


def test_copies_and_pickles_are_independent_twins(config):
    x, learner = stream(config), natgrad.create(config)
    learner.process(x[:1000])
    twins = [copy.deepcopy(learner), pickle.loads(pickle.dumps(learner))]
    assert run(twins[0], x[1000:]) == run(twins[1], x[1000:]) == run(learner, x[1000:])


def test_an_output_never_depends_on_a_later_row(config):
    x = stream(config)
    first = natgrad.create(config).process(x)
    for cut in (200, 3001):
        second = natgrad.create(config).process(np.concatenate([x[:cut], 5 * x[cut:][::-1]]))
        for name, array in first.arrays.items():
            rows = cut * len(array) // len(x)
            np.testing.assert_array_equal(array[:rows], second.arrays[name][:rows])
        assert not np.array_equal(first.signals, second.signals)


@pytest.mark.parametrize("unit", [2.0**-20, 2.0**15])
def test_units_do_not_matter(config, unit):
    x = stream(config)
    usual, other = (natgrad.create(config).process(x * scale).signals[-1000:] for scale in (1, unit))
    other = other * (np.linalg.norm(usual) / np.linalg.norm(other))
    assert np.linalg.norm(other - usual) < 1e-3 * np.linalg.norm(usual)


def test_bad_rows_are_counted_and_do_not_poison_it(config):
    x, learner = stream(config), natgrad.create(config)
    bad = np.arange(5, ROWS, 50)
    x[bad, 0] = np.resize([np.nan, np.inf, -np.inf], len(bad))
    out = learner.process(x)
    assert learner.health()["bad_rows"] == len(bad)
    assert all(np.isfinite(array).all() for array in (*learner.learned().values(), out.eta))
    spoiled = np.flatnonzero(~np.isfinite(out.signals).all(axis=1))
    np.testing.assert_array_equal(spoiled, [] if learner.delay else bad)


def test_no_stream_makes_the_weights_infinite_or_the_snapshot_unreadable(config):
    x = stream(config, 2000)
    faults = st.tuples(
        st.integers(0, len(x)),
        st.sampled_from([1, 10, 200, 2000]),
        st.sampled_from([slice(None), slice(0, 1), slice(1, None)]),
        st.sampled_from([0, 1e-300, 1e-35, 1e-9, 1e9, 1e28, 1e300, np.nan]),
    )

    @settings(max_examples=40)
    @given(st.lists(faults, min_size=1, max_size=4))
    def check(chosen):
        spoiled, learner = x.copy(), natgrad.create(config)
        for start, length, columns, gain in chosen:
            with np.errstate(all="ignore"):
                spoiled[start : start + length, columns] *= gain
        for event in learner.process(spoiled).events:
            json.dumps(event.data, allow_nan=False)
        assert all(np.isfinite(array).all() for array in learner.learned().values())
        json.dumps(learner.health(), allow_nan=False)
        assert natgrad.restore(learner.snapshot()).position == len(x)

    check()


def test_a_refused_chunk_changes_nothing_and_says_why(config):
    learner, x = natgrad.create(config), stream(config, 700)
    learner.process(x)
    columns, before = x.shape[1], learner.snapshot()
    for chunk, cause in [
        (np.zeros((50, columns + 1)), rf"\(samples, {columns}\), got \(50, {columns + 1}\)"),
        (x.T, "transposed"),
        (x[None], "expected shape"),
        ([[0.0] * columns, [0.0] * (columns + 1)], "unequal length"),
        ([["1"] * columns], "numbers"),
        (None, "numbers"),
    ]:
        with pytest.raises(natgrad.ChunkError, match=cause):
            learner.process(chunk, gap=True)
    with pytest.raises(natgrad.ConfigError, match="unknown setting 'speed'"):
        learner.update(frozen=True, speed=2)
    assert learner.snapshot() == before


def test_inputs_are_never_modified(config):
    x = troubled(config)
    before = x.tobytes()
    natgrad.create(config).process(x)
    assert x.tobytes() == before


def test_a_frozen_learner_keeps_its_weights_and_learns_again_when_thawed(config):
    x, learner = stream(config), natgrad.create(config)
    learner.process(x[:3000])
    learner.update(frozen=True)
    name, before = next(iter(learner.learned().items()))
    assert not learner.process(stream(config, seed=1)).eta.any()
    np.testing.assert_array_equal(learner.learned()[name], before)
    learner.update(frozen=False)
    assert learner.process(x[3000:]).eta.any()
    assert not np.array_equal(learner.learned()[name], before)


def test_a_gap_keeps_the_weights(config):
    x, learner = stream(config), natgrad.create(config)
    learner.process(x)
    name, before = next(iter(learner.learned().items()))
    learner.process(x[:0], gap=True)
    np.testing.assert_array_equal(learner.learned()[name], before)
    assert np.isfinite(learner.process(x).signals).all()


def test_memory_does_not_grow_with_the_stream(config):
    x, learner = stream(config), natgrad.create(config)
    learner.process(x)
    size = len(learner.snapshot())
    tracemalloc.start()
    for seed in range(10):
        learner.process(np.random.default_rng(seed).permutation(x))
    gc.collect()
    sys._clear_type_cache()  # Python keeps up to 4,096 of the attribute names that C code looks up.
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 20_000
    assert len(learner.snapshot()) - size <= 1  # The position has one more digit.


def test_a_snapshot_with_any_number_forged_is_refused_or_harmless(config):
    """Kernels check no bounds, so a forged index that got through would crash this process."""
    x, learner = stream(config, 1500), natgrad.create(config)
    learner.process(x)
    data = learner.snapshot()
    offset = 16 + int.from_bytes(data[12:16], "little")
    refused = 0
    for _, dtype, shape in json.loads(data[16:offset])["arrays"]:
        for value in (-(2**40), 2**40) if dtype == "<i8" else ():
            forged = data[:offset] + np.int64(value).tobytes() + data[offset + 8 : -4]
            try:
                natgrad.restore(forged + zlib.crc32(forged).to_bytes(4, "little")).process(x[:600])
            except natgrad.SnapshotError:
                refused += 1
        offset += np.dtype(dtype).itemsize * int(np.prod(shape))
    assert refused
