"""How long the command, the client and the server take to start."""

import subprocess
import sys
from tempfile import TemporaryDirectory
from time import perf_counter

from benchmarks.launch import SERVE, launched
from benchmarks.report import table, wall_seconds

NAMES = {
    "python": "Python alone",
    "help": "`natgrad --help`",
    "import": "`import natgrad_client`",
    "warm": "`natgrad serve`, kernels cached",
    "cold": "`natgrad serve`, kernels to compile",
}
_REPEATS = 5


def python(*arguments):
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def run(_seed, _seconds):
    times = {
        "python": wall_seconds(python, "-c", "", repeats=_REPEATS),
        "help": wall_seconds(python, "-m", "natgrad_cli", "--help", repeats=_REPEATS),
        "import": wall_seconds(python, "-c", "import natgrad_client", repeats=_REPEATS),
    }
    with TemporaryDirectory() as cache:
        began = perf_counter()
        with launched(*SERVE, NUMBA_CACHE_DIR=cache) as server:
            times["cold"] = perf_counter() - began
            progress = server.log.read_text().partition("Ready at")[0].count("kernels")
            times["warm"] = wall_seconds(server.restart, repeats=_REPEATS)
    table("Start", ["What", "Seconds"], ((name, f"{times[key]:.2f}") for key, name in NAMES.items()))
    return {"start": times | {"progress": progress}}
