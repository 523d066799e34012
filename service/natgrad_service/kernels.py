"""Whether the kernels are compiled yet."""

import asyncio
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext

import natgrad
from natgrad_service.protocol.errors import Code, Refusal

log = logging.getLogger("natgrad")

# Loading from the cache never takes this long, so the kernels are being compiled.
_COLD_SECONDS = 3.0
_FROM_THE_END = "import natgrad; [*map(natgrad.compile_kernels, reversed(natgrad.kinds))]"


class Kernels:
    def __init__(self) -> None:
        self._done = asyncio.Event()
        self._problem: str | None = "the kernels are being compiled"

    async def compile(self) -> bool:
        """Compile every kind, and say whether that worked."""
        outcome: Future[str | None] = Future()
        outcome.set_running_or_notify_cancel()
        # A daemon, so that stopping the server does not wait for the compiler.
        threading.Thread(target=lambda: outcome.set_result(_compile()), daemon=True).start()
        compiled = asyncio.wrap_future(outcome)
        done, _ = await asyncio.wait([compiled], timeout=_COLD_SECONDS)
        with _second_compiler() if not done and (os.cpu_count() or 1) > 1 else nullcontext():
            self._problem = await compiled
        self._done.set()
        return self._problem is None

    def require(self) -> None:
        if self._problem:
            raise Refusal(Code.NOT_READY, self._problem)

    async def wait(self) -> None:
        await self._done.wait()
        self.require()


@contextmanager
def _second_compiler() -> Iterator[None]:
    """Numba compiles on one core. Another process fills the cache, starting from the last kind."""
    quiet = subprocess.DEVNULL  # Whatever fails there will fail here too, and be reported.
    with subprocess.Popen([sys.executable, "-P", "-c", _FROM_THE_END], stdout=quiet, stderr=quiet) as process:
        try:
            yield
        finally:
            process.kill()


def _compile() -> str | None:
    try:
        for kind in natgrad.kinds:
            log.info("Preparing the %s kernels (compiled on the first start, cached after it)", kind)
            natgrad.compile_kernels(kind)
    except Exception:
        log.exception("The kernels failed to compile")
        return "the kernels failed to compile; see the server's log"
    return None
