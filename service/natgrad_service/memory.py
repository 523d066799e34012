"""The limit on what learners and their buffers may take."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from natgrad_service.protocol.errors import Code, Refusal
from natgrad_service.protocol.limits import MIB

# A container's limit, under cgroups 2 and 1.
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def default_limit() -> int:
    """Half of what there is. The rest is for the interpreter, messages in transit and copies being saved."""
    limits = [path.read_text().strip() for path in map(Path, _CGROUP_LIMITS) if path.is_file()]
    return min([psutil.virtual_memory().total, *(int(limit) for limit in limits if limit.isdigit())]) // 2


class Memory:
    def __init__(self, limit: int, evict: Callable[[int], Awaitable[None]]) -> None:
        """`evict` frees memory until that many bytes fit, if it can."""
        self.limit = limit
        self.used = 0
        self._evict = evict

    def fits(self, nbytes: int) -> bool:
        return self.used + nbytes <= self.limit

    @contextmanager
    def holding(self, nbytes: int) -> Iterator[None]:
        self.used += nbytes
        try:
            yield
        finally:
            self.used -= nbytes

    async def make_room(self, what: str, nbytes: int) -> None:
        if not self.fits(nbytes) and nbytes <= self.limit:
            await self._evict(nbytes)
        self.require(what, nbytes)

    def require(self, what: str, nbytes: int) -> None:
        if not self.fits(nbytes):
            raise Refusal(
                Code.SERVER_FULL,
                f"{what} needs {nbytes / MIB:,.1f} MiB, and {self.used / MIB:,.1f} of the server's "
                f"{self.limit / MIB:,.0f} MiB are in use; close some streams, or raise --memory-mb",
            )
