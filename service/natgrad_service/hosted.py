"""One learner as the service holds it: in order, under one writer, and never on two threads at once."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any, TypeVar

import natgrad
from natgrad.registry import AnyLearner
from natgrad_service import metrics, reports
from natgrad_service.audience import Viewer
from natgrad_service.journal import Journal
from natgrad_service.memory import Memory
from natgrad_service.protocol.chunks import Array, Chunk, Result
from natgrad_service.protocol.errors import Code, Refusal
from natgrad_service.protocol.messages import Info, Summary, Synced, Trace, Updated
from natgrad_service.run import Run
from natgrad_service.saver import Saver
from natgrad_service.scheduling import TIME_SLICE, in_background, on_thread
from natgrad_service.seat import Claim, Seat, Writer
from natgrad_service.storage.committer import Committer
from natgrad_service.storage.ownership import Lease, moved
from natgrad_service.storage.records import Tag
from natgrad_service.storage.store import Row

log = logging.getLogger("natgrad")

T = TypeVar("T")
# The names of the arrays that a caller wants. None is all of them.
Outputs = Sequence[str] | None

# A chunk that is kept for a resend takes about this many times its size, with its result.
_KEPT_FACTOR = 3
# The chunks of a live stream are taken even when memory is short.
_SMALL_CHUNK = 2**16


@dataclass(frozen=True, slots=True)
class House:
    """What the learners of a server share."""

    committer: Committer
    memory: Memory
    # Evicts idle learners until this many bytes fit, if it can.
    make_room: Callable[[int], Awaitable[None]]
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
        self._charged = 0
        self._begin()
        lease.on_over = self.retire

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

    async def flush(self, writer: Writer, outputs: Outputs) -> Result:
        run = self._run
        return _select(await self._between_chunks(lambda: run.answer(run.learner.flush()), writer), outputs)

    async def write(self, writer: Writer, chunk: Chunk, outputs: Outputs) -> Result:
        """A chunk from the attached stream."""
        async with self._saver.lock:
            if monotonic() > self.lease.until:
                await self._require_held()
            self._seat.require(writer)
            result = await self._advance(chunk)
        return _select(result, outputs)

    async def process(self, chunk: Chunk, outputs: Outputs, force: bool, sync: bool) -> Result:
        """A chunk from outside any stream."""
        if not force:
            await self._seat.await_return()
        async with self._saver.lock:
            await self._require_held()
            self._seat.require_free(force)
            reports.require_outputs(self._run, outputs)
            result = await self._advance(chunk)
            self._seat.take(None, Claim(), _ended("a chunk was forced in over HTTP"))
        if sync:
            result = replace(result, durable=(await self.sync()).durable)
        return _select(result, outputs)

    async def sync(self, confirmed: int | None = None) -> Synced:
        """Returns when all that has been processed is durable."""
        async with self._saver.lock:
            await self._require_held()
            run = self._run
            if confirmed is not None:
                run.replay.confirm(min(confirmed, self.position))
        await self._saver.save()
        self.recharge()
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
            self._begin()

    async def replace(self, learner: AnyLearner, force: bool) -> None:
        async with self._seize(force, "a snapshot was imported"):
            self._house.memory.require("the learner", learner.nbytes - self._run.nbytes)
            await self._saver.replace(Run(learner))
            self._begin()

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

    def recharge(self) -> None:
        """Bring its share of the memory limit up to date."""
        run, held = self._run, self._saver.journal.held_bytes
        charge = 0 if self._gone else run.nbytes + held + _KEPT_FACTOR * run.replay.input_bytes
        self._house.memory.used += charge - self._charged
        self._charged = charge

    def _begin(self) -> None:
        self._run = self._saver.run
        kind = self._run.learner.config.kind
        self._rows, self._seconds = metrics.rows.labels(kind), metrics.chunk_seconds.labels(kind)
        self.recharge()

    async def _advance(self, chunk: Chunk) -> Result:
        run = self._run
        if (result := run.earlier_answer(chunk)) is not None:
            return result
        if chunk.samples.nbytes > _SMALL_CHUNK:
            await self._require_room(_KEPT_FACTOR * chunk.samples.nbytes)
        began, position = monotonic(), run.learner.position
        try:
            cheap = run.learner.cost(len(chunk.samples)) <= TIME_SLICE
            result = run.learn(chunk) if cheap else await on_thread(run.learn, chunk)
        except natgrad.NatgradError:
            raise
        except asyncio.CancelledError:  # It may have been learned all the same.
            self._saver.journal.drop_log()
            self._saver.save_soon()
            raise
        except Exception:  # A bug, which may have left the state half changed. The log is still good.
            if run.learner.position != position:
                self._saver.journal.drop_log()
            self._saver.stop()
            self.retire(trust_state=False)
            raise
        seconds = monotonic() - began
        self._saver.note((Tag.CHUNK, run.frame(chunk)), seconds)
        self._rows.inc(result.position - result.start)
        self._seconds.observe(seconds)
        for viewer in self.viewers:
            viewer.show(chunk.samples, result)
        self.recharge()
        return result

    async def _require_room(self, nbytes: int) -> None:
        self.recharge()
        if not self._house.memory.fits(nbytes):
            await self._house.make_room(nbytes)
            self._house.memory.require("the chunk", nbytes)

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
        self.recharge()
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


def _select(result: Result, outputs: Outputs) -> Result:
    if outputs is None:
        return result
    return replace(result, arrays={name: array for name, array in result.arrays.items() if name in outputs})
