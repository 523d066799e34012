"""One learner as the service holds it: in order, under one writer, and never on two threads at once."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any, TypeVar

import natgrad
from natgrad.registry import AnyLearner
from natgrad_service import reports
from natgrad_service.audience import Viewer
from natgrad_service.intake import Following, Intake, Reply
from natgrad_service.journal import Journal
from natgrad_service.memory import Memory
from natgrad_service.protocol.chunks import Array, Chunk, Outputs, Result
from natgrad_service.protocol.errors import Code, Refusal
from natgrad_service.protocol.messages import Info, Summary, Synced, Trace, Updated
from natgrad_service.run import Run
from natgrad_service.saver import Saver
from natgrad_service.scheduling import in_background, on_thread
from natgrad_service.seat import Claim, Seat, Writer
from natgrad_service.storage.committer import Committer
from natgrad_service.storage.ownership import Lease, moved
from natgrad_service.storage.store import Row

log = logging.getLogger("natgrad")

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class House:
    """What the learners of a server share."""

    committer: Committer
    memory: Memory
    # Called once a learner has left memory.
    forget: Callable[["Hosted"], None]


class Hosted:
    def __init__(self, row: Row, run: Run, journal: Journal, lease: Lease, house: House) -> None:
        self.id = row.id
        self.lease = lease
        self.viewers: set[Viewer] = set()
        # Requests and sockets that are using it, and when the last one ended.
        self.users = 0
        self.last_used = monotonic()
        # Set from the moment that it begins to leave memory. True if all of it was saved.
        self.leaving: asyncio.Task[bool] | None = None
        self._house = house
        self._seat = Seat(row)
        self._saver = Saver(row, run, journal, self._seat, lease, house.committer)
        self._gone: Refusal | None = None
        self.intake = Intake(self._saver, lease, house.memory, self.viewers, lambda: self.retire(False))
        lease.on_over = self.retire

    @property
    def _run(self) -> Run:
        return self.intake.run

    @property
    def position(self) -> int:
        return self._run.learner.position

    @property
    def is_complex(self) -> bool:
        return self._run.learner.layout.is_complex

    @property
    def streaming(self) -> bool:
        return self._seat.writer is not None

    @property
    def unsaved_since(self) -> float | None:
        return self._saver.unsaved_since

    @property
    def storage_problem(self) -> str | None:
        return self._saver.problem

    def summary(self) -> Summary:
        """Does not wait for a chunk in progress."""
        return reports.summary(self.id, self._run, self.streaming)

    async def require_config(self, config: natgrad.Config) -> None:
        await self._between_chunks(lambda: reports.require_config(self.id, self._run, config))

    async def info(self) -> Info:
        return await self._between_chunks(self._info)

    async def trace(self) -> Trace:
        return await self._between_chunks(lambda: self._run.history.trace())

    async def snapshot(self) -> bytes:
        return await self._between_chunks(lambda: self._run.learner.snapshot())

    async def weights(self) -> tuple[dict[str, int], dict[str, Array]]:
        """Where the learner stands, and its arrays there."""
        return await self._between_chunks(
            lambda: (
                {"position": self.position, "incarnation": self._run.incarnation},
                self._run.learner.learned(),
            )
        )

    async def flush(self, writer: Writer) -> Result:
        return await self._between_chunks(lambda: self._run.answer(self._run.learner.flush()), writer)

    async def write(self, writer: Writer, chunk: Chunk, reply: Reply, following: Following | None) -> None:
        """A chunk from the attached stream, and perhaps those that follow it."""
        async with self._saver.lock:
            await self._require_held()
            self._seat.require(writer)
            await self.intake.take(chunk, reply, following)

    def write_at_once(self, writer: Writer, chunk: Chunk, reply: Reply) -> bool:
        """False, with nothing done, if it would have to wait for anything."""
        if self._saver.lock.locked() or monotonic() > self.lease.until:
            return False
        self._seat.require(writer)
        return self.intake.take_at_once(chunk, reply)

    async def process(self, chunk: Chunk, outputs: Outputs, force: bool, sync: bool) -> Result:
        """A chunk from outside any stream."""
        results: list[Result] = []
        if not force:
            await self._seat.await_return()
        async with self._saver.lock:
            await self._require_held()
            self._seat.require_free(force)
            reports.require_outputs(self._run, outputs)
            await self.intake.take(chunk, results.append)
            self._seat.take(None, Claim(), _ended("a chunk was forced in over HTTP"))
        result = results[0].only(outputs)
        return replace(result, durable=(await self.sync()).durable) if sync else result

    async def sync(self, confirmed: int | None = None) -> Synced:
        """Returns when all that has been processed is durable."""
        async with self._saver.lock:
            await self._require_held()
            run = self._run
            if confirmed is not None:
                run.confirm(confirmed)
        await self._saver.save()
        self.intake.recharge()
        return Synced(position=run.learner.position, durable=run.durable)

    async def update(self, changes: Mapping[str, Any], writer: Writer | None = None) -> Updated:
        """Anyone may change settings, but a stream only while it is the writer."""
        if writer is None:
            await self._seat.await_writer(lambda: self.position)
        async with self._exclusively():
            if writer is not None:
                self._seat.require(writer)
            entry = await on_thread(self._run.update_entry, changes)
            amended_at = self._seat.amendment(self.position)
            # Stored first: no result may be given under settings that a crash would undo.
            await self._saver.commit(entry, amended_at=amended_at)
            self._seat.amended_at = amended_at
            return await on_thread(reports.update, self._run, changes)

    async def attach(self, writer: Writer, claim: Claim, outputs: Outputs) -> Info:
        seat = self._seat
        if not claim.force and claim.confirmed is None:
            await seat.await_return()
        async with self._exclusively():
            if claim.incarnation not in (None, self._run.incarnation):
                raise self._run.wrong_incarnation(claim.incarnation)
            returning = claim.name is not None and claim.name == seat.name
            if claim.confirmed is None:
                seat.require_free(claim.force or returning)
                reports.require_outputs(self._run, outputs)
            else:
                seat.require_resumable(claim, claim.confirmed)
            await self._saver.commit(writer=claim.name, streaming=True, amended_at=None)
            info = await on_thread(self._info)
            seat.take(writer, claim, moved() if returning else _ended("another stream took over"))
        return info.model_copy(update={"streaming": True})

    def detach(self, writer: Writer) -> None:
        # A writer that is sent away by a handover keeps its seat, so that the next owner waits for it.
        if self._seat.writer is writer and not self.lease.over:
            self._seat.leave()
            self._saver.save_soon()

    async def reset(self, force: bool) -> None:
        async with self._seize(force, "the learner was reset"):
            learner = await on_thread(natgrad.create, self._run.learner.config)
            await self._saver.replace(Run(learner, self._run.first_config))
            self.intake.begin()

    async def replace(self, learner: AnyLearner, force: bool) -> None:
        async with self._seize(force, "a snapshot was imported"):
            self._house.memory.require("the learner", learner.nbytes - self._run.nbytes)
            await self._saver.replace(Run(learner))
            self.intake.begin()

    async def delete(self, force: bool, remove: Callable[[], Awaitable[None]]) -> None:
        async with self._seize(force, "the learner was deleted"):
            await remove()
            self._leave(Refusal(Code.NOT_FOUND, f"learner {self.id!r} has been deleted"))

    def retire(self, trust_state: bool = True) -> "asyncio.Task[bool]":
        """Save it, let go of it and drop it from memory. It answers nothing from now on."""
        if self.leaving is None:
            self.lease.end()
            self.leaving = in_background(self._retire(trust_state))
        return self.leaving

    async def _retire(self, trust_state: bool) -> bool:
        async with self._saver.exclusively():
            if self._gone:
                return True
            try:
                await self._saver.release(trust_state)
            except Refusal as refusal:
                lost = self.position - self._run.durable
                log.warning("Let go with %d rows not durable: %s", lost, refusal, extra={"learner": self.id})
            finally:
                if trust_state:
                    self._seat.dismiss(moved())
                self._leave(moved())
        return self._run.durable == self.position

    def _leave(self, reason: Refusal) -> None:
        self._gone = reason
        self._saver.stop()
        for viewer in self.viewers:
            viewer.ending = reason
        self.intake.close()
        self._house.forget(self)

    async def _require_held(self) -> None:
        if self._gone:
            raise type(self._gone)(self._gone.code, self._gone.message)
        await self.lease.confirm()

    async def _between_chunks(self, work: Callable[[], T], writer: Writer | None = None) -> T:
        async with self._saver.lock:
            await self._require_held()
            if writer is not None:
                self._seat.require(writer)
            return await on_thread(work)

    @asynccontextmanager
    async def _exclusively(self) -> AsyncIterator[None]:
        async with self._saver.exclusively():
            await self._require_held()
            yield

    @asynccontextmanager
    async def _seize(self, force: bool, reason: str) -> AsyncIterator[None]:
        """A turn for work that a stream could not carry on after. If the work fails, the stream stays."""
        if not force:
            await self._seat.await_return()
        async with self._exclusively():
            self._seat.require_free(force)
            yield
            self._seat.take(None, Claim(), _ended(reason))

    def _info(self) -> Info:
        return reports.info(self.summary(), self._run, self.storage_problem)


def _ended(reason: str) -> Refusal:
    return Refusal(Code.DISPLACED, f"this stream was ended because {reason}")
