"""liblsl multicasts on every interface, so its tests run in a network namespace that has only loopback."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.launch import ROOT

LOOPBACK_ALONE = "import socket; assert [name for _, name in socket.if_nameindex()] == ['lo']"


def isolation():
    for command in (["unshare", "--net"], ["unshare", "--net", "--map-root-user"]):
        probe = [*command, sys.executable, "-c", LOOPBACK_ALONE]
        if shutil.which("unshare") and subprocess.run(probe, capture_output=True).returncode == 0:
            return command
    return pytest.skip("needs a network namespace with nothing but loopback, from `unshare --net`")


def test_lsl_in_and_out():
    command = [
        *isolation(),
        sys.executable,
        "-m",
        "pytest",
        "-q",
        str(Path(__file__).with_name("lsl_checks.py")),
    ]
    outside = {"NATGRAD_OUTER_NETWORK": str(Path("/proc/self/ns/net").readlink())}
    done = subprocess.run(command, cwd=ROOT, env=os.environ | outside, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
