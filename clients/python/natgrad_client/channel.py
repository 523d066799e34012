"""Messages to a learner and their replies, each once and in order, over as many connections as it takes."""

import logging
import math
import secrets
from collections import deque
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import Any

from natgrad_client.transport import ConnectionLost, Link
from natgrad_service.protocol import frames
from natgrad_service.protocol.chunks import Result
from natgrad_service.protocol.errors import PASSING, Code, Refusal
from natgrad_service.protocol.messages import Error, Ready, Synced, Updated
from natgrad_service.protocol.text import decode_object

log = logging.getLogger("natgrad")

# After these the server closes the socket.
_FATAL = (Code.DISPLACED, Code.INTERNAL)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 0.3
# What Python spends on keeping a message, beside its bytes.
_KEEPING_BYTES = 200


class Awaited:
    """The replies to one call. A chunk that was sent in pieces has several."""

    __slots__ = ("missing", "replies")

    def __init__(self) -> None:
        self.missing = 0
        self.replies: list[Any] = []


class _Sent:
    __slots__ = ("awaited", "message", "start")

    def __init__(self, message: bytes | str, start: int | None, awaited: Awaited | None) -> None:
        self.message = message
        # The first row, if it is a chunk.
        self.start = start
        # None once its reply has been handed over.
        self.awaited = awaited


class Channel:
    ready: Ready

    def __init__(
        self,
        connect: Callable[[dict[str, Any]], Awaitable[Link]],
        pause: Callable[[float], Awaitable[None]],
        timeout: float | None,
    ) -> None:
        self._connect = connect
        self._pause = pause
        self._timeout = math.inf if timeout is None else timeout
        self._name = secrets.token_hex(12)
        self._link: Link | None = None
        # Whether the link has been sent all that is unanswered.
        self._in_step = False
        self.failure: Exception | None = ConnectionLost("the stream is not open")
        # The server answers in order, so each reply belongs to the oldest of these.
        self.unanswered: deque[_Sent] = deque()
        self.unanswered_bytes = 0
        # Chunks that are answered but not durable.
        self._kept: deque[_Sent] = deque()
        self.kept_bytes = 0
        # The rows whose results are here, and the rows that would survive a crash.
        self.answered = self.durable = 0

    @property
    def is_open(self) -> bool:
        return self._link is not None

    async def open(self, query: dict[str, Any]) -> None:
        self.ready = await self._dial(query)
        self.answered, self.durable = self.ready.position, self.ready.durable
        self.failure, self._in_step = None, True

    async def send(self, message: bytes | str, awaited: Awaited, start: int | None = None) -> None:
        if self.failure:
            raise self.failure
        awaited.missing += 1
        self.unanswered.append(_Sent(message, start, awaited))
        self.unanswered_bytes += len(message)
        try:
            if self._in_step and self._link:
                await self._link.send(message)
        except ConnectionLost:  # Receiving will reconnect, and send it again.
            self._in_step = False

    async def receive(self, wait: bool = True) -> bool:
        """Hand over the next reply, and say whether there was one."""
        deadline, pause = monotonic() + self._timeout, 0.0
        while not self.failure:
            try:
                link = self._link if self._in_step and self._link else await self._resume()
                if (message := await (link.receive() if wait else link.poll())) is not None:
                    self._deliver(message)
                return message is not None
            except (ConnectionLost, Refusal) as error:
                self._in_step = False
                if isinstance(error, Refusal) and error.code not in PASSING:
                    self.failure = error
                elif monotonic() >= deadline:
                    self.failure = ConnectionLost(f"{error} (rows before {self.durable} are durable)")
                else:
                    log.log(logging.DEBUG if pause else logging.WARNING, "Reconnecting: %s", error)
                    await self._pause(pause)
                    pause = min(_LONGEST_PAUSE, 2 * pause or _FIRST_PAUSE)
        raise self.failure

    async def close(self) -> None:
        link, self._link = self._link, None
        self.failure = ConnectionLost("the stream is not open")
        self.unanswered.clear()
        self.unanswered_bytes = 0
        self._forget(math.inf)
        if link and self._in_step:
            await link.close()
        elif link:
            link.abort()

    async def _dial(self, query: dict[str, Any]) -> Ready:
        link = await self._connect({"writer": self._name, **query})
        try:
            ready = Ready.model_validate_json(await link.receive())
        except BaseException:
            link.abort()
            raise
        self._link = link
        return ready

    async def _resume(self) -> Link:
        """Connect again, and send whatever the server lacks or has not answered."""
        if self._link:
            self._link.abort()
        ready = await self._dial({"incarnation": self.ready.incarnation, "confirmed": self.answered})
        if ready.position < self.durable:
            message = (
                f"the server is back at row {ready.position}, though it had called {self.durable} durable"
            )
            raise Refusal(Code.HOLE, f"{message}; was its database restored from a backup?", ready.position)
        kept, unanswered = self._kept, self.unanswered
        while unanswered and unanswered[0].awaited is None:
            self._keep(self._next())
        while kept and (kept[-1].start or 0) >= ready.position:
            unanswered.appendleft(kept.pop())
            self.unanswered_bytes += len(unanswered[0].message)
            self.kept_bytes -= len(unanswered[0].message) + _KEEPING_BYTES
        self._forget(ready.durable)
        assert self._link
        for sent in list(unanswered):
            await self._link.send(sent.message)
        self._in_step = True
        return self._link

    def _deliver(self, message: bytearray | str) -> None:
        reply = _decode(message) if isinstance(message, str) else frames.decode_result(message)
        if type(reply) is Refusal and (reply.code in _FATAL or self.unanswered[0].awaited is None):
            raise reply
        sent = self._next()
        if sent.awaited:
            sent.awaited.replies.append(reply)
            sent.awaited.missing -= 1
            sent.awaited = None
        if type(reply) is Result:
            if sent.start is not None:
                self._keep(sent)
                self.answered = max(self.answered, reply.position)
            if reply.durable > self.durable:
                self._forget(reply.durable)
        elif type(reply) is not Refusal:  # The others are answered only once all before them is durable.
            self._forget(math.inf)

    def _next(self) -> _Sent:
        sent = self.unanswered.popleft()
        self.unanswered_bytes -= len(sent.message)
        return sent

    def _keep(self, sent: _Sent) -> None:
        self._kept.append(sent)
        self.kept_bytes += len(sent.message) + _KEEPING_BYTES

    def _forget(self, durable: float) -> None:
        kept = self._kept
        self.durable = max(self.durable, int(min(durable, self.answered)))
        while kept and (kept[0].start or 0) < durable:
            self.kept_bytes -= len(kept.popleft().message) + _KEEPING_BYTES


def _decode(message: str) -> Result | Updated | Synced | Refusal:
    document = decode_object(message)
    if document.get("type") == "updated":
        return Updated.model_validate(document)
    if document.get("type") == "synced":
        return Synced.model_validate(document)
    return Error.model_validate(document).refusal()
