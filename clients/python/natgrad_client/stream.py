"""The writer's end of a stream. Both clients run this code; only their links differ."""

from collections import deque
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Generator, Iterable
from contextlib import aclosing, suppress
from types import TracebackType
from typing import Any, Self, TypeVar

from numpy.typing import ArrayLike

from natgrad_client.transport import ConnectionLost, Link
from natgrad_client.values import as_rows, join, settings_json
from natgrad_service.protocol import frames
from natgrad_service.protocol.chunks import Array, Chunk, Result
from natgrad_service.protocol.errors import Code, Refusal
from natgrad_service.protocol.messages import Error, Ready, Updated
from natgrad_service.protocol.text import decode_object

T = TypeVar("T")

# Chunks in flight: enough to hide the round trip of a local network.
WINDOW = 16
# After these the server closes the socket.
_FATAL = (Code.DISPLACED, Code.INTERNAL)


class _Awaited:
    """The replies to one call. A chunk that was sent in pieces has several."""

    __slots__ = ("missing", "replies")

    def __init__(self) -> None:
        self.missing = 0
        self.replies: list[Any] = []


class AsyncStream:
    """The one writer of a learner. It serves one task at a time."""

    ready: Ready
    """The server's greeting: the learner as it was when the stream opened."""

    def __init__(self, connect: Callable[[], Awaitable[Link]]) -> None:
        self._connect = connect
        self._link: Link | None = None
        self._failure: Exception | None = None
        # The server answers in order, so each reply belongs to the oldest entry.
        self._awaited: deque[_Awaited] = deque()
        self._unread: deque[_Awaited] = deque()
        self._sent = self._answered = 0

    @property
    def position(self) -> int:
        """The stream index that the next chunk will start at."""
        return self._sent if self._awaited else self._answered

    async def open(self) -> Self:
        if self._link is None:
            link = await self._connect()
            try:
                self.ready = Ready.model_validate_json(await link.receive())
            except BaseException:
                await link.close()
                raise
            self._link, self._failure = link, None
            self._sent = self._answered = self.ready.position
        return self

    async def process(self, chunk: ArrayLike, *, gap: bool = False, iq: bool = False) -> Result:
        """One round trip, with the result that the library would give.

        `gap` says that rows were lost before this chunk. With `iq`, it holds interleaved integer I/Q.
        """
        link = self._open_link()
        rows = as_rows(chunk, self.ready.columns, iq)
        if self._awaited:
            await self._settle()
        self._sent = self._answered
        result: Result = await self._collect(await self._submit(link, rows, gap, iq))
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
        link = self._open_link()
        await self._settle()
        self._sent = self._answered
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
                flight.append(await self._submit(link, rows, False, iq))
                while flight and (len(flight) >= window or await self._has_arrived(link, flight[0])):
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

    async def close(self) -> None:
        """Wait for the chunks in flight, then leave the learner free for another writer."""
        try:
            with suppress(ConnectionLost, Refusal):
                await self._settle()
        finally:
            await self._hang_up()

    def __await__(self) -> Generator[Any, None, Self]:
        return self.open().__await__()

    async def __aenter__(self) -> Self:
        return await self.open()

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        # An interrupt or a cancellation does not wait for results that nobody will read.
        await (self.close() if kind is None or issubclass(kind, Exception) else self._hang_up())

    async def _submit(self, link: Link, rows: Array, gap: bool, iq: bool) -> _Awaited:
        """Send rows, in as many frames as the server's limit calls for."""
        awaited = _Awaited()
        room = self.ready.max_message_bytes - frames.REQUEST_HEADER.size
        pieces = [rows]
        if rows.nbytes > room:
            step = max(1, room // rows[0].nbytes)
            pieces = [rows[first : first + step] for first in range(0, len(rows), step)]
        for piece in pieces:
            frame = frames.encode_chunk(
                Chunk(piece, self._sent, gap, self._answered, self.ready.incarnation), iq
            )
            self._sent += len(piece)
            self._expect(awaited)
            await link.send(frame)
            gap = False
        return awaited

    async def _ask(self, message: bytes | str) -> Any:
        link, awaited = self._open_link(), _Awaited()
        self._expect(awaited)
        await link.send(message)
        return await self._collect(awaited)

    def _expect(self, awaited: _Awaited) -> None:
        awaited.missing += 1
        self._awaited.append(awaited)

    async def _take(self, flight: deque[_Awaited]) -> Result:
        try:
            result: Result = await self._collect(flight[0])
        except Refusal:
            # The server refuses what followed too, since it now starts beyond the learner's position.
            flight.clear()
            await self._settle()
            raise
        flight.popleft()
        return result

    async def _collect(self, awaited: _Awaited) -> Any:
        while awaited.missing:
            self._deliver(await self._open_link().receive())
        replies = awaited.replies
        for reply in replies:
            if type(reply) is Refusal:
                raise reply
        return replies[0] if len(replies) == 1 else join(replies)

    async def _has_arrived(self, link: Link, awaited: _Awaited) -> bool:
        while awaited.missing and (message := await link.poll()) is not None:
            self._deliver(message)
        return not awaited.missing

    async def _settle(self) -> None:
        while self._awaited:
            self._deliver(await self._open_link().receive())

    def _deliver(self, message: bytearray | str) -> None:
        reply: Result | Updated | Refusal
        if not isinstance(message, str):
            reply = frames.decode_result(message)
            self._answered = reply.position
        elif (document := decode_object(message)).get("type") == "updated":
            reply = Updated.model_validate(document)
        else:
            reply = Error.model_validate(document).refusal()
            if reply.code in _FATAL:
                self._failure = reply
                raise reply
        awaited = self._awaited.popleft()
        awaited.replies.append(reply)
        awaited.missing -= 1

    def _open_link(self) -> Link:
        if self._failure:
            raise self._failure
        if self._link is None:
            raise ConnectionLost("the stream is not open")
        return self._link

    async def _hang_up(self) -> None:
        link, self._link = self._link, None
        self._awaited.clear()
        if link:
            await link.close()


async def _each(items: Iterable[T] | AsyncIterable[T]) -> AsyncGenerator[T, None]:
    if isinstance(items, AsyncIterable):
        async for item in items:
            yield item
    else:
        for item in items:
            yield item
