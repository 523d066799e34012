"""`natgrad serve`."""

import errno
import gc
import logging
import os
import signal
import ssl
import sys

from natgrad_service import logs
from natgrad_service.protocol.limits import MAX_CONNECTIONS
from natgrad_service.server import Server
from natgrad_service.settings import Settings

# How long a thread may keep the event loop waiting for the interpreter. Python's default is 5 ms.
_SWITCH_SECONDS = 5e-4
# The growth in objects that starts a collection, for Python's 700. Saves come and go by thousands of objects,
# and collecting for each would take a tenth of a busy server's time, with full ones that stall it for 0.2 s.
_COLLECTED_GROWTH = 10_000


def run(settings: Settings, log_json: bool | None) -> None:
    logs.set_up(not sys.stderr.isatty() if log_json is None else log_json)
    server = _open(settings)
    for name, given, used in [
        ("Token", settings.token, server.access.token),
        ("Viewer's token", settings.viewer_token, server.access.viewer_token),
    ]:
        if used and not given:
            print(f"{name}: {used}", flush=True)
    _tune_process()
    # uvicorn handles these while it runs, and raises them again when it has stopped.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: server.stop())
    saved = server.run()
    log = logging.getLogger("natgrad")
    if saved:
        log.info("Stopped, with all input durable")
    else:
        log.error("Stopped before all input was durable")
    logging.shutdown()
    os._exit(0 if saved else 1)  # An orderly exit is not safe while a kernel is still compiling.


def _open(settings: Settings) -> Server:
    try:
        return Server(settings, on_ready=_spare_the_collector)
    except ssl.SSLError as error:
        problem = f"cannot use the certificate and its key: {error}"
    except (OSError, UnicodeError) as error:
        in_use = isinstance(error, OSError) and error.errno == errno.EADDRINUSE
        cause = "the port is in use; choose another with --port or NATGRAD_PORT" if in_use else error
        problem = f"cannot listen on {settings.host} port {settings.port}: {cause}"
    except ValueError as error:
        problem = str(error)
    raise SystemExit(f"natgrad: {problem}")


def _spare_the_collector() -> None:
    """A full collection would otherwise walk every module and all of Numba, and stall streams for 0.2 s."""
    gc.freeze()


def _tune_process() -> None:
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.set_threshold(_COLLECTED_GROWTH)
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 2 * MAX_CONNECTIONS + 256
        if soft != resource.RLIM_INFINITY and soft < wanted:
            wanted = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
