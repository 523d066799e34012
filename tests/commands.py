"""The `natgrad` command as a running process, with its output collected as it comes."""

import os
import subprocess
import sys
import threading
from contextlib import suppress

from tests.toys import wait_until


class Command:
    def __init__(self, arguments, stdout=subprocess.PIPE, cwd=None, **variables):
        self.process = subprocess.Popen(
            [sys.executable, "-m", "natgrad_cli", *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=stdout,
            stderr=subprocess.PIPE,
            cwd=cwd,
            env=os.environ | variables,
            bufsize=0,
        )
        self.out, self._err = bytearray(), bytearray()
        pipes = [(self.process.stdout, self.out), (self.process.stderr, self._err)]
        self._readers = [threading.Thread(target=_collect, args=pair) for pair in pipes if pair[0]]
        for reader in self._readers:
            reader.start()

    @property
    def err(self):
        return self._err.decode(errors="replace")

    def send(self, data):
        data = memoryview(bytes(data))
        while data:
            data = data[self.process.stdin.write(data) :]

    def until(self, condition):
        wait_until(lambda: condition() or not self._readers[-1].is_alive())
        assert condition(), self.err

    def says(self, text):
        self.until(lambda: text in self.err)

    def finish(self, data=b"", signal=None, status=0):
        """Ends its input after `data`, or sends it a signal, and checks how it exits."""
        if signal:
            self.process.send_signal(signal)
        else:
            with suppress(BrokenPipeError):
                self.send(data)
            self.process.stdin.close()
        self.process.wait(60)
        self.close()
        assert self.process.returncode == status, self.err
        assert "Traceback" not in self.err
        return self

    def close(self):
        self.process.kill()
        self.process.wait()
        self.process.stdin.close()
        for reader in self._readers:
            reader.join()


def _collect(pipe, into):
    with pipe:
        while data := pipe.read(2**16):
            into += data
