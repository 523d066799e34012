"""The whole command, on stdin, stdout and files."""

import os
import shlex
import signal
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

import natgrad
from benchmarks.cable import Cable
from natgrad_cli.live import replay
from natgrad_cli.live.fullscale import Limiter
from natgrad_cli.live.raw import ENCODINGS
from natgrad_cli.main import app
from tests.clients.files.scenes import leakage_db, talkers
from tests.test_docs import example

SUMS = "--from raw:f32 --columns 3 --kind summer --to raw"


def sums(rows):
    return np.cumsum(rows, axis=0, dtype=float).astype("<f4").tobytes()


@pytest.mark.parametrize(
    ("encoding", "stored", "values"),
    [
        ("u8", np.array([0, 192], "u1"), [-1, 0.5]),
        ("s8", np.array([-128, 64], "i1"), [-1, 0.5]),
        ("s16", np.array([-32768, 1], "<i2"), [-1, 2**-15]),
        ("s32", np.array([2**31 - 1], "<i4"), [1 - 2**-31]),
        ("f64", np.array([1e9 + 0.5], "<f8"), [1e9 + 0.5]),
        ("cu8", np.array([0, 255], "u1"), [-1 + 1j]),
        ("cs16", np.array([16384, -8192], "<i2"), [0.5 - 0.25j]),
        ("cf32", np.array([3, 4], "<f4"), [3 + 4j]),
    ],
)
def test_raw_types_mean_what_they_do_to_sox_and_radios(encoding, stored, values):
    decoded = ENCODINGS[encoding].decode(stored.tobytes(), 1)
    assert decoded[:, 0].tolist() == values
    assert ENCODINGS[encoding].encode(decoded, Limiter()) == stored.tobytes()


def test_integers_clip_instead_of_wrapping(caplog):
    data = ENCODINGS["s16"].encode(np.array([[1, 7, -7, np.nan]]), Limiter())
    assert np.frombuffer(data, "<i2").tolist() == [32767, 32767, -32768, 0]
    assert "clipping" in caplog.text


def test_rows_that_come_in_pieces_give_the_librarys_output_with_headroom(bridge):
    pcm = (1000 * np.random.default_rng(0).laplace(size=(3000, 2)) @ [[1, 0.5], [0.3, 1]]).astype("<i2")
    command, data = bridge("--from raw:s16 --columns 2 --rate 100 --to raw:s16"), pcm.tobytes()
    command.send(data[:7])
    command.until(lambda: len(command.out) == 4)
    command.finish(data[7:] + b"\0")
    expected = natgrad.ICA(2, sample_rate=100).process(pcm.astype("f4") / 2**15).signals
    np.testing.assert_array_equal(np.frombuffer(command.out, "<i2"), np.rint(expected * 2**11).ravel())
    assert "ended 1 bytes into a row" in command.err


def test_the_examples_of_pipes(server, tmp_path):
    images = talkers(0, 20)
    soundfile.write(tmp_path / "talk.wav", images.sum(axis=0), 16_000, "PCM_16")
    symbols = 1j ** np.random.default_rng(0).integers(4, size=10_000)
    received = np.convolve(np.repeat(symbols, 2), [1, 0, 0.4j, 0.2], "same")
    np.rint(127.5 + 60 * received.view(float)).astype("u1").tofile(tmp_path / "capture.cu8")
    # All that sox does here is to drop the 44 bytes of the header.
    programs = (
        f'sox() {{ tail -c +45 "$1"; }}; natgrad() {{ {shlex.quote(sys.executable)} -m natgrad_cli "$@"; }}'
    )
    script, variables = f"{programs}\n{example('live.md', 'sox ')}", {"NATGRAD_SERVER": server.url}
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=os.environ | variables, check=True, timeout=120)
    apart = np.fromfile(tmp_path / "apart.s16", "<i2").reshape(-1, 2)
    assert leakage_db(apart[80_000:], images[:, 80_000:, 0].T) < -15
    recovered = np.fromfile(tmp_path / "symbols.cf32", "<c8")
    assert len(recovered) == len(symbols)
    assert np.std(np.abs(recovered[5000:-100])) < 0.05


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_flushes_the_delayed_rows_and_frees_the_learner(bridge, client, name, number):
    iq = (np.arange(100) * (1 + 2j)).astype("<c8")
    command = bridge("--from raw:cf32 --kind radio --to -")
    command.send(iq.tobytes())
    command.until(lambda: len(command.out) == 48 * 8)
    assert command.finish(signal=number).out == iq[::2].tobytes()
    info = client.learner(name).info()
    assert (info.durable, info.streaming) == (100, False)


def test_a_closed_pipe_ends_it_quietly(bridge, rows):
    ours, theirs = os.pipe()
    os.close(ours)
    command = bridge(SUMS, stdout=theirs)
    os.close(theirs)
    command.send(rows.tobytes())
    assert command.process.wait(60) == 0
    assert "pipe" not in command.finish().err.replace("closed_pipe", "")


def test_a_killed_server_costs_a_pipe_nothing_even_with_no_buffer(bridge, mortal):
    rows = np.random.default_rng(0).integers(-9, 9, (100_000, 3)).astype("<f4")
    command = bridge(f"{SUMS} --rate 100 --buffer 0", url=mortal.url)
    command.send(rows[:100].tobytes())
    command.until(lambda: len(command.out) == 1200)
    mortal.stop()
    command.send(rows[100:200].tobytes())
    command.says("Reconnecting")
    command.send(rows[200:2000].tobytes())
    mortal.start()
    assert command.finish(rows[2000:].tobytes()).out == sums(rows)


def test_a_second_signal_abandons_an_outage(bridge, server, rows):
    cable = Cable(server.url)
    command = bridge(SUMS, url=cable.url)
    command.says("Streaming")
    cable.close()
    command.send(rows.tobytes())
    command.says("Reconnecting")
    command.process.send_signal(signal.SIGTERM)
    command.says("Stopping")
    assert "Abandoned" in command.finish(signal=signal.SIGINT, status=130).err


def test_a_file_is_replayed_with_its_markers_passed_through(bridge, client, name, tmp_path):
    table = np.column_stack([np.random.default_rng(0).integers(-9, 9, (300, 2)), np.arange(300) % 50 == 0])
    np.savetxt(tmp_path / "in.csv", table, "%d", ",", header="Fz,Cz,Marker", comments="")
    command = bridge(f"--from {tmp_path}/in.csv --rate 100 --speed 20 --kind summer --to raw").finish()
    out = np.frombuffer(command.out, "<f4").reshape(-1, 3)
    np.testing.assert_array_equal(out, np.column_stack([np.cumsum(table[:, :2], axis=0), table[:, 2]]))
    assert "Passing through Marker" in command.err


def test_replay_gives_no_row_before_its_time(tmp_path, monkeypatch):
    np.save(tmp_path / "in.npy", np.random.default_rng(0).normal(size=(50, 2)))
    monkeypatch.setattr(replay, "time", SimpleNamespace(monotonic=lambda: 7.0))
    waits = []
    chunks = list(
        replay.open_source(tmp_path / "in.npy", None, 500, 1).read(SimpleNamespace(wait=waits.append))
    )
    assert waits == pytest.approx([0.02, 0.04, 0.06, 0.08, 0.1])
    assert np.concatenate([rows.times for rows in chunks]) == pytest.approx(7 + np.arange(50) / 500)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--from raw:s24", "one of u8, s8"),
        ("--from raw:s16", "give --columns"),
        ("--from raw:cu8", "use --kind deconvolution"),
        ("--from raw:s16 --columns 2 --to out.wav", "--to takes"),
        ("--from raw:s16 --columns 2 --set frozen", "name=value"),
        ("--from raw:s16 --columns 2 --kind pca", "unknown kind"),
        ("--from raw:s16 --columns 2 --rate 0", "--rate must be above 0"),
        ("--from raw:s16 --columns 2 --server localhost", "expected a URL"),
    ],
)
def test_a_mistake_gets_its_cause_and_makes_no_learner(server, client, flags, message, monkeypatch):
    monkeypatch.setattr("natgrad_cli.live.status.log_to_stderr", lambda: None)
    done = CliRunner().invoke(app, ["stream", "mistaken", "--server", server.url, *flags.split()])
    assert done.exit_code == 1
    assert message in done.output
    assert "mistaken" not in [each.id for each in client.learners()]
