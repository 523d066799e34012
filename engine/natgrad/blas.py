"""Keeps NumPy's linear algebra on the calling thread.

On a busy machine, BLAS threads that wait for a core turn a 1 ms eigendecomposition into 100 ms. One
thread also makes the bits independent of how many cores there are.
"""

import threading
from contextlib import ContextDecorator

import numpy  # noqa: F401  The controller finds only libraries that are loaded.
from threadpoolctl import ThreadpoolController


class _OneThread(ContextDecorator):
    """The limit is the whole process's, so the first caller in sets it and the last one out lifts it."""

    def __init__(self) -> None:
        # Their own two calls take a tenth of the time of `limit`, which would show in every frame of IVA.
        self._libraries = ThreadpoolController().select(user_api="blas").lib_controllers
        self._lock = threading.Lock()
        self._inside = 0
        self._usual: list[int] = []

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._usual = [library.num_threads for library in self._libraries]
                for library in self._libraries:
                    library.set_num_threads(1)
            self._inside += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                for library, threads in zip(self._libraries, self._usual, strict=True):
                    library.set_num_threads(threads)


one_thread = _OneThread()
