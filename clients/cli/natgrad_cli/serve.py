"""`natgrad serve`."""

import errno
import logging
import signal

from natgrad_service.server import Server


def run(host: str, port: int) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("natgrad").setLevel(logging.INFO)
    try:
        server = Server(host, port)
    except (OSError, UnicodeError) as error:
        in_use = isinstance(error, OSError) and error.errno == errno.EADDRINUSE
        cause = "the port is in use; choose another with --port or NATGRAD_PORT" if in_use else error
        raise SystemExit(f"natgrad: cannot listen on {host} port {port}: {cause}") from None
    # uvicorn shuts down in order on Ctrl-C, then raises the signal again. Python's own handler would
    # then wait for a kernel that is still compiling.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    server.run()
