"""Keeps the store up to date with one learner."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from itertools import repeat
from time import monotonic
from typing import Any

from natgrad_service.journal import Journal
from natgrad_service.protocol.errors import Refusal
from natgrad_service.protocol.limits import MIB
from natgrad_service.run import Run
from natgrad_service.scheduling import in_background, run, to_its_end
from natgrad_service.seat import Seat
from natgrad_service.storage import records
from natgrad_service.storage.committer import Committer
from natgrad_service.storage.ownership import Lease, moved
from natgrad_service.storage.records import Entry, Tag
from natgrad_service.storage.store import Row, Write, new_number

# Input waits this long to be written. Sooner would be wasteful, since each transaction rewrites some pages.
SAVE_SECONDS = 3.0
# A trickle waits a little longer, to outweigh those pages.
_TRICKLE_BYTES, _TRICKLE_FACTOR = 2**16, 1.4
# A flood waits only until there is this much, since the client keeps it all meanwhile.
_SAVE_BYTES = 160 * MIB
_LARGE_STATE = MIB
_SNAPSHOT_BYTE = 1e-9  # seconds


@dataclass(slots=True)
class _Batch:
    row: Row
    nbytes: int
    checkpoint: Callable[[], list[Entry]] | None
    log: list[bytes]
    # A change of settings that takes effect only if the write succeeds.
    proposed: Sequence[Entry] = ()

    def prepare(self) -> Write:
        stored = self.checkpoint() if self.checkpoint else zip(repeat(Tag.CHUNK), self.log)
        entries = [*stored, *self.proposed]
        return Write(self.row, records.pack(entries) if entries else None)


def first_write(learner_id: str, owner: str, first: Run) -> Write:
    """A new learner's row and checkpoint. It blocks."""
    row = Row(learner_id, owner, new_number(), 0, 0, "", 0, 0, "", None, False, None)
    return _Batch(_described(row, first), first.nbytes, first.checkpoint(), []).prepare()


def _described(row: Row, current: Run, **columns: Any) -> Row:
    """A row, brought up to a run."""
    learner = current.learner
    return row._replace(
        kind=learner.config.kind,
        incarnation=current.incarnation,
        position=learner.position,
        status=learner.status,
        **columns,
    )


class Saver:
    """It shares the learner's lock. Whoever needs both takes `_writing` first."""

    def __init__(
        self, row: Row, current: Run, journal: Journal, seat: Seat, lease: Lease, committer: Committer
    ) -> None:
        self.lock = asyncio.Lock()
        self.run = current
        self.journal = journal
        # When the oldest change that is not durable was made.
        self.unsaved_since: float | None = None
        self.problem: str | None = None
        self._stored = row
        self._seat = seat
        self._lease = lease
        self._committer = committer
        self._writing = asyncio.Lock()
        self._timer: asyncio.TimerHandle | None = None
        self._changed_since: float | None = None
        self._overdue = False
        self._stopped = False

    def note(self, frame: bytes, seconds: float) -> None:
        """Input that has been learned."""
        self.journal.add(frame, seconds)
        if self._changed_since is None:
            self.save_soon()
        if self.journal.nbytes > _SAVE_BYTES and not self._overdue and not self.problem:
            self._overdue = True
            in_background(self._save_quietly())

    def save_soon(self) -> None:
        self._changed_since = self._changed_since or monotonic()
        self.unsaved_since = self.unsaved_since or self._changed_since
        if self._timer is None and not self._stopped:
            self._timer = asyncio.get_running_loop().call_later(SAVE_SECONDS, self._on_time)

    async def save(self) -> None:
        """Returns when all that has been learned so far is durable."""
        self._committer.hurry()
        await to_its_end(in_background(self._save(urgent=True)))

    @asynccontextmanager
    async def exclusively(self) -> AsyncIterator[None]:
        """With no chunk and no write under way. The methods below need it."""
        if self._writing.locked():
            self._committer.hurry()
        async with self._writing, self.lock:
            yield

    async def commit(self, *proposed: Entry, **columns: Any) -> None:
        """Store all that has been learned, then these. If that fails, they are as if never proposed."""
        batch = await self._cut(False, proposed, columns)
        await to_its_end(in_background(self._write(batch, urgent=True)))
        for entry in proposed:
            self.journal.count(len(entry[1]), 0.0)

    async def replace(self, successor: Run) -> None:
        earlier = self.run, self.journal
        self.run, self.journal = successor, Journal(successor.nbytes)
        self.journal.drop_log()
        try:
            await self.commit(writer=None, streaming=False, amended_at=None)
        except BaseException:
            self.run, self.journal = earlier
            self.journal.drop_log()  # The store may hold either run.
            raise

    async def release(self, trust_state: bool) -> None:
        """The last write, which leaves the learner free for any server."""
        self.stop()
        if trust_state or not self.journal.needs_checkpoint:
            await self.commit(owner=None)

    def stop(self) -> None:
        self._stopped = True
        self._cancel_timer()

    def _on_time(self) -> None:
        self._timer = None
        left = (self._changed_since or 0) + SAVE_SECONDS * _TRICKLE_FACTOR - monotonic()
        if self.journal.nbytes < _TRICKLE_BYTES and left > 0:
            self._timer = asyncio.get_running_loop().call_later(left, self._on_time)
        else:
            in_background(self._save_quietly())

    async def _save_quietly(self) -> None:
        with suppress(Refusal):  # It has been logged, and another try is due.
            await self._save(urgent=False)

    async def _save(self, urgent: bool) -> None:
        async with self._writing, AsyncExitStack() as stack:
            journal, slots = self.journal, self._committer.large_checkpoints
            compact = journal.wants_checkpoint and not urgent
            if self.run.nbytes > _LARGE_STATE:
                compact = compact and not slots.locked()
                if compact or journal.needs_checkpoint:
                    await stack.enter_async_context(slots)
            async with self.lock:
                if self._changed_since is None:
                    return
                if self._stopped:
                    raise moved()
                batch = await self._cut(compact, (), {})
            await self._write(batch, urgent)

    async def _cut(self, compact: bool, proposed: Sequence[Entry], columns: dict[str, Any]) -> _Batch:
        current, journal, seat, stored = self.run, self.journal, self._seat, self._stored
        checkpoint, nbytes = None, journal.nbytes
        if compact or journal.needs_checkpoint:
            checkpoint = await run(current.nbytes * _SNAPSHOT_BYTE, current.checkpoint)
            nbytes = current.nbytes
            journal.checkpoint_taken()
        log = journal.take_log()
        number = stored.last_record + bool(checkpoint or log or proposed)
        row = _described(
            stored,
            current,
            first_record=number if checkpoint else stored.first_record,
            last_record=number,
            writer=seat.name,
            streaming=seat.writer is not None or seat.is_ahead(current.learner.position),
            amended_at=seat.amended_at,
        )
        self._changed_since, self._overdue = None, False
        self._cancel_timer()
        return _Batch(row._replace(**columns), nbytes, checkpoint, log, proposed)

    async def _write(self, batch: _Batch, urgent: bool) -> None:
        """It must not be cancelled, so it runs in a task of its own."""
        try:
            if not await self._committer.write(batch.prepare, batch.nbytes, urgent):
                self._lease.end()
                raise moved()
        except Refusal as refusal:
            self.problem = refusal.message
            if batch.checkpoint:
                self.journal.drop_log()
            else:
                self.journal.put_back(batch.log)
            self.save_soon()
            raise
        self._stored, self.run.durable = batch.row, batch.row.position
        self.unsaved_since, self.problem = self._changed_since, None

    def _cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
