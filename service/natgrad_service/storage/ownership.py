"""Which of the servers that share a database holds a learner.

A server that wants a learner files a request. The owner sees it at its next heartbeat, saves the learner
and lets go. An owner answers for a learner only within `LEASE_SECONDS` of a heartbeat that showed no
request, so when that long has passed it has stopped, whether it is dead, frozen or cut off, and the learner
can be taken. No two clocks are compared.
"""

import asyncio
import logging
import math
from collections.abc import Callable
from time import monotonic

from natgrad_service.protocol.errors import Code, Refusal
from natgrad_service.scheduling import on_thread
from natgrad_service.storage.store import Row, Store

log = logging.getLogger("natgrad")

HEARTBEAT_SECONDS = 0.3
LEASE_SECONDS = 1.5
# A new owner keeps a learner this long, so that two servers that both want it each get something done.
_LEAST_TENURE_SECONDS = 0.8
# How long a request waits for a lapsed lease to be renewed.
_PATIENCE_SECONDS = 3.0
_POLL_SECONDS = 0.05


class Interruption(Refusal):
    """No fault of the request. A stream that meets it is closed, for its client to connect again."""


def moved() -> Interruption:
    return Interruption(Code.MOVED, "this server has let go of the learner; connect or ask again")


class Lease:
    """This server's hold on one learner."""

    def __init__(self, epoch: int, until: float) -> None:
        self.epoch = epoch
        self.until = until
        self.over = False
        self.granted = monotonic()
        # Called at each heartbeat that finds the lease over, until it is given up.
        self.on_over: Callable[[], object] = lambda: None

    def end(self) -> None:
        self.over, self.until = True, -math.inf

    async def confirm(self) -> None:
        """Returns only while no other server can have the learner."""
        deadline = monotonic() + _PATIENCE_SECONDS
        while (now := monotonic()) > self.until:
            if self.over:
                raise moved()
            if now > deadline:
                message = "the database does not answer, so another server may have the learner by now"
                raise Interruption(Code.STORAGE_FAILED, message)
            await asyncio.sleep(_POLL_SECONDS)


class Ownership:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._shared = store.database.shared
        self._leases: set[Lease] = set()
        # Why the latest heartbeat failed, if it did.
        self.problem: str | None = None

    async def claim(self, learner_id: str) -> tuple[Row, Lease] | None:
        """None if there is no such learner."""
        store, asked, due = self._store, None, math.inf
        while row := await on_thread(store.find, learner_id):
            if not self._shared:  # Without a write, so that a learner can be read from a full disk.
                return row, self.lease(row.epoch, monotonic())
            if row.owner not in (None, store.database.server):
                if row.epoch != asked:
                    await on_thread(store.request, row)
                    asked, due = row.epoch, monotonic() + LEASE_SECONDS
                if (left := due - monotonic()) > 0:
                    await asyncio.sleep(min(left, 2 * _POLL_SECONDS))
                    continue
                log.warning("Taking a learner from a server that does not answer", extra={"learner": row.id})
            began = monotonic()
            if claimed := await on_thread(store.claim, row):
                return claimed, self.lease(claimed.epoch, began)
        return None

    def lease(self, epoch: int, began: float) -> Lease:
        """For an epoch that was stored after the time `began`."""
        lease = Lease(epoch, began + LEASE_SECONDS if self._shared else math.inf)
        self._leases.add(lease)
        return lease

    def give_up(self, lease: Lease) -> None:
        lease.end()
        lease.on_over = lambda: None  # Or the learner would stay in memory until a full collection.
        self._leases.discard(lease)

    async def keep(self) -> None:
        """The heartbeat. It runs until it is cancelled."""
        while self._shared:
            began, leases = monotonic(), list(self._leases)
            try:
                kept = await on_thread(self._store.unchallenged)
            except Refusal as refusal:
                if not self.problem:
                    log.error("No learner can be served: %s", refusal)
                self.problem = refusal.message
            else:
                self.problem = None
                for lease in leases:
                    if lease.epoch in kept and not lease.over:
                        lease.until = began + LEASE_SECONDS
                    elif lease in self._leases and began > lease.granted + _LEAST_TENURE_SECONDS:
                        lease.end()
                        lease.on_over()
            await asyncio.sleep(HEARTBEAT_SECONDS)
