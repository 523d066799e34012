"""The JavaScript client, in Node, against real servers."""

import os
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import natgrad
from benchmarks.cable import Cable
from benchmarks.launch import NODE, ROOT
from natgrad_client import Client
from tests.conftest import launched_with_toys
from tests.test_docs import examples

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
HERE = Path(__file__).parent


def node(*arguments, **variables):
    done = subprocess.run(
        [*NODE, *arguments], env=os.environ | variables, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_client():
    tokens = {"NATGRAD_TOKEN": "a+b/c=", "NATGRAD_VIEWER_TOKEN": "viewer"}
    with launched_with_toys(**tokens) as server:
        assert "pass 8" in node(HERE / "client.test.mjs", NATGRAD_URL=server.url, **tokens)


def test_a_stream_gives_the_librarys_bits_through_a_kill_a_cut_and_a_dead_line(mortal, tmp_path):
    rows = np.random.default_rng(0).laplace(size=(13_000, 4)).astype(np.float32)
    rows.tofile(tmp_path / "in")
    with closing(Cable(mortal.url)) as cable:
        command = [*NODE, HERE / "resume.mjs", cable.url, tmp_path / "in", tmp_path / "out"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as script:
            for fault in (mortal.restart, cable.cut, cable.mute):
                assert script.stdout.readline() == b"now\n"
                fault()
                script.stdin.write(b"done\n")
            assert script.wait(120) == 0
    local = natgrad.ICA(channels=4)
    expected = local.process(rows[:7000]).signals.tobytes()
    local.update(frozen=True)
    assert (tmp_path / "out").read_bytes() == expected + local.process(rows[7000:]).signals.tobytes()
    with Client(mortal.url) as client:
        assert client.learner("js-resume").snapshot() == local.snapshot()


def test_the_example_in_the_docs_runs(server, client):
    (example,) = examples(ROOT / "docs/javascript.md", "js")
    example = example.replace("http://127.0.0.1:8000", server.url)
    node(
        "--input-type=module",
        "-e",
        example.replace('"natgrad"', f'"{(ROOT / "clients/web/natgrad.js").as_uri()}"'),
    )
    assert client.learner("from-js").info().durable == 3232
