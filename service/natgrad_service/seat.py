"""Who may write to a learner, also across a crash.

After a crash the learner is back at its durable row, while its writer may hold results from beyond. A change
of settings at that row would make those results untrue, so others wait for the writer to come back and send
its rows again. If it does not come soon they go ahead, and the writer is told so when it does.
"""

import asyncio
import math
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic
from typing import Protocol

from natgrad_service.protocol.errors import Code, Refusal
from natgrad_service.storage.store import Row

# How long another writer waits for the absent one. It must be answered before a proxy gives up.
_RETURN_SECONDS = 2.0
# How long a change of settings waits for it to return, and then to catch up.
_ABSENT_SECONDS, _CATCH_UP_SECONDS = 5.0, 20.0
_POLL_SECONDS = 0.02


class Writer(Protocol):
    def displace(self, reason: Refusal) -> None:
        """Told that it is the writer no longer."""


@dataclass(frozen=True, slots=True)
class Claim:
    """What a stream says of itself when it connects."""

    force: bool = False
    # Chosen by the client, and the same on each of its connections.
    name: str | None = None
    # With these it resumes: it has the results of this incarnation up to this row.
    incarnation: int | None = None
    confirmed: int | None = None


class Seat:
    def __init__(self, row: Row) -> None:
        self._id = row.id
        self.writer: Writer | None = None
        # The latest writer, attached or not.
        self.name = row.writer
        # The first row at which settings changed while that writer was ahead.
        self.amended_at = row.amended_at
        # The row up to which that writer may hold results.
        self._reached = math.inf if row.streaming and row.writer else 0
        # When the writer last came or went.
        self._since = monotonic()

    def is_ahead(self, position: int) -> bool:
        return self._reached > position

    async def await_writer(self, position: Callable[[], int]) -> None:
        """Give a writer that is ahead the time to catch up."""
        await self._wait(
            lambda: (
                self.is_ahead(position())
                and self._within(_CATCH_UP_SECONDS if self.writer else _ABSENT_SECONDS)
            )
        )

    async def await_return(self) -> None:
        """Give an absent writer the time to take its seat again."""
        await self._wait(lambda: self._reached == math.inf and self._within(_RETURN_SECONDS))

    def require(self, writer: Writer) -> None:
        if self.writer is not writer:
            raise Refusal(Code.DISPLACED, "this stream is no longer the learner's writer")

    def require_free(self, force: bool) -> None:
        if self.writer is not None and not force:
            message = f"a stream is writing to learner {self._id!r}; close it, or pass force=true to end it"
            raise Refusal(Code.WRITER_ATTACHED, message)

    def require_resumable(self, claim: Claim, confirmed: int) -> None:
        if claim.name != self.name:
            raise Refusal(
                Code.DISPLACED, "this stream cannot resume: another writer has had the learner since"
            )
        if self.amended_at is not None and confirmed > self.amended_at:
            raise Refusal(
                Code.DISPLACED,
                f"this stream cannot resume: while it was away, settings were changed at row "
                f"{self.amended_at}, and it already holds results up to row {confirmed}",
            )

    def amendment(self, position: int) -> int | None:
        """What `amended_at` becomes if someone else changes settings now."""
        if not self.is_ahead(position) or self.amended_at is not None:
            return self.amended_at
        if self.writer is not None:
            raise Refusal(
                Code.NOT_READY, "the writer is sending rows again after a restart; ask again shortly"
            )
        return position

    def take(self, writer: Writer | None, claim: Claim, reason: Refusal) -> None:
        self.dismiss(reason)
        self.writer, self.name, self.amended_at = writer, claim.name, None
        self._reached, self._since = claim.confirmed or 0, monotonic()

    def leave(self) -> None:
        self.writer, self._since = None, monotonic()

    def dismiss(self, reason: Refusal) -> None:
        if self.writer is not None:
            self.writer.displace(reason)
            self.leave()

    def _within(self, seconds: float) -> bool:
        return monotonic() < self._since + seconds

    async def _wait(self, must_wait: Callable[[], bool]) -> None:
        # This is rare, and polling spares every chunk from signalling.
        while must_wait():  # noqa: ASYNC110
            await asyncio.sleep(_POLL_SECONDS)
