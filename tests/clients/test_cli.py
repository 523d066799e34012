import os
import pty
import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest

from benchmarks.launch import launched
from natgrad_client import Client
from tests.toys import wait_until

# The dB that each scene starts above and ends below. IVA has separated somewhat by its first score.
DEMO_BOUNDS = {"ica": (-10, -33), "deconvolution": (-10, -33), "iva": (-20, -27), "perceptron": (-15, -42)}


def natgrad(*arguments, python_flags=(), **variables):
    command = [sys.executable, *python_flags, "-m", "natgrad_cli", *arguments]
    return subprocess.run(
        command, capture_output=True, encoding="utf-8", env=os.environ | variables, timeout=300
    )


def test_help_lists_the_commands_without_loading_them():
    done = natgrad("--help", python_flags=["-X", "importtime"])
    assert {"serve", "demo"} <= set(done.stdout.split())
    assert "typer" in done.stderr.split()
    assert not {"numpy", "numba", "fastapi"} & set(done.stderr.split())


@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
def test_the_demo_shows_cross_talk_and_eta_falling_and_ends(encoding):
    done = natgrad("demo", PYTHONIOENCODING=encoding, DISPLAY=":0")  # A screen, but no terminal.
    assert (done.returncode, done.stderr) == (0, "")
    scenes = done.stdout.split("Sent over a WebSocket")[1:]
    for scene, (first, last) in zip(scenes, DEMO_BOUNDS.values(), strict=True):
        lines = re.findall(r"^ *[\d,]+ +\w+ +(\S+) +(\S+) dB", scene, re.MULTILINE)
        etas, decibels = ([float(value) for value in column] for column in zip(*lines, strict=True))
        assert decibels[0] > first
        assert decibels[-1] < last
        assert 0 < etas[-1] < max(etas) / 10


@contextmanager
def demo_at_a_terminal(folder, *flags, **variables):
    """Gives the process and its terminal. The browser is a script that writes the address to `opened`."""
    browser = folder / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > {folder}/opening && mv {folder}/opening {folder}/opened\n')
    browser.chmod(0o700)
    (folder / "temporary").mkdir()
    variables = {
        "BROWSER": str(browser),
        "TMPDIR": str(folder / "temporary"),
        "WAYLAND_DISPLAY": "",
    } | variables
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "natgrad_cli", "demo", *flags]
    with (
        os.fdopen(ours, encoding="utf-8") as terminal,
        subprocess.Popen(command, stdin=theirs, stdout=theirs, env=os.environ | variables) as process,
    ):
        os.close(theirs)
        try:
            yield process, terminal
        finally:
            process.kill()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGHUP], ids=lambda ending: ending.name)
def test_with_a_screen_the_demo_opens_the_dashboard_and_streams_until_it_is_stopped(tmp_path, ending):
    with demo_at_a_terminal(tmp_path, DISPLAY=":0") as (process, terminal):
        url = next(found[0] for line in terminal if (found := re.search(r"http://[\d.:]+/", line)))
        wait_until((tmp_path / "opened").exists)
        assert (tmp_path / "opened").read_text().strip() == url
        with Client(url) as client:
            assert [learner.kind for learner in client.learners()] == list(DEMO_BOUNDS)
            wait_until(lambda: all(learner.streaming and learner.position for learner in client.learners()))
        process.send_signal(ending)
        assert process.wait(60) == 0
    assert not list((tmp_path / "temporary").iterdir())


@pytest.mark.parametrize(("flags", "display"), [(["--text"], ":0"), ([], "")])
def test_at_a_terminal_the_demo_is_text_when_asked_or_without_a_screen(tmp_path, flags, display):
    with demo_at_a_terminal(tmp_path, *flags, DISPLAY=display, SSH_CONNECTION="remote") as (_, terminal):
        assert "Serving at" in next(line for line in terminal if "http://" in line)
    assert not (tmp_path / "opened").exists()


def test_a_port_in_use_gets_one_clear_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = natgrad("serve", NATGRAD_PORT=str(port))
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert f"127.0.0.1 port {port}: the port is in use" in line


def test_flags_win_over_variables():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        variables = {"NATGRAD_PORT": str(taken.getsockname()[1]), "NATGRAD_HOST": "localhost"}
        with (
            launched("natgrad_cli", "serve", "--port", "0", **variables) as server,
            Client(server.url) as client,
        ):
            assert client.learners() == []
