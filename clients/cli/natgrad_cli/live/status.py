"""What the user is told while a stream runs. It all goes to stderr, since stdout may carry samples."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from natgrad_cli.terminal import printable
from natgrad_client import Client, ConnectionLost, Refusal

log = logging.getLogger("natgrad")

_ASK_SECONDS = 1


class _Line(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return f"{self.formatTime(record, '%H:%M:%S')} {printable(record.getMessage())}"


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Line())
    log.addHandler(handler)
    log.setLevel(logging.INFO)


@contextmanager
def following(server: str, token: str | None, learner_id: str) -> Iterator[None]:
    """Reports each change of the learner's status. Results do not carry it, so a thread asks."""
    done = threading.Event()

    def follow() -> None:
        status = problem = None
        with Client(server, token=token) as client:
            while not done.wait(_ASK_SECONDS):
                with suppress(ConnectionLost, Refusal):  # The stream itself reports these.
                    info = client.learner(learner_id).info()
                    if info.status != status:
                        log.info("Row %d, status: %s, eta %.2g", info.position, info.status, info.eta)
                    if info.storage_problem not in (None, problem):
                        log.warning("The server cannot store the learner: %s", info.storage_problem)
                    status, problem = info.status, info.storage_problem

    threading.Thread(target=follow, daemon=True).start()
    try:
        yield
    finally:
        done.set()
