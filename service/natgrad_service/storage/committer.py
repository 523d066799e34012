"""Writes to the store off the event loop, many learners to a transaction."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from time import perf_counter

from natgrad_service import metrics
from natgrad_service.protocol.errors import Code, Refusal
from natgrad_service.protocol.limits import MIB
from natgrad_service.scheduling import in_background, on_thread
from natgrad_service.storage.store import Store, Write

log = logging.getLogger("natgrad")

# How long a write that nobody waits for gives others to join it.
_LINGER_SECONDS = 0.1
# What one transaction takes on, so that an urgent write is never far behind.
_GROUP_BYTES = 32 * MIB
_GROUP_WRITES = 500


@dataclass(slots=True)
class _Job:
    prepare: Callable[[], Write]
    nbytes: int
    written: "asyncio.Future[bool]"


class Committer:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._queue: deque[_Job] = deque()
        self._hurry = asyncio.Event()
        self._working = False
        self._nbytes = 0
        # Held from taking a large checkpoint until it is written, which bounds the copies in memory.
        self.large_checkpoints = asyncio.Semaphore(4)
        # Why the latest transaction failed, if it did.
        self._problem: str | None = None

    def hurry(self) -> None:
        self._hurry.set()

    async def write(self, prepare: Callable[[], Write], nbytes: int, urgent: bool) -> bool:
        """Returns once it is on disk, or False if its epoch is over. `prepare` runs on a thread."""
        job = _Job(prepare, nbytes, asyncio.get_running_loop().create_future())
        self._nbytes += nbytes
        if urgent:
            self._queue.appendleft(job)
            self.hurry()
        else:
            self._queue.append(job)
        if not self._working:
            self._working = True
            in_background(self._work())
        return await job.written

    async def _work(self) -> None:
        while self._queue:
            if self._nbytes < _GROUP_BYTES:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._hurry.wait(), _LINGER_SECONDS)
            group: list[_Job] = []
            nbytes = 0
            while self._queue and nbytes < _GROUP_BYTES and len(group) < _GROUP_WRITES:
                group.append(self._queue.popleft())
                nbytes += group[-1].nbytes
            if not self._queue:
                self._hurry.clear()
            await self._settle(group)
            self._nbytes -= nbytes
        self._working = False

    async def _settle(self, group: list[_Job]) -> None:
        try:
            outcomes = await on_thread(self._commit, group)
        except Exception as error:
            metrics.storage_failures.inc()
            if str(error) != self._problem:
                log.error("Nothing more is durable: %s", error, exc_info=not isinstance(error, Refusal))
            self._problem = str(error)
            for job in group:
                job.written.set_exception(Refusal(Code.STORAGE_FAILED, self._problem))
        else:
            if self._problem:
                log.info("The database takes writes again")
            self._problem = None
            for job, written in zip(group, outcomes, strict=True):
                job.written.set_result(written)

    def _commit(self, group: list[_Job]) -> list[bool]:
        began = perf_counter()
        writes = [job.prepare() for job in group]
        written = self._store.write(writes)
        metrics.commit_seconds.observe(perf_counter() - began)
        metrics.stored_bytes.inc(sum(len(write.body or b"") for write in writes))
        return [write.row.id in written for write in writes]
