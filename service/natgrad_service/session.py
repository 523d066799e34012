"""One `stream` socket: a greeting, then exactly one reply to each message, in order.

The next message is read only once the last reply has been handed to the socket. A client that stops
reading therefore stops being read, and TCP holds it back.
"""

import asyncio
import logging
from time import perf_counter

import anyio
from starlette import status
from starlette.types import Message
from starlette.websockets import WebSocket, WebSocketDisconnect

from natgrad_service import codec, refusals
from natgrad_service.hosted import Hosted, Outputs
from natgrad_service.protocol import frames
from natgrad_service.protocol.chunks import Chunk, Flush, Result
from natgrad_service.protocol.errors import Code, Refusal
from natgrad_service.protocol.limits import MAX_MESSAGE_BYTES, check_size
from natgrad_service.protocol.messages import Error, Ready, UpdateRequest
from natgrad_service.scheduling import TIME_SLICE

log = logging.getLogger("natgrad")


class Session:
    def __init__(self, socket: WebSocket, hosted: Hosted, outputs: Outputs) -> None:
        self._socket = socket
        self._hosted = hosted
        self._outputs = outputs
        self._conversation = anyio.CancelScope()
        self._ending: Refusal | None = None

    async def run(self, force: bool) -> None:
        info = await self._hosted.attach(self, self._outputs, force)
        ready = Ready(**dict(info), protocol=frames.VERSION, max_message_bytes=MAX_MESSAGE_BYTES)
        try:
            await self._socket.accept()
            with self._conversation:
                await self._socket.send_text(ready.model_dump_json())
                await self._converse()
            if self._ending:
                await self._end(self._ending)
        except WebSocketDisconnect:
            pass
        finally:
            self._hosted.detach(self)

    def displace(self, reason: Refusal) -> None:
        self._ending = reason
        self._conversation.cancel()

    async def _converse(self) -> None:
        socket, busy = self._socket, 0.0
        while not self._ending:
            message = await socket.receive()
            if message["type"] == "websocket.disconnect":
                raise WebSocketDisconnect
            began = perf_counter()
            try:
                reply = await self._answer(message)
            except refusals.EXPECTED as error:
                reply = {"type": "websocket.send", "text": self._error(refusals.as_refusal(error))}
            except Exception as error:
                log.exception("The stream of learner %r failed", self._hosted.id)
                self._ending = refusals.as_refusal(error)
                return
            await socket.send(reply)
            # With messages queued, neither `receive` nor `send` lets another task run.
            busy += perf_counter() - began
            if busy > TIME_SLICE:
                busy = 0.0
                await asyncio.sleep(0)

    async def _answer(self, message: Message) -> Message:
        """The reply, in the encoding of the message."""
        if (frame := message.get("bytes")) is not None:
            check_size("a message", len(frame), MAX_MESSAGE_BYTES)
            result = await self._result(frames.decode_request(frame))
            return {"type": "websocket.send", "bytes": frames.encode_result(result)}
        check_size("a message", len(message["text"]), MAX_MESSAGE_BYTES)
        request = await codec.decode_request(message["text"], self._hosted.is_complex)
        if isinstance(request, UpdateRequest):
            reply = (await self._hosted.update(request.settings, self)).model_dump_json()
        else:
            reply = (await codec.encode_result(await self._result(request))).decode()
        return {"type": "websocket.send", "text": reply}

    async def _result(self, request: Chunk | Flush) -> Result:
        if isinstance(request, Flush):
            return await self._hosted.flush(self, self._outputs)
        if request.confirmed is None:  # For a client that does not confirm, sent counts as confirmed.
            request.confirmed = self._hosted.position
        return await self._hosted.write(self, request, self._outputs)

    async def _end(self, reason: Refusal) -> None:
        self._hosted.detach(self)
        await self._socket.send_text(self._error(reason))
        failed = reason.code == Code.INTERNAL
        code = status.WS_1011_INTERNAL_ERROR if failed else status.WS_1008_POLICY_VIOLATION
        await self._socket.close(code, reason.code.value)

    def _error(self, refusal: Refusal) -> str:
        return Error(
            code=refusal.code, message=refusal.message, position=self._hosted.position
        ).model_dump_json()
