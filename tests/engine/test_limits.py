"""The largest of everything fits, and anything larger is refused before it costs much."""

import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import natgrad
from natgrad.snapshot import MOST_HEADER_BYTES, MOST_HEADER_VALUES, unpack
from natgrad.state import named_arrays
from natgrad_service.protocol.limits import MAX_SNAPSHOT_BYTES, MIB
from tests.engine.forging import opened, sealed

# The settings with the largest state, the setting that cannot grow by a step, and the limit that it meets.
LARGEST = [
    ({"kind": "ica", "channels": 512}, {"channels": 513}, "512"),
    ({"kind": "iva", "channels": 8, "sample_rate": 48_000, "frame": 6144}, {"frame": 6148}, "49152"),
    (
        {"kind": "deconvolution", "channels": 8, "taps": 64, "iq": True, "samples_per_symbol": 2},
        {"taps": 65},
        "512",
    ),
    ({"kind": "perceptron", "inputs": 1024}, {"lags": 1}, "1024"),
    ({"kind": "perceptron", "inputs": 8192, "metric": "closed_form"}, {"target_lags": 1}, "8192"),
    ({"kind": "mlp", "inputs": 1021, "hidden": 1}, {"inputs": 1022}, "1024"),
]


def resident_bytes():
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if "VmRSS" in line)
    return int(line.split()[1]) * 1024


def peak_of_refusal(error, cause, function, argument):
    tracemalloc.start()
    try:
        with pytest.raises(error, match=cause) as refusal:
            function(argument)
        assert len(str(refusal.value)) < 3000
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("config", "more", "limit"), LARGEST)
def test_the_largest_learner_fits_in_an_upload_and_a_larger_one_is_refused(config, more, limit):
    state = natgrad.create(config)._state
    assert MOST_HEADER_BYTES + sum(array.nbytes for _, array in named_arrays(state)) < MAX_SNAPSHOT_BYTES
    with pytest.raises(natgrad.ConfigError, match=limit):
        natgrad.create(config | more)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("config", [config for config, _, _ in LARGEST])
def test_a_tiny_snapshot_that_names_the_largest_learner_touches_little_memory(config):
    natgrad.compile_kernels(config["kind"])
    tiny, before = sealed({"config": config, "position": 0, "arrays": []}, {}), resident_bytes()
    # The traceback keeps the learner that was made alive.
    with pytest.raises(natgrad.SnapshotError, match="shapes") as refusal:
        natgrad.restore(tiny)
    assert resident_bytes() - before < 32 * MIB, refusal


@pytest.mark.parametrize("filler", ["\x01", ","], ids=["most bytes", "most values"])
def test_the_longest_settings_fit_in_a_header(filler):
    names = [chr(0x10000 + channel) + filler * 127 for channel in range(512)]
    weights = np.random.default_rng(0).uniform(-2e-100, -1e-100, (512, 512))
    config = natgrad.parse_config(
        {"kind": "ica", "channels": 512, "channel_names": names, "initial_unmixing": weights}
        | {"clean": {"references": names, "components": list(range(512))}}
    )
    # No config has both this `passthrough` and these weights, so it stands for more than the longest.
    settings = config.model_dump(mode="json") | {"passthrough": names}
    header, _ = opened(natgrad.ICA(2).snapshot())
    assert unpack(sealed(header | {"config": settings}, {}))[0].config == settings


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        (lambda: b" " * (MOST_HEADER_BYTES + 1), "8,388,608 bytes"),
        (lambda: b'{"config":{"kind":[' + b"[]," * MOST_HEADER_VALUES + b"0]}}", "524,288 values"),
        (lambda: b'{"config":{"kind":' + b"[" * 100_000, "recursion limit"),
        (lambda: b'{"config":{},"position":0,"arrays":[' + b"0," * 400_000 + b"0]}", "arrays"),
        (lambda: b'{"config":{"kind":"\xff"}}', "unicode"),
    ],
    ids=["long", "crowded", "deep", "all wrong", "not UTF-8"],
)
def test_an_outsize_header_is_refused_before_it_becomes_objects(header, cause):
    assert peak_of_refusal(natgrad.SnapshotError, cause, natgrad.restore, sealed(header(), {})) < 4 * MIB


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"passthrough": [[]] * 50_000}, "passthrough.0"),
        ({"channel_names": [1] * 50_000}, "channel_names.0"),
        ({"initial_unmixing": [["a"] * 500] * 500}, "initial_unmixing.0.0"),
        ({"initial_unmixing": [[1]] * 513}, "at most 512"),
        ({"clean": {"components": ["a"] * 50_000}}, "clean.components.0"),
        ({"clean": dict.fromkeys(map(str, range(50_000)))}, "at most 64 settings"),
        ({"eta": {"rule": "x" * 50_000}}, "eta"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_many_wrong_settings_cost_no_more_than_a_few(settings, cause):
    config = {"kind": "ica", "channels": 2} | settings
    assert peak_of_refusal(natgrad.ConfigError, cause, natgrad.create, config) < MIB
