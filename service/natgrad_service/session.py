"""One `stream` socket: a greeting, then exactly one reply to each message, in order.

A message is taken only when the socket has room for its reply. A client that stops reading therefore stops
being read, and TCP holds it back.
"""

import asyncio
import logging
from time import perf_counter
from typing import cast

import anyio
from starlette.websockets import WebSocket, WebSocketDisconnect

from natgrad_service import codec, refusals, sockets
from natgrad_service.hosted import Hosted
from natgrad_service.intake import SMALL_CHUNK, Following, Reply
from natgrad_service.protocol import frames, limits
from natgrad_service.protocol.chunks import Chunk, Flush, Outputs, Result
from natgrad_service.protocol.errors import Refusal
from natgrad_service.protocol.limits import MAX_MESSAGE_BYTES, check_size
from natgrad_service.protocol.messages import Ready, SyncRequest, UpdateRequest
from natgrad_service.scheduling import TIME_SLICE
from natgrad_service.seat import Claim
from natgrad_service.storage.ownership import Interruption
from natgrad_service.wire import Wire

log = logging.getLogger("natgrad")


class Session:
    def __init__(self, socket: WebSocket, hosted: Hosted, outputs: Outputs) -> None:
        self._socket = socket
        self._wire = Wire.of(socket)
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
        busy = 0.0
        while not self._ending:
            message = await self._wire.next_message(self._answer_at_once)
            began = perf_counter()
            try:
                if isinstance(message, str):
                    await self._answer_text(message)
                else:
                    await self._answer_frame(message)
            except Exception as error:
                self._refuse(error)
            # With messages queued, nothing above lets another task run.
            busy += perf_counter() - began
            if busy > TIME_SLICE:
                busy = 0.0
                await asyncio.sleep(0)

    def _answer_at_once(self, frame: bytes) -> bool:
        """The way of a live stream's chunks. False leaves the frame for `_answer_frame`."""
        if self._ending or len(frame) > SMALL_CHUNK or not frames.is_chunk(frame):
            return False
        try:
            return self._hosted.write_at_once(self, self._chunk(frame), self._send)
        except Exception as error:
            self._refuse(error)
            return True

    async def _answer_frame(self, frame: bytes) -> None:
        await self._serve(_decode(frame), self._send, self._following)

    async def _answer_text(self, message: str) -> None:
        check_size("a message", len(message), MAX_MESSAGE_BYTES)
        request = await codec.decode_request(message, self._hosted.is_complex)
        if isinstance(request, UpdateRequest):
            reply = (await self._hosted.update(request.settings, self)).model_dump_json()
        elif isinstance(request, SyncRequest):
            reply = (await self._hosted.sync(request.confirmed)).model_dump_json()
        else:
            results: list[Result] = []
            await self._serve(request, results.append, None)
            reply = (await codec.encode_result(results[0].only(self._outputs))).decode()
        self._wire.reply(reply)

    async def _serve(self, request: Chunk | Flush, reply: Reply, following: Following | None) -> None:
        if isinstance(request, Flush):
            reply(await self._hosted.flush(self))
        else:
            await self._hosted.write(self, self._confirming(request), reply, following)

    def _following(self) -> Chunk | None:
        frame = self._wire.frame_at_hand(frames.is_chunk)
        return self._chunk(frame) if frame else None

    def _chunk(self, frame: bytes) -> Chunk:
        return self._confirming(cast("Chunk", _decode(frame)))

    def _confirming(self, chunk: Chunk) -> Chunk:
        if chunk.confirmed is None:  # For a client that does not confirm, sent counts as confirmed.
            chunk.confirmed = self._hosted.position
        return chunk

    def _send(self, result: Result) -> None:
        self._wire.reply(frames.encode_result(result.only(self._outputs)))

    def _refuse(self, error: Exception) -> None:
        if isinstance(error, Interruption):
            self.displace(error)
        elif isinstance(error, refusals.EXPECTED):
            self._wire.reply(sockets.error(refusals.as_refusal(error), self._hosted.position))
        else:
            log.error("A stream failed", exc_info=error, extra={"learner": self._hosted.id})
            self.displace(refusals.as_refusal(error))


def _decode(frame: bytes) -> Chunk | Flush:
    check_size("a message", len(frame), MAX_MESSAGE_BYTES)
    return frames.decode_request(frame)
