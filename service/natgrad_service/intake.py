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
from natgrad_service.storage.records import Tag

# Called on the learner's thread with a result. It may take that off its hands, and give the next chunk.
Relay = Callable[[Result], Chunk | None]

# A chunk that is kept for a resend takes about this many times its size, with its result.
_KEPT_FACTOR = 3
# The chunks of a live stream are taken even when memory is short.
_SMALL_CHUNK = 2**16
# How long a thread goes from chunk to chunk before saves and requests get their turn.
_RELAY_SECONDS = 0.05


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
        """With the saver's present run."""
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

    def take_at_once(self, chunk: Chunk) -> Result | None:
        """None if the chunk is large or costly."""
        return (
            self._step(chunk, call)
            if chunk.samples.nbytes <= _SMALL_CHUNK and self._is_cheap(chunk)
            else None
        )

    async def take(self, chunk: Chunk, relay: Relay | None = None) -> Result:
        """The result of the chunk, or of the last one that `relay` gave."""
        if chunk.samples.nbytes > _SMALL_CHUNK and not self.run.is_repeat(chunk):
            await self._memory.make_room("the chunk", _KEPT_FACTOR * chunk.samples.nbytes)
        if self._is_cheap(chunk):
            return self._step(chunk, call)
        return await on_thread(self._steps, chunk, relay, asyncio.get_running_loop().call_soon_threadsafe)

    def _is_cheap(self, chunk: Chunk) -> bool:
        return self.run.learner.cost(len(chunk.samples)) <= TIME_SLICE

    def _steps(self, chunk: Chunk, relay: Relay | None, on_loop: Callable[..., object]) -> Result:
        """Without waiting for the loop in between, so that the kernel and the socket work at once."""
        deadline = monotonic() + _RELAY_SECONDS
        result = self._step(chunk, on_loop)
        while (
            relay
            and monotonic() < min(deadline, self._lease.until)
            and self._memory.fits(_KEPT_FACTOR * MAX_MESSAGE_BYTES)
            and (following := relay(result))
        ):
            result = self._step(following, on_loop)
        return result

    def _step(self, chunk: Chunk, on_loop: Callable[..., object]) -> Result:
        run = self.run
        if (result := run.earlier_answer(chunk)) is not None:
            return result
        began, position = monotonic(), run.learner.position
        try:
            result = run.learn(chunk)
        except natgrad.NatgradError:
            raise
        except Exception:
            on_loop(self._abandon, run.learner.position != position)
            raise
        on_loop(self._note, chunk, result, monotonic() - began)
        return result

    def _note(self, chunk: Chunk, result: Result, seconds: float) -> None:
        self._saver.note((Tag.CHUNK, self.run.frame(chunk)), seconds)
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
