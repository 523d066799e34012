"""The application on uvicorn, with a socket and a database of its own."""

import logging
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from ipaddress import ip_address
from typing import Any

import uvicorn

from natgrad_service import memory
from natgrad_service.app import create_app
from natgrad_service.directory import Directory
from natgrad_service.guard import Access
from natgrad_service.protocol.limits import MAX_CONNECTIONS, MAX_READ_BYTES, MIB, PING_SECONDS
from natgrad_service.protocol.tokens import check_token
from natgrad_service.settings import Settings
from natgrad_service.storage.database import open_database
from natgrad_service.storage.store import Store
from natgrad_service.wire import Wire

log = logging.getLogger("natgrad")

UVICORN_OPTIONS: dict[str, Any] = {
    # Samples hardly compress, and trying to takes many times longer than sending them.
    "ws_per_message_deflate": False,
    "ws_max_size": MAX_READ_BYTES,
    "ws_ping_interval": PING_SECONDS,
    # A client that is being held back, or is busy elsewhere, answers no ping and is healthy all the same.
    # Pings still go out, so TCP finds a peer that is gone.
    "ws_ping_timeout": None,
    # Longer than clients and proxies keep an idle connection, so that none sends into one that is closing.
    "timeout_keep_alive": 75,
    # A client that never reads cannot keep the server from stopping.
    "timeout_graceful_shutdown": 2,
    # The guard refuses with a reason well before this, which also counts connections that are idle.
    "limit_concurrency": 2 * MAX_CONNECTIONS,
    "log_config": None,
    "log_level": "warning",
    "access_log": False,
}


class Server:
    """It listens, and has its database open, from the moment it is made. Otherwise it raises."""

    def __init__(self, settings: Settings, on_ready: Callable[[], None] = lambda: None) -> None:
        def announce() -> None:
            on_ready()
            log.info("Ready at %s", self.url, extra={"database": database.name})

        with ExitStack() as resources:
            self._socket = resources.enter_context(_listen(settings.host, settings.port))
            host, port = self._socket.getsockname()[:2]
            database = resources.enter_context(
                closing(open_database(settings.data_dir, settings.database_url))
            )
            store = Store(database)
            self.access = access_for(settings, ip_address(host).is_loopback, store)
            limit = settings.memory_mb * MIB if settings.memory_mb else memory.default_limit()
            self.app = create_app(
                Directory(store, limit, settings.idle_seconds),
                self.access,
                announce,
            )
            config = uvicorn.Config(
                self.app,
                ws=Wire,
                ssl_certfile=settings.ssl_certfile,
                ssl_keyfile=settings.ssl_keyfile,
                **UVICORN_OPTIONS,
            )
            config.load()
            self._resources = resources.pop_all()
        scheme = "https" if config.is_ssl else "http"
        self.url: str = f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"
        self._uvicorn = uvicorn.Server(config)

    def run(self) -> bool:
        """Serve until SIGINT, SIGTERM or `stop`, and say whether all input was made durable."""
        with self._resources:
            self._uvicorn.run([self._socket])
        return bool(self.app.state.saved)

    def stop(self) -> None:
        self._uvicorn.should_exit = True

    @contextmanager
    def in_background(self) -> Iterator[str]:
        """Serve from a thread of this process for the length of a `with` block, which gets the URL."""
        thread = threading.Thread(target=self.run, name="natgrad-server")
        thread.start()
        try:
            yield self.url
        finally:
            self.stop()
            thread.join()


def _listen(host: str, port: int) -> socket.socket:
    family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    listener = socket.create_server(address, family=family)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Connections inherit it.
    return listener


def access_for(settings: Settings, loopback: bool, store: Store) -> Access:
    token, viewer_token = settings.token, settings.viewer_token
    if not token and (not loopback or settings.allow_host or viewer_token):
        token, viewer_token = store.token("writer"), viewer_token or store.token("viewer")
    if token and token == viewer_token:
        raise ValueError("the viewer's token must differ from the token")
    return Access(
        tuple(name.lower() for name in settings.allow_host) if loopback else None,
        tuple(origin.lower().rstrip("/") for origin in settings.allow_origin),
        check_token(token) if token else None,
        check_token(viewer_token) if viewer_token else None,
    )
