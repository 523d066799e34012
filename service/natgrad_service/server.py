"""The application on uvicorn, on a socket of its own."""

import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import ip_address
from typing import Any

import uvicorn

from natgrad_service.app import create_app
from natgrad_service.protocol.limits import MAX_READ_BYTES

log = logging.getLogger("natgrad")

UVICORN_OPTIONS: dict[str, Any] = {
    # Samples hardly compress, and trying to takes many times longer than sending them.
    "ws_per_message_deflate": False,
    "ws_max_size": MAX_READ_BYTES,
    # A client that is being held back, or is busy elsewhere, answers no ping and is healthy all the same.
    # Pings still go out, so TCP finds a peer that is gone.
    "ws_ping_timeout": None,
    # Longer than clients and proxies keep an idle connection, so that none sends into one that is closing.
    "timeout_keep_alive": 75,
    # A client that never reads cannot keep the server from stopping.
    "timeout_graceful_shutdown": 3,
    "log_level": "warning",
    "access_log": False,
}


class Server:
    """Listens from the moment it is made, so it raises `OSError` if it cannot. Port 0 takes a free one."""

    def __init__(self, host: str = "127.0.0.1", port: int = 0, **uvicorn_options: Any) -> None:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        self._socket = socket.create_server(address, family=family)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Connections inherit it.
        host, port = self._socket.getsockname()[:2]
        self.loopback = ip_address(host).is_loopback
        app = create_app(loopback=self.loopback, on_ready=lambda: log.info("Ready at %s", self.url))
        config = uvicorn.Config(app, **UVICORN_OPTIONS | uvicorn_options)
        scheme = "https" if config.is_ssl else "http"
        self.url: str = f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"
        self._uvicorn = uvicorn.Server(config)

    def run(self) -> None:
        """Serve until SIGINT or SIGTERM."""
        if not self.loopback:
            log.warning("There is no authentication: whoever can reach %s controls every learner", self.url)
        with self._socket:
            self._uvicorn.run([self._socket])

    @contextmanager
    def in_background(self) -> Iterator[str]:
        """Serve from a thread of this process for the length of a `with` block, which gets the URL."""
        thread = threading.Thread(target=self.run, name="natgrad-server")
        thread.start()
        try:
            yield self.url
        finally:
            self._uvicorn.should_exit = True
            thread.join()
