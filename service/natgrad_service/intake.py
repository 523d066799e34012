"""Chunks into a learner, and on to the log, the metrics and its viewers. The caller has the lock."""

import asyncio
from collections.abc import Callable
from operator import call
from time import monotonic

import natgrad
from natgrad_service import metrics
from natgrad_service.audience import Viewer
from natgrad_service.memory import Memory
from natgrad_service.protocol.chunks import Chunk, Result
from natgrad_service.protocol.limits import MAX_MESSAGE_BYTES
from natgrad_service.saver import Saver
from natgrad_service.scheduling import TIME_SLICE, on_thread
from natgrad_service.storage.ownership import Lease

# Sends a result. It is called on the loop, as soon as there is one.
Reply = Callable[[Result], None]
# Gives the next chunk, if that has come. It is called on the learner's thread.
Following = Callable[[], Chunk | None]

# A chunk that is kept for a resend takes about this many times its size, with its result.
_KEPT_FACTOR = 3
# The chunks of a live stream, which may be answered at once, and are taken even when memory is short.
SMALL_CHUNK = 2**16
# How long a thread goes from chunk to chunk before saves and requests get their turn.
_TURN_SECONDS = 0.05


class Intake:
    def __init__(
        self,
        saver: Saver,
        lease: Lease,
        memory: Memory,
        viewers: set[Viewer],
        on_bug: Callable[[], object],
    ) -> None:
        self._saver = saver
        self._lease = lease
        self._memory = memory
        self._viewers = viewers
        self._on_bug = on_bug
        self._charged = 0
        self._closed = False
        self.begin()

    def begin(self) -> None:
        """With the saver's present run. The saver takes a successor before it is stored, and may go back."""
        self.run = self._saver.run
        kind = self.run.learner.config.kind
        self._rows, self._seconds = metrics.rows.labels(kind), metrics.chunk_seconds.labels(kind)
        self.recharge()

    def close(self) -> None:
        self._closed = True
        self._on_bug = lambda: None  # Or the learner would stay in memory until a full collection.
        self.recharge()

    def recharge(self) -> None:
        """Bring the learner's share of the memory limit up to date."""
        run, held = self.run, self._saver.journal.held_bytes
        charge = 0 if self._closed else run.nbytes + held + _KEPT_FACTOR * run.replay.input_bytes
        self._memory.used += charge - self._charged
        self._charged = charge

    def take_at_once(self, chunk: Chunk, reply: Reply) -> bool:
        """False, with nothing done, if the chunk is large or costly."""
        if at_once := chunk.samples.nbytes <= SMALL_CHUNK and self._is_cheap(chunk):
            self._step(chunk, reply, call)
        return at_once

    async def take(self, chunk: Chunk, reply: Reply, following: Following | None = None) -> None:
        if chunk.samples.nbytes > SMALL_CHUNK and self.run.earlier_answer(chunk) is None:
            self.recharge()  # The chunk may have confirmed results, which frees their room.
            await self._memory.make_room("the chunk", _KEPT_FACTOR * chunk.samples.nbytes)
        if self._is_cheap(chunk):
            self._step(chunk, reply, call)
        else:
            await on_thread(self._steps, chunk, reply, following, asyncio.get_running_loop())

    def _is_cheap(self, chunk: Chunk) -> bool:
        return self.run.learner.cost(len(chunk.samples)) <= TIME_SLICE

    def _steps(
        self, chunk: Chunk | None, reply: Reply, following: Following | None, loop: asyncio.AbstractEventLoop
    ) -> None:
        """Without waiting for the loop in between, so that the kernel and the socket work at once."""
        deadline = monotonic() + _TURN_SECONDS
        while chunk:
            self._step(chunk, reply, loop.call_soon_threadsafe)
            in_time = monotonic() < min(deadline, self._lease.until)
            has_room = self._memory.fits(_KEPT_FACTOR * MAX_MESSAGE_BYTES)
            chunk = following() if following and in_time and has_room else None

    def _step(self, chunk: Chunk, reply: Reply, on_loop: Callable[..., object]) -> None:
        run = self.run
        if (result := run.earlier_answer(chunk)) is not None:
            on_loop(reply, result)
            return
        began, position = monotonic(), run.learner.position
        try:
            result = run.learn(chunk)
            seconds = monotonic() - began
            on_loop(reply, result)  # First, since someone is waiting for it.
            run.file(chunk, result)
        except natgrad.NatgradError:
            raise
        except Exception:
            on_loop(self._abandon, run.learner.position != position)
            raise
        on_loop(self._note, chunk, result, seconds)

    def _note(self, chunk: Chunk, result: Result, seconds: float) -> None:
        self._saver.note(self.run.frame(chunk), seconds)
        self._rows.inc(result.position - result.start)
        self._seconds.observe(seconds)
        for viewer in self._viewers:
            viewer.show(chunk.samples, result)
        self.recharge()

    def _abandon(self, moved_on: bool) -> None:
        """After a bug, which may have left the state half changed. The log is good up to that chunk."""
        if moved_on:
            self._saver.journal.drop_log()
        self._saver.stop()
        self._on_bug()
