"""Keeps NumPy's linear algebra on the calling thread.

On a busy machine, BLAS threads that wait for a core turn a 1 ms eigendecomposition into 100 ms. One
thread also makes the bits independent of how many cores there are.
"""

import threading
from contextlib import ContextDecorator, ExitStack

import numpy  # noqa: F401  The controller finds only libraries that are loaded.
from threadpoolctl import ThreadpoolController


class _OneThread(ContextDecorator):
    """The limit is the whole process's, so the first caller in sets it and the last one out lifts it."""

    def __init__(self) -> None:
        self._controller = ThreadpoolController().select(user_api="blas")
        self._lock = threading.Lock()
        self._inside = 0
        self._limit = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._limit.enter_context(self._controller.limit(limits=1))
            self._inside += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._limit.close()


one_thread = _OneThread()
