"""A forged snapshot is refused or harmless, and a real one is never refused."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import natgrad
from natgrad.snapshot import LAST_POSITION
from tests.engine.forging import opened, sealed
from tests.engine.histories import CONFIGS, episode

ICA = {"kind": "ica", "channels": 3}
DECONVOLUTION = {"kind": "deconvolution", "channels": 1, "taps": 4}
IVA = {"kind": "iva", "channels": 2, "sample_rate": 2000}
PERCEPTRON = {"kind": "perceptron", "inputs": 2}
MLP = {"kind": "mlp", "inputs": 2, "hidden": 2}

# Row 4 is the first beyond the 2 × 2 rows of IVA's scratch outputs.
UNCHECKED = """
import natgrad
from tests.engine.fences import fenced
with fenced(at_end=True):
    iva = natgrad.IVA(2, 2000)
iva._state.output.shown[0] = 4
iva.process([[1.0, 2.0]] * 64)
"""


def python(*arguments):
    root = Path(__file__).parents[2]
    return subprocess.run([sys.executable, *arguments], cwd=root, capture_output=True, text=True)


def forged(config, name, value):
    learner = natgrad.create(config)
    learner.process(samples(learner, 3000))
    header, arrays = opened(learner.snapshot())
    arrays[name][...] = value
    return sealed(header, arrays)


def samples(learner, rows):
    return np.random.default_rng(0).laplace(size=(rows, learner.layout.columns))


def test_forged_snapshots_are_refused_or_run_within_their_arrays():
    done = python("-m", "tests.engine.fuzzer", "0", "1")
    last = done.stdout.splitlines()[-1:]
    assert done.returncode == 0, (last, done.stderr[-3000:])
    tally = json.loads(last[0])
    assert all(tally[f"{config['kind']} {fate}"] > 20 for config in CONFIGS for fate in ("ran", "refused"))


def test_the_fences_catch_a_kernel_that_reads_just_beyond_an_array():
    assert python("-c", UNCHECKED).returncode in (-signal.SIGSEGV, -signal.SIGBUS)


@pytest.mark.parametrize("number", range(len(CONFIGS)))
def test_no_history_makes_a_snapshot_that_is_refused(number):
    learner, rng = natgrad.create(CONFIGS[number]), np.random.default_rng(number)
    for _ in range(30):
        episode(learner, rng, [1, 50, 130, 700, 3000, 9000])
        snapshot = learner.snapshot()
        assert natgrad.restore(snapshot).snapshot() == snapshot


@pytest.mark.parametrize(
    ("config", "name", "value", "cause"),
    [
        (ICA, "core.solver.schedule.frozen", 1, "schedule.frozen disagrees with its settings"),
        (ICA, "core.highpass.terms.gain", 1, "disagrees"),
        (ICA, "core.sensors.healthy", 256, "not unmixed"),
        (ICA, "core.sensors.raw", np.nan, "recent sample"),
        (ICA, "core.monitor.suspicion", np.inf, "suspicion"),
        (ICA, "core.monitor.onset", 1, "place in a block"),
        (ICA, "core.drift.counts.factor", np.nan, "drift"),
        (ICA, "records.marks.changed_at", 2**20, "past row"),
        (ICA, "choices.stages", 2, "disagree with `clean`"),
        (DECONVOLUTION, "schedule.rule", 3, "disagrees"),
        (DECONVOLUTION, "outputs.centre", np.nan, "centre"),
        (DECONVOLUTION, "kept.memory", 1e-9, "kept memory"),
        (IVA, "schedule.rule", 1, "disagrees"),
        (IVA, "past.counts.age", 1, "young memory"),
        (PERCEPTRON, "features.counts.size", 3, "disagrees"),
        (PERCEPTRON, "unit.rows", -1, "unit.rows is outside"),
        (MLP, "sample.rows", 1e20, "share of its peak"),
        (MLP, "features.origin", np.inf, "a feature"),
    ],
    ids=lambda value: value["kind"] if isinstance(value, dict) else None,
)
def test_a_forged_value_is_refused_with_its_cause(config, name, value, cause):
    with pytest.raises(natgrad.SnapshotError, match=cause):
        natgrad.restore(forged(config, name, value))


def test_ica_is_restored_while_a_stream_fades_to_the_end_of_float32_and_then_recovers():
    for seed in range(6):
        ica, mixing = natgrad.ICA(3, sample_rate=128), np.random.default_rng(seed).normal(size=(3, 3))
        x = samples(ica, 30_000) @ mixing
        with np.errstate(all="ignore"):
            for chunk in [1e-26 * x[:9000], *np.array_split(1e-40 * x, 10)]:
                ica.process(chunk)
                assert np.isfinite(ica.unmixing).all()
                ica = natgrad.restore(ica.snapshot())
            ica.process(np.tile(x, (2, 1)))
        gains = np.sort(np.abs(ica.unmixing @ mixing.T))
        assert (gains[:, -2] < 0.1 * gains[:, -1]).all()


def test_given_weights_that_underflow_do_not_make_a_snapshot_unreadable():
    snapshot = natgrad.ICA(2, initial_unmixing=1e-60 * np.eye(2)).snapshot()
    assert natgrad.restore(snapshot).snapshot() == snapshot


def test_a_learner_at_the_last_position_still_runs_and_a_later_one_is_refused():
    header, arrays = opened(natgrad.create(ICA).snapshot())
    ica = natgrad.restore(sealed(header | {"position": LAST_POSITION}, arrays))
    assert ica.process(samples(ica, 5)).start == LAST_POSITION
    with pytest.raises(natgrad.SnapshotError, match=f"position: .* {LAST_POSITION}"):
        natgrad.restore(ica.snapshot())
