"""The real liblsl. `test_lsl.py` runs this file, with its server, in a network namespace of its own."""

import fcntl
import os
import shlex
import signal
import socket
import struct
from pathlib import Path

import numpy as np
import pytest

from benchmarks.blinks import blink_train
from tests.clients.files import scenes
from tests.commands import Command
from tests.test_docs import DOCS, example, examples

_HERE = str(Path("/proc/self/ns/net").readlink())
if os.environ.get("NATGRAD_OUTER_NETWORK", _HERE) == _HERE or socket.if_nameindex() != [(1, "lo")]:
    raise RuntimeError("run test_lsl.py instead, which keeps liblsl off the network")

import pylsl  # noqa: E402

SIOCSIFFLAGS, IFF_UP = 0x8914, 1
with socket.socket() as _control:
    fcntl.ioctl(_control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))

RATE = 128
LABELS = ["Fp1", "Fp2", "Trigger", "Cz", "Oz", "AccX"]
TYPES = ["EEG", "EEG", "Markers", "EEG", "EEG", "Misc"]
UNITS = ["microvolts", "microvolts", "code", "microvolts", "microvolts", "g"]
EEG, OTHERS = [0, 1, 3, 4], [2, 5]


def headset(name, source_id):
    info = pylsl.StreamInfo(name, "EEG", len(LABELS), RATE, "float32", source_id)
    info.set_channel_labels(LABELS)
    info.set_channel_types(TYPES)
    info.set_channel_units(UNITS)
    info.desc().child("channels").child("channel").append_child("location").append_child_value("X", "-27")
    info.desc().append_child("acquisition").append_child_value("model", "Test cap")
    return pylsl.StreamOutlet(info)


def listen(name):
    (info,) = pylsl.resolve_byprop("name", name, timeout=60)
    inlet = pylsl.StreamInlet(info)
    inlet.open_stream(60)
    return inlet


def pull(inlet, rows):
    return inlet.pull_chunk(60, rows, as_numpy=True)


def test_the_how_to_takes_blinks_out_and_keeps_all_else(bridge, server, client, tmp_path):
    rng, rows = np.random.default_rng(0), 90 * RATE
    brain = 10 * rng.laplace(size=(rows, 3)) @ rng.normal(size=(3, 4))
    blinks = np.outer(blink_train(rng, rows, RATE), [200, 180, 40, 5])
    sent = rng.integers(0, 9, (rows, len(LABELS))).astype("f4")
    sent[:, EEG] = brain + blinks
    stamps = 1000 + np.arange(rows) / RATE + np.repeat(rng.exponential(0.01, rows // 8), 8)
    stamps[5000:] += 2

    cleaning, keeping = examples(DOCS / "howto-eeg.md", "sh")
    program, verb, learner, flags = cleaning.split(maxsplit=3)
    assert (program, verb) == ("natgrad", "stream")
    outlet = headset("Headset", "cap-1")
    command = bridge(flags, learner)
    command.says("Streaming")
    inlet = listen("Headset-clean")
    assert outlet.wait_for_consumers(60)
    outlet.push_chunk(sent, stamps.tolist())
    cleaned, times = pull(inlet, rows)
    info = inlet.info(60)
    command.finish(signal=signal.SIGINT)

    np.testing.assert_allclose(times, stamps, rtol=0, atol=1e-3)
    np.testing.assert_array_equal(cleaned[:, OTHERS], sent[:, OTHERS])
    late = slice(60 * RATE, None)
    assert (cleaned[late, EEG] - brain[late]).var(axis=0).sum() < blinks[late].var(axis=0).sum() / 30
    assert (info.type(), info.nominal_srate(), info.channel_format()) == ("EEG", RATE, pylsl.cf_float32)
    assert [info.get_channel_labels(), info.get_channel_types(), info.get_channel_units()] == [
        LABELS,
        TYPES,
        UNITS,
    ]
    assert info.desc().child("channels").child("channel").child("location").child_value("X") == "-27"
    assert info.desc().child("acquisition").child_value("model") == "Test cap"
    for said in ("Passing through Trigger, AccX", "clean_chosen", "s) before row 5000", "gaps: 1"):
        assert said in command.err

    for line in keeping.splitlines():
        Command(shlex.split(line)[1:], cwd=tmp_path, NATGRAD_SERVER=server.url).finish()
    assert [(each.id, each.position) for each in client.learners()] == [("alice", rows)]


@pytest.mark.parametrize("source_id", ["", "cap-2"])
def test_a_sender_that_restarts_leaves_a_gap_and_delayed_rows_keep_their_stamps(bridge, name, source_id):
    sent = np.random.default_rng(0).normal(size=(1024, len(LABELS))).astype("f4")
    stamps = 1000 + np.r_[:512, 768:1280] / RATE
    stream = f"Cap{source_id}"
    outlet = headset(stream, source_id)
    command = bridge(
        f"--from lsl:{stream} --to lsl:{stream}-out --kind deconvolution --channels Cz --set taps=8"
    )
    command.says("Streaming")
    inlet = listen(f"{stream}-out")
    assert outlet.wait_for_consumers(60)
    outlet.push_chunk(sent[:512], stamps[:512].tolist())
    parts = [pull(inlet, 508)]
    del outlet
    outlet = headset(stream, source_id)
    assert outlet.wait_for_consumers(60)
    outlet.push_chunk(sent[512:], stamps[512:].tolist())
    parts.append(pull(inlet, 512))
    command.process.send_signal(signal.SIGTERM)
    parts.append(pull(inlet, 4))
    command.finish()

    values, times = map(np.concatenate, zip(*parts, strict=True))
    np.testing.assert_allclose(times, stamps, rtol=0, atol=1e-3)
    np.testing.assert_array_equal(values[:, 1:], np.delete(sent, 3, axis=1))
    # While it warms up, the learner gives its input back, scaled and delayed.
    assert np.corrcoef(values[20:100, 0], sent[20:100, 3])[0, 1] > 0.9
    assert "Gap of 256 rows (2.000 s) before row 512" in command.err


def test_the_example_of_a_replay_stands_in_for_a_headset(bridge, tmp_path):
    sent = scenes.eeg(seconds=60)[0]
    scenes.write_edf(tmp_path / "session.edf", sent)
    _, _, learner, flags = example("live.md", "natgrad stream trial").split(maxsplit=3)
    command = bridge(flags, learner, cwd=tmp_path)
    inlet = listen("Replay")
    (values, _), info = pull(inlet, 16), inlet.info(60)
    command.finish(signal=signal.SIGINT)
    assert (info.get_channel_labels(), info.nominal_srate()) == (scenes.ELECTRODES, scenes.RATE)
    # It has seen no blink, so it removes nothing.
    first = np.abs(sent - values[0]).sum(axis=1).argmin()
    np.testing.assert_allclose(values, sent[first : first + 16], atol=0.05)


def test_two_streams_of_one_name_are_not_guessed_between(bridge):
    outlets = [headset("Twin", source_id) for source_id in ("left", "right")]
    said = bridge("--from lsl:Twin").finish(status=1).err
    assert all(f"lsl:{outlet.get_info().source_id()}" in said for outlet in outlets)


def test_a_replayed_file_is_offered_with_its_names_on_lsls_clock(bridge, tmp_path):
    table = np.column_stack([np.ones(60 * RATE), np.arange(60 * RATE)])
    np.savetxt(tmp_path / "in.csv", table, "%d", ",", header="EEG Cz (uV),Counter", comments="")
    before = pylsl.local_clock()
    command = bridge(f"--from {tmp_path}/in.csv --rate {RATE} --kind summer --to lsl:Replay")
    inlet = listen("Replay")
    (values, times), info = pull(inlet, 16), inlet.info(60)
    assert before < times[0] < times[-1] < pylsl.local_clock()
    command.finish(signal=signal.SIGINT)
    np.testing.assert_allclose(np.diff(times), 1 / RATE)
    np.testing.assert_array_equal(values[:, 0], values[:, 1] + 1)
    assert (info.type(), info.get_channel_labels()) == ("EEG", ["S0", "Counter"])
