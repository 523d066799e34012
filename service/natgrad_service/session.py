"""One `stream` socket: a greeting, then exactly one reply to each message, in order.

The next message is read only once the last reply has been handed to the socket. A client that stops
reading therefore stops being read, and TCP holds it back.
"""

import asyncio
import logging
from time import perf_counter

import anyio
from starlette.types import Message
from starlette.websockets import WebSocket, WebSocketDisconnect

from natgrad_service import codec, refusals, sockets
from natgrad_service.hosted import Hosted, Outputs
from natgrad_service.protocol import frames, limits
from natgrad_service.protocol.chunks import Chunk, Flush, Result
from natgrad_service.protocol.errors import Refusal
from natgrad_service.protocol.limits import MAX_MESSAGE_BYTES, check_size
from natgrad_service.protocol.messages import Ready, SyncRequest, UpdateRequest
from natgrad_service.scheduling import TIME_SLICE
from natgrad_service.seat import Claim
from natgrad_service.storage.ownership import Interruption

log = logging.getLogger("natgrad")


class Session:
    def __init__(self, socket: WebSocket, hosted: Hosted, outputs: Outputs) -> None:
        self._socket = socket
        self._hosted = hosted
        self._outputs = outputs
        self._conversation = anyio.CancelScope()
        self._ending: Refusal | None = None

    async def run(self, claim: Claim) -> None:
        ready = Ready(
            **dict(await self._hosted.attach(self, claim, self._outputs)),
            protocol=frames.VERSION,
            max_message_bytes=MAX_MESSAGE_BYTES,
            max_unconfirmed_bytes=limits.MAX_UNCONFIRMED_BYTES,
            max_unconfirmed_chunks=limits.MAX_UNCONFIRMED_CHUNKS,
        )
        try:
            await sockets.greet(self._socket, ready.model_dump_json())
            with self._conversation:
                await self._converse()
            if self._ending:
                self._hosted.detach(self)
                await sockets.end(self._socket, self._ending, self._hosted.position)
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
            except Interruption as interruption:
                self._ending = interruption
                return
            except refusals.EXPECTED as error:
                text = sockets.error(refusals.as_refusal(error), self._hosted.position)
                reply = {"type": "websocket.send", "text": text}
            except Exception as error:
                log.exception("A stream failed", extra={"learner": self._hosted.id})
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
        elif isinstance(request, SyncRequest):
            reply = (await self._hosted.sync(request.confirmed)).model_dump_json()
        else:
            reply = (await codec.encode_result(await self._result(request))).decode()
        return {"type": "websocket.send", "text": reply}

    async def _result(self, request: Chunk | Flush) -> Result:
        if isinstance(request, Flush):
            return await self._hosted.flush(self, self._outputs)
        if request.confirmed is None:  # For a client that does not confirm, sent counts as confirmed.
            request.confirmed = self._hosted.position
        return await self._hosted.write(self, request, self._outputs)
