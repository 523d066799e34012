"""Settings, the registry and the snapshot format."""

import doctest
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import natgrad


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, "kind is required; the kinds are ica"),
        ({"kind": "pca"}, "unknown kind 'pca'"),
        ({"kind": ["ica"]}, "unknown kind"),
        ({"kind": "ica"}, "channels is required"),
        ({"kind": "ica", "channels": 0}, "channels: .* 1, got 0"),
        ({"kind": "ica", "channels": 513}, "512"),
        ({"kind": "ica", "channels": True}, "whole number"),
        ({"kind": "ica", "channels": 2, "self": 1}, "unknown setting 'self' .*sample_rate"),
        ({"kind": "ica", "channels": 2, "sample_rate": float("nan")}, "finite"),
        ({"kind": "ica", "channels": 2, "components": 3}, "3 components cannot come from 2"),
        ({"kind": "ica", "channels": 2, "highpass_hz": 1}, "needs sample_rate"),
        ({"kind": "ica", "channels": 2, "highpass_hz": 50, "sample_rate": 100}, "sample_rate / 2"),
        ({"kind": "ica", "channels": 2, "channel_names": ["a"]}, "1 for 2 channels"),
        ({"kind": "ica", "channels": 2, "channel_names": ["a", "a"]}, "same name twice"),
        ({"kind": "ica", "channels": 2, "passthrough": ["STI"]}, "no channel is named 'STI'"),
        ({"kind": "ica", "channels": 2, "passthrough": [0, 1]}, "no channel to unmix"),
        ({"kind": "ica", "channels": 2, "initial_unmixing": [[1, 0], [1]]}, "2 rows of 2"),
        ({"kind": "ica", "channels": 2, "initial_unmixing": [[1, 2], [2, 4]]}, "independent"),
        ({"kind": "ica", "channels": 2, "clean": {"components": [2]}}, "between 0 and 1"),
        ({"kind": "ica", "channels": 2, "clean": {"references": [2]}}, "no channel 2"),
        ({"kind": "ica", "channels": 2, "clean": {"blinks": True}}, "needs a sample_rate"),
        ({"kind": "ica", "channels": 2, "eta": {"rule": "constant"}}, "value is required"),
        ({"kind": "ica", "channels": 2, "eta": {"rule": "amari", "alpha": 3, "beta": 1}}, "supervised"),
    ],
)
def test_bad_settings_are_refused_with_their_cause(settings, cause):
    with pytest.raises(natgrad.ConfigError, match=cause):
        natgrad.create(settings)


def test_only_live_settings_change_while_running():
    ica = natgrad.ICA(2)
    ica.update(eta={"rule": "constant", "value": 0.001})
    assert ica.config.eta.value == 0.001
    with pytest.raises(natgrad.ConfigError, match="channels cannot change while running; these can: frozen"):
        ica.update(channels=3)


def test_masked_samples_are_missing():
    x = np.ma.masked_greater(np.arange(6).reshape(3, 2), 4)
    assert np.isnan(natgrad.ICA(2).process(x).signals).all(axis=1).tolist() == [False, False, True]


def test_a_result_names_its_outputs_when_asked_for_another():
    with pytest.raises(AttributeError, match="no output 'cleaned'; this result has signals, eta"):
        _ = natgrad.ICA(2).process([[1, 2]]).cleaned


def test_threads_that_share_a_learner_take_turns():
    ica, x = natgrad.ICA(4), np.random.default_rng(0).laplace(size=(500, 4))
    with ThreadPoolExecutor(4) as pool:
        assert sorted(out.start for out in pool.map(ica.process, [x] * 40)) == list(range(0, 20_000, 500))


@pytest.fixture(scope="module")
def snapshot():
    return natgrad.ICA(2).snapshot()


@given(data=st.data())
def test_a_cut_or_altered_snapshot_is_refused(snapshot, data):
    place = data.draw(st.integers(0, 3000) | st.integers(0, len(snapshot) - 1))
    for damaged in (
        snapshot[:place],
        snapshot[:place] + bytes([snapshot[place] ^ 1]) + snapshot[place + 1 :],
    ):
        with pytest.raises(natgrad.SnapshotError):
            natgrad.restore(damaged)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"NATGRAD\x00\x01", b"NATGRAD\x00\x09", "format 9"),
        (b'"channels":2', b'"channels":9', "shapes"),
        (b'"kind":"ica"', b'"kind":"pca"', "unknown kind"),
        (b'"position":0', b'"position":[', "header"),
    ],
)
def test_a_snapshot_with_a_good_checksum_is_still_checked(snapshot, old, new, cause):
    forged = snapshot[:-4].replace(old, new, 1)
    with pytest.raises(natgrad.SnapshotError, match=cause):
        natgrad.restore(forged + zlib.crc32(forged).to_bytes(4, "little"))


@pytest.mark.parametrize("kind", natgrad.kinds)
def test_the_example_in_a_kinds_docstring_holds(kind):
    failed, tried = doctest.testmod(sys.modules[natgrad.kinds[kind].__module__])
    assert tried and not failed
