"""The learners by id: all in the store, and those in use in memory too."""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from time import monotonic
from typing import Any
from weakref import WeakValueDictionary

import natgrad
from natgrad.registry import AnyLearner
from natgrad_service import metrics, reports
from natgrad_service.hosted import Hosted, House
from natgrad_service.journal import Journal
from natgrad_service.kernels import Kernels
from natgrad_service.memory import Memory
from natgrad_service.protocol.errors import Code, Refusal
from natgrad_service.protocol.limits import check_id
from natgrad_service.protocol.messages import Page
from natgrad_service.recovery import recover
from natgrad_service.run import Run
from natgrad_service.saver import first_write
from natgrad_service.scheduling import on_thread
from natgrad_service.storage.committer import Committer
from natgrad_service.storage.ownership import Lease, Ownership, moved
from natgrad_service.storage.store import Row, Store

log = logging.getLogger("natgrad")

_SWEEP_SECONDS = 1.0
# Learners that are being made or read at one time. Each needs a few times its size meanwhile.
_AT_ONCE = 4


class Directory:
    def __init__(self, store: Store, memory_limit: int, idle_seconds: float) -> None:
        self.kernels = Kernels()
        self.memory = Memory(memory_limit, self._evict_for)
        self._store = store
        self._idle_seconds = idle_seconds
        self._ownership = Ownership(store)
        self._house = House(Committer(store), self.memory, self._forget)
        self._hosted: dict[str, Hosted] = {}
        # Held while an id's learner is made, read, replaced or deleted.
        self._gates: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._building = asyncio.Semaphore(_AT_ONCE)

    async def keep(self) -> None:
        """The work that goes on until it is cancelled."""
        await asyncio.gather(self._ownership.keep(), self._sweep())

    async def close(self) -> bool:
        """Save everything, and say whether that worked."""
        return all(await asyncio.gather(*[hosted.retire() for hosted in self._hosted.values()]))

    def require_ready(self) -> None:
        self.kernels.require()
        problems = (hosted.storage_problem for hosted in self._hosted.values())
        if problem := self._ownership.problem or next(filter(None, problems), None):
            raise Refusal(Code.STORAGE_FAILED, problem)

    def measure(self) -> None:
        """Bring the gauges up to date."""
        now, all_hosted = monotonic(), self._hosted.values()
        metrics.learners.set(len(all_hosted))
        metrics.streams.set(sum(hosted.streaming for hosted in all_hosted))
        metrics.unsaved_seconds.set(now - min((h.unsaved_since or now for h in all_hosted), default=now))
        metrics.memory_bytes.set(self.memory.used)
        metrics.memory_limit_bytes.set(self.memory.limit)

    async def page(self, after: str, limit: int) -> Page:
        return await on_thread(self._page, after, limit)

    def _page(self, after: str, limit: int) -> Page:
        rows = self._store.page(after, limit + 1)
        here, summaries = self._store.database.server, []
        for row in rows[:limit]:
            hosted = self._hosted.get(row.id)
            if hosted and hosted.lease.epoch == row.epoch:
                summaries.append(hosted.summary())
            else:
                elsewhere = self._store.database.shared and row.owner not in (None, here)
                summaries.append(reports.stored_summary(row, elsewhere))
        return Page(learners=summaries, next=rows[limit - 1].id if len(rows) > limit else None)

    @asynccontextmanager
    async def using(self, learner_id: str) -> AsyncIterator[Hosted]:
        """The learner, which stays in memory meanwhile."""
        hosted = self._hosted.get(check_id(learner_id))
        if hosted is None or hosted.lease.over:
            async with self._gate(learner_id):
                hosted = await self._open(learner_id)
        if hosted is None:
            raise _not_found(learner_id)
        hosted.users += 1
        try:
            yield hosted
        finally:
            hosted.users -= 1
            hosted.last_used = monotonic()

    async def create(self, learner_id: str, settings: Mapping[str, Any]) -> bool:
        """Whether it is new."""
        async with self._gate(check_id(learner_id)):
            config = await on_thread(natgrad.parse_config, settings)
            while not (hosted := await self._open(learner_id)):
                async with self._building:
                    if await self._add(learner_id, await on_thread(natgrad.create, config)):
                        return True
            await hosted.require_config(config)
            return False

    async def restore(self, learner_id: str, snapshot: bytes, force: bool) -> bool:
        """Whether its id is new."""
        async with self._gate(check_id(learner_id)):
            async with self._building:
                learner = await on_thread(natgrad.restore, snapshot)
            is_new = True
            while True:
                try:
                    hosted = await self._open(learner_id)
                except Refusal as refusal:
                    if refusal.code != Code.DAMAGED:
                        raise
                    await self._remove_unread(learner_id)
                    hosted, is_new = None, False
                if hosted:
                    await hosted.replace(learner, force)
                    return False
                if await self._add(learner_id, learner):
                    return is_new

    async def delete(self, learner_id: str, force: bool) -> None:
        async with self._gate(check_id(learner_id)):
            hosted = self._hosted.get(learner_id)
            if hosted is None or hosted.lease.over:
                row = await on_thread(self._store.find, learner_id)
                if row is None:
                    raise _not_found(learner_id)
                # It is read only to find out whether a writer objects.
                try:
                    hosted = await self._open(learner_id) if hosted or row.streaming else None
                except Refusal as refusal:
                    if refusal.code not in (Code.DAMAGED, Code.SERVER_FULL):
                        raise
                    hosted = None
            if hosted:
                await hosted.delete(force, lambda: self._remove(learner_id, hosted.lease))
            else:
                await self._remove_unread(learner_id)
        await on_thread(self._store.database.erase_deleted)
        log.info("Deleted a learner", extra={"learner": learner_id})

    async def _evict_for(self, nbytes: int) -> None:
        """Evict idle learners, the least recently used first, until this much fits."""
        for hosted in sorted(self._hosted.values(), key=lambda hosted: hosted.last_used):
            await self._evict(hosted)
            if self.memory.fits(nbytes):
                return

    @asynccontextmanager
    async def _gate(self, learner_id: str) -> AsyncIterator[None]:
        await self.kernels.wait()
        async with self._gates.setdefault(learner_id, asyncio.Lock()):
            yield

    async def _open(self, learner_id: str) -> Hosted | None:
        if hosted := self._hosted.get(learner_id):
            if not hosted.lease.over:
                return hosted
            await asyncio.shield(hosted.retire())
        if not (claimed := await self._ownership.claim(learner_id)):
            return None
        row, lease = claimed
        try:
            async with self._building:
                run, journal = await on_thread(recover, self._store, row)
                await self.memory.make_room("the learner", run.nbytes)
        except BaseException:
            self._ownership.give_up(lease)
            raise
        return self._host(row, run, journal, lease)

    async def _add(self, learner_id: str, learner: AnyLearner) -> bool:
        run = Run(learner)
        await self.memory.make_room("the learner", run.nbytes)
        with self.memory.holding(run.nbytes):
            write = await on_thread(first_write, learner_id, self._store.database.server, run)
            began = monotonic()
            if not await on_thread(self._store.add, write):
                return False
        self._host(write.row, run, Journal(run.nbytes), self._ownership.lease(write.row.epoch, began))
        log.info("Created a learner", extra={"learner": learner_id, "kind": write.row.kind})
        return True

    def _host(self, row: Row, run: Run, journal: Journal, lease: Lease) -> Hosted:
        hosted = self._hosted[row.id] = Hosted(row, run, journal, lease, self._house)
        return hosted

    def _forget(self, hosted: Hosted) -> None:
        del self._hosted[hosted.id]
        self._ownership.give_up(hosted.lease)

    async def _remove(self, learner_id: str, lease: Lease) -> None:
        if not await on_thread(self._store.remove, learner_id, lease.epoch):
            raise moved()

    async def _remove_unread(self, learner_id: str) -> None:
        if claimed := await self._ownership.claim(learner_id):
            self._ownership.give_up(claimed[1])
            await self._remove(learner_id, claimed[1])

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            await self._evict_idle()

    async def _evict_idle(self) -> None:
        for hosted in list(self._hosted.values()):
            hosted.intake.recharge()
            if not hosted.users and monotonic() - hosted.last_used > self._idle_seconds:
                await self._evict(hosted)

    def _is_idle(self, hosted: Hosted) -> bool:
        return not hosted.users and hosted.id not in self._gates

    async def _evict(self, hosted: Hosted) -> None:
        """Only once it is saved, and only if nobody has come to use it meanwhile."""
        if self._is_idle(hosted) and not hosted.storage_problem:
            with suppress(Refusal):
                await hosted.sync()
                if self._is_idle(hosted) and hosted.unsaved_since is None:
                    await asyncio.shield(hosted.retire())


def _not_found(learner_id: str) -> Refusal:
    message = f"no learner {learner_id!r}; create it with PUT /v1/learners/{learner_id}"
    return Refusal(Code.NOT_FOUND, message)
