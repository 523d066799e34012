"""Whether the kernels are compiled yet."""

import asyncio
import logging
import threading
from concurrent.futures import Future

import natgrad
from natgrad_service.protocol.errors import Code, Refusal

log = logging.getLogger("natgrad")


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
        self._problem = await asyncio.wrap_future(outcome)
        self._done.set()
        return self._problem is None

    def require(self) -> None:
        if self._problem:
            raise Refusal(Code.NOT_READY, self._problem)

    async def wait(self) -> None:
        await self._done.wait()
        self.require()


def _compile() -> str | None:
    try:
        for kind in natgrad.kinds:
            log.info("Preparing the %s kernels (compiled on the first start, cached after it)", kind)
            natgrad.compile_kernels(kind)
    except Exception:
        log.exception("The kernels failed to compile")
        return "the kernels failed to compile; see the server's log"
    return None
