"""Ctrl-C and SIGTERM ask for an orderly end, without cutting into a chunk."""

import logging
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("natgrad")

# An orderly end that gets no further for this long is given up: the server or the sink is gone.
_PATIENCE_SECONDS = 10


@contextmanager
def stop_on_signals(progress: Callable[[], int]) -> Iterator[threading.Event]:
    """The first signal sets the event. A second, or an end that is stuck, raises KeyboardInterrupt."""
    stop, done = threading.Event(), threading.Event()
    signalled = False

    def handle(*_: object) -> None:
        nonlocal signalled
        if signalled:
            raise KeyboardInterrupt
        signalled = True
        # On a thread, since the code that this handler interrupts may hold the event's lock.
        threading.Thread(target=see_it_through, daemon=True).start()

    def see_it_through() -> None:
        stop.set()
        log.info("Stopping; Ctrl-C again abandons what is left")
        seen = progress()
        while not done.wait(_PATIENCE_SECONDS):
            if seen == (seen := progress()):
                os.kill(os.getpid(), signal.SIGINT)
                return

    earlier = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        done.set()
        for number, handler in earlier.items():
            signal.signal(number, handler)
