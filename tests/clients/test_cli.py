import os
import re
import socket
import subprocess
import sys

import pytest

from benchmarks.launch import launched
from natgrad_client import Client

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
    done = natgrad("demo", PYTHONIOENCODING=encoding)
    assert (done.returncode, done.stderr) == (0, "")
    scenes = done.stdout.split("Sent over a WebSocket")[1:]
    for scene, (first, last) in zip(scenes, DEMO_BOUNDS.values(), strict=True):
        lines = re.findall(r"^ *[\d,]+ +\w+ +(\S+) +(\S+) dB", scene, re.MULTILINE)
        etas, decibels = ([float(value) for value in column] for column in zip(*lines, strict=True))
        assert decibels[0] > first
        assert decibels[-1] < last
        assert 0 < etas[-1] < max(etas) / 10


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
