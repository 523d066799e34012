"""uvicorn's WebSocket, with the short cuts that a stream takes round ASGI.

Through ASGI a message wakes a task and passes a dozen coroutines each way, which takes longer than a learner
does. uvicorn also reads nothing while a message waits, so the socket and a kernel could never work at once.
"""

import asyncio
import weakref
from collections import deque
from collections.abc import Callable
from time import perf_counter
from typing import Any, Self

from starlette.websockets import WebSocket, WebSocketDisconnect
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.frames import Frame
from websockets.http11 import Request
from websockets.protocol import State

from natgrad_service.protocol.limits import MIB
from natgrad_service.scheduling import TIME_SLICE

_EXTENSION = "natgrad.wire"
# How far reading runs ahead of the handler. One message is always let in, whatever its size.
_AHEAD_MESSAGES, _AHEAD_BYTES = 8, 4 * MIB


class _Inbox(asyncio.Queue[Any]):
    _queue: deque[Any]

    def take_if(self, wanted: Callable[[bytes], bool]) -> bytes | None:
        """Safe on another thread, as long as no task takes from the queue meanwhile."""
        frame: bytes | None = self._queue[0].get("bytes") if self._queue else None
        if frame is None or not wanted(frame):
            return None
        self._queue.popleft()
        return frame


class Wire(WebSocketsSansIOProtocol):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.queue = self._inbox = _Inbox()
        self._short_cut: Callable[[bytes], bool] | None = None
        # The messages of a read take the short cut only until then, so a backlog cannot keep the loop.
        self._turn_ends = 0.0
        self._room = 1
        self._spoke = False
        # The client's goodbye, while messages from before it are waiting.
        self._goodbye: Frame | None = None

    @classmethod
    def of(cls, socket: WebSocket) -> Self:
        wire: Self = socket.scope["extensions"][_EXTENSION]()
        return wire

    async def next_message(self, short_cut: Callable[[bytes], bool]) -> bytes | str:
        """Once the client has room for a reply. A frame that `short_cut` accepts meanwhile is left out."""
        await self.writable.wait()
        self._short_cut = short_cut
        try:
            message: Any = await self.receive()
        finally:
            self._short_cut = None
        if self.disconnected or message["type"] != "websocket.receive":
            raise WebSocketDisconnect
        payload: bytes | str = message["bytes"] if "bytes" in message else message["text"]
        return payload

    def frame_at_hand(self, wanted: Callable[[bytes], bool]) -> bytes | None:
        """The next message, if it has come, is wanted, and its reply has room. For the handler's thread."""
        return self._inbox.take_if(wanted) if self.writable.is_set() and not self.disconnected else None

    def reply(self, message: bytes | str) -> None:
        """It never waits. To a client that has left, it sends nothing."""
        if self.conn.state is not State.OPEN or self.transport.is_closing():
            return
        if isinstance(message, str):
            self.conn.send_text(message.encode())
        else:
            self.conn.send_binary(message)
        self.transport.write(b"".join(self.conn.data_to_send()))
        self._spoke = True
        if self.read_paused:
            self._read_on()

    # The rest amends uvicorn's own methods.

    def handle_connect(self, event: Request) -> None:
        super().handle_connect(event)
        if not self.close_sent:
            extensions: dict[str, Any] = self.scope["extensions"]
            extensions[_EXTENSION] = weakref.ref(self)

    def data_received(self, data: bytes) -> None:
        self._turn_ends = perf_counter() + TIME_SLICE
        super().data_received(data)

    def handle_bytes(self, event: Frame) -> None:
        in_turn = self.queue.empty() and self.writable.is_set() and perf_counter() < self._turn_ends
        if not (event.fin and in_turn and self._short_cut and self._short_cut(event.data)):  # type: ignore[arg-type]
            super().handle_bytes(event)

    def send_receive_event_to_app(self) -> None:
        self._room = min(_AHEAD_MESSAGES, 1 + _AHEAD_BYTES // (1 + sum(map(len, self.frames))))
        super().send_receive_event_to_app()
        self._read_on()

    def handle_close(self, event: Frame) -> None:
        """What a client sent before its goodbye is still learned, and only then is the goodbye answered."""
        if self.queue.empty() or self.close_sent:
            super().handle_close(event)
        else:
            self._goodbye = event
            self.stop_keepalive()

    async def receive(self) -> Any:
        if self._goodbye and self.queue.empty():
            goodbye, self._goodbye = self._goodbye, None
            super().handle_close(goodbye)
        return await super().receive()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self.conn.parser.close()  # Or it would keep its last message until a full collection.

    def shutdown(self) -> None:
        self.disconnected = True  # Or a handler that is about to greet would meet a RuntimeError.
        if self.conn.close_rcvd:  # uvicorn would raise, trying to send a goodbye of its own.
            self.transport.close()
        else:
            super().shutdown()

    def send_keepalive_ping(self) -> None:
        """A reply shows life as well as a ping does."""
        spoke, self._spoke = self._spoke, False
        if spoke:
            self.schedule_ping()
        else:
            super().send_keepalive_ping()

    def _read_on(self) -> None:
        if self.read_paused and self.queue.qsize() < self._room and not self.transport.is_closing():
            self.read_paused = False
            self.transport.resume_reading()
