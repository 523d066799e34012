"""The writer's end of a stream. Both clients run this code; only their links differ."""

from collections import deque
from collections.abc import AsyncGenerator, AsyncIterable, Generator, Iterable
from contextlib import aclosing
from types import TracebackType
from typing import Any, Self, TypeVar

from numpy.typing import ArrayLike

from natgrad_client.channel import Awaited, Channel
from natgrad_client.values import as_rows, join, settings_json
from natgrad_service.protocol import frames
from natgrad_service.protocol.chunks import Array, Chunk, Result
from natgrad_service.protocol.errors import Code, Refusal
from natgrad_service.protocol.limits import MIB
from natgrad_service.protocol.messages import Ready, SyncRequest, Updated

T = TypeVar("T")

# Chunks in flight: enough to hide the round trip of a local network.
WINDOW = 16
# Input is kept until it is durable. With this much, the stream waits for that.
KEPT_BYTES = 256 * MIB
# Empty chunks at the confirmed row are never confirmed: one for each dtype, with and without a gap.
_EMPTY_CHUNKS = 64
# These say that the learner has gone on without this stream, which leaves it nothing to save.
_SUPERSEDED = (Code.DISPLACED, Code.NOT_FOUND, Code.WRONG_INCARNATION)


class AsyncStream:
    """The one writer of a learner. It serves one task at a time, and reconnects by itself."""

    def __init__(self, channel: Channel, force: bool) -> None:
        self._channel = channel
        self._force = force
        self._unread: deque[Awaited] = deque()
        self._sent = 0

    @property
    def ready(self) -> Ready:
        """The server's greeting: the learner as it was when the stream opened."""
        return self._channel.ready

    @property
    def position(self) -> int:
        """The stream index that the next chunk will start at."""
        return self._sent if self._channel.unanswered else self._channel.answered

    @property
    def durable(self) -> int:
        """The rows that are known to survive a crash of the server."""
        return self._channel.durable

    async def open(self) -> Self:
        if not self._channel.is_open:
            await self._channel.open({"force": "true"} if self._force else {})
        return self

    async def process(self, chunk: ArrayLike, *, gap: bool = False, iq: bool = False) -> Result:
        """One round trip, with the result that the library would give.

        `gap` says that rows were lost before this chunk. With `iq`, it holds interleaved integer I/Q.
        """
        await self._begin()
        rows = as_rows(chunk, self.ready.columns, iq)
        result: Result = await self._collect(await self._submit(rows, gap, iq))
        return result

    async def map(
        self,
        chunks: Iterable[ArrayLike] | AsyncIterable[ArrayLike],
        *,
        window: int = WINDOW,
        iq: bool = False,
    ) -> AsyncGenerator[Result, None]:
        """The result of each chunk, in order, with up to `window` chunks in flight.

        If a chunk is refused, or `chunks` raises, the results before it come first and nothing after it is
        learned. If the loop is left early, the chunks in flight are still learned: see `drain`.
        """
        if window < 1:
            raise ValueError(f"window must be at least 1, got {window}")
        await self._begin()
        flight = self._unread = deque()
        failure = None
        async with aclosing(_each(chunks)) as source:
            while True:
                try:
                    rows = as_rows(await anext(source), self.ready.columns, iq)
                except StopAsyncIteration:
                    break
                except Exception as error:
                    failure = error
                    break
                flight.append(await self._submit(rows, False, iq))
                while flight and (len(flight) >= window or await self._has_arrived(flight[0])):
                    yield await self._take(flight)
        while flight:
            yield await self._take(flight)
        if failure:
            raise failure

    async def drain(self) -> list[Result]:
        """The results that the last `map` still had in flight when its loop was left."""
        return [await self._take(self._unread) for _ in range(len(self._unread))]

    async def update(self, /, **changes: Any) -> Updated:
        """Change live settings, exactly between the chunks sent so far and the next."""
        updated: Updated = await self._ask(settings_json({"type": "update", "settings": changes}).decode())
        return updated

    async def flush(self) -> Result:
        """The last `delay` rows, as if silence followed. The learner stays as it is."""
        result: Result = await self._ask(frames.FLUSH_FRAME)
        return result

    async def sync(self) -> int:
        """Wait until all rows sent so far are durable, and say how many that is."""
        await self._settle()
        await self._ask(SyncRequest(confirmed=self._channel.answered).model_dump_json())
        return self.durable

    async def close(self) -> None:
        """Wait until all that was sent is durable, then leave the learner free for another writer."""
        channel = self._channel
        try:
            if not channel.failure and (channel.unanswered or channel.kept_bytes):
                await self.sync()
        except Refusal as refusal:
            if refusal.code not in _SUPERSEDED:
                raise
        finally:
            await channel.close()

    def __await__(self) -> Generator[Any, None, Self]:
        return self.open().__await__()

    async def __aenter__(self) -> Self:
        return await self.open()

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        # An interrupt or a cancellation does not wait for results that nobody will read.
        await (self.close() if kind is None or issubclass(kind, Exception) else self._channel.close())

    async def _begin(self) -> None:
        channel = self._channel
        if channel.failure:
            raise channel.failure
        if channel.unanswered:
            await self._settle()
        self._sent = channel.answered

    async def _submit(self, rows: Array, gap: bool, iq: bool) -> Awaited:
        """Send rows, in as many frames as the server's limit calls for."""
        channel, ready, awaited = self._channel, self.ready, Awaited()
        if channel.kept_bytes > KEPT_BYTES:
            await self.sync()
        room = ready.max_message_bytes - frames.REQUEST_HEADER.size
        pieces = [rows]
        if rows.nbytes > room:
            step = max(1, room // rows[0].nbytes)
            pieces = [rows[first : first + step] for first in range(0, len(rows), step)]
        for piece in pieces:
            # The server keeps unconfirmed results for a resume, up to its limits.
            spare = ready.max_unconfirmed_bytes - frames.REQUEST_HEADER.size - piece.nbytes
            while channel.unanswered and (
                channel.unanswered_bytes > spare - _EMPTY_CHUNKS * frames.REQUEST_HEADER.size
                or len(channel.unanswered) >= ready.max_unconfirmed_chunks - _EMPTY_CHUNKS
            ):
                await channel.receive()
            start = self._sent
            self._sent += len(piece)
            frame = frames.encode_chunk(Chunk(piece, start, gap, channel.answered, ready.incarnation), iq)
            await channel.send(frame, awaited, start)
            gap = False
        return awaited

    async def _ask(self, message: bytes | str) -> Any:
        awaited = Awaited()
        await self._channel.send(message, awaited)
        return await self._collect(awaited)

    async def _take(self, flight: deque[Awaited]) -> Result:
        try:
            result: Result = await self._collect(flight[0])
        except Refusal:
            # The server refuses what followed too, since it now starts beyond the learner's position.
            flight.clear()
            await self._settle()
            raise
        flight.popleft()
        return result

    async def _collect(self, awaited: Awaited) -> Any:
        while awaited.missing:
            await self._channel.receive()
        replies = awaited.replies
        for reply in replies:
            if type(reply) is Refusal:
                raise reply
        return replies[0] if len(replies) == 1 else join(replies)

    async def _has_arrived(self, awaited: Awaited) -> bool:
        while awaited.missing and await self._channel.receive(wait=False):
            pass
        return not awaited.missing

    async def _settle(self) -> None:
        while self._channel.unanswered:
            await self._channel.receive()


async def _each(items: Iterable[T] | AsyncIterable[T]) -> AsyncGenerator[T, None]:
    if isinstance(items, AsyncIterable):
        async for item in items:
            yield item
    else:
        for item in items:
            yield item
