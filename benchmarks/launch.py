"""A server in a process of its own, for benchmarks and tests."""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
SERVE = ("natgrad_cli", "serve", "--host", "127.0.0.1", "--port", "0")
_START_SECONDS = 300


class Launched(NamedTuple):
    url: str
    process: subprocess.Popen
    log: Path


@contextmanager
def launched(*module_and_arguments, **variables):
    """Run `python -m …` until the block ends. It must log "Ready at <url>"."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        command = [sys.executable, "-m", *module_and_arguments]
        with log.open("w") as sink:
            process = subprocess.Popen(
                command, cwd=ROOT, env=os.environ | variables, stdout=sink, stderr=sink
            )
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not (ready := re.search(r"Ready at (\S+)\n", log.read_text())):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{command} did not start:\n{log.read_text()}")
                time.sleep(0.02)
            yield Launched(ready[1], process, log)
        finally:
            process.kill()
            process.wait()
