"""A TCP relay on loopback whose connections can be cut, or left to hang."""

import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit


class Cable:
    def __init__(self, url):
        self._target = (urlsplit(url).hostname, urlsplit(url).port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self._ends, self._muted = set(), set()
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        """Both sides find their connection closed."""
        for end in list(self._ends):
            _shut(end)

    def mute(self):
        """Present connections carry nothing more, and neither side is told."""
        self._muted |= self._ends

    def close(self):
        _shut(self._listener)
        self._listener.close()
        self.cut()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                threading.Thread(target=self._relay, args=(near,), daemon=True).start()

    def _relay(self, near):
        with near, suppress(OSError), socket.create_connection(self._target) as far:
            for end in (near, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._ends |= {near, far}
            back = threading.Thread(target=self._copy, args=(far, near), daemon=True)
            back.start()
            self._copy(near, far)
            back.join()
            self._ends -= {near, far}

    def _copy(self, source, sink):
        with suppress(OSError):
            while data := source.recv(2**16):
                if source not in self._muted:
                    sink.sendall(data)
        if source not in self._muted:
            _shut(sink)


def _shut(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
