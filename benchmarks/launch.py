"""A server in a process of its own, for benchmarks and tests."""

import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parent.parent
SERVE = ("natgrad_cli", "serve", "--host", "127.0.0.1")
# Node 20 has its WebSocket behind this flag, which later ones still take.
NODE = ("node", "--experimental-websocket")
_START_SECONDS = 300


class Launched:
    """It keeps its port and its data folder from one start to the next."""

    def __init__(self, arguments, variables, folder):
        self.data = folder / "data"
        self.log = folder / "log"
        self.process = None
        self._command = [sys.executable, "-m", *arguments]
        self._variables = {"NATGRAD_DATA_DIR": str(self.data), "NATGRAD_PORT": str(free_port())} | variables

    def start(self):
        with self.log.open("ab") as sink:
            earlier = sink.tell()
            self.process = subprocess.Popen(
                self._command, cwd=ROOT, env=os.environ | self._variables, stdout=sink, stderr=sink
            )
        deadline = time.monotonic() + _START_SECONDS
        while not (ready := re.search(rb'Ready at ([^\s"]+)[\s"]', self.log.read_bytes()[earlier:])):
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{self._command} did not start:\n{self.log.read_text()}")
            time.sleep(0.02)
        self.url = ready[1].decode()

    def stop(self, number=signal.SIGKILL):
        """Its exit status."""
        self.process.send_signal(number)
        return self.process.wait(_START_SECONDS)

    def restart(self, number=signal.SIGKILL):
        self.stop(number)
        self.start()


@contextmanager
def launched(*module_and_arguments, **variables):
    """Run `python -m …` until the block ends. It must log "Ready at <url>"."""
    with tempfile.TemporaryDirectory() as folder:
        server = Launched(module_and_arguments, variables, Path(folder))
        try:
            server.start()
            yield server
        finally:
            server.stop()


def free_port():
    """On Linux `bind` picks odd ports and `connect` even ones, so no client takes it meanwhile."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
