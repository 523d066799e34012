"""The same crowd with as little client as can be.

A thousand `AsyncClient` streams take as much CPU as the server does, and real ones are on other machines.
"""

import asyncio
from collections import deque
from time import monotonic

from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.uri import parse_uri

from benchmarks.crowd import PERIOD, ROWS, Crowd
from natgrad_service.protocol import frames
from natgrad_service.protocol.chunks import Chunk
from natgrad_service.protocol.messages import Ready


class _Feed(asyncio.Protocol):
    """It sends on the clock, whether or not the last chunk has been answered."""

    def __init__(self, crowd, uri, index):
        self._crowd, self._protocol, self._index = crowd, ClientProtocol(uri), index
        self.ready = asyncio.get_running_loop().create_future()
        self.dues = deque()

    def connection_made(self, transport):
        self.transport = transport
        self._protocol.send_request(self._protocol.connect())
        self._write()

    def send(self, due):
        self._protocol.send_binary(
            frames.encode_chunk(Chunk(self._crowd.chunk(self._index), self._sent, confirmed=self._answered))
        )
        self._write()
        self.dues.append(due)
        self._index, self._sent = self._index + 1, self._sent + ROWS

    def data_received(self, data):
        self._protocol.receive_data(data)
        for event in self._protocol.events_received():
            if not isinstance(event, Frame):
                continue
            if event.opcode is Opcode.BINARY:
                out = frames.decode_result(event.data)
                self._answered = out.position
                self._crowd.note(self.dues.popleft(), out)
            elif event.opcode is Opcode.PING:
                self._write()
            elif self.ready.done():
                self._crowd.failures.append(event)
            else:
                self._sent = self._answered = Ready.model_validate_json(event.data).position
                self.ready.set_result(None)

    def _write(self):
        self.transport.write(b"".join(self._protocol.data_to_send()))


class BareCrowd(Crowd):
    def __init__(self, url, pool):
        super().__init__(url, pool)
        self.failures = []
        self._feeds = []

    async def join(self, learner):
        loop, (due, index) = asyncio.get_running_loop(), self.random_start()
        uri = parse_uri(f"ws{self.url[4:]}/v1/learners/{learner.id}/stream")
        _, feed = await loop.create_connection(lambda: _Feed(self, uri, index), uri.host, uri.port)
        await feed.ready
        self._feeds.append(feed)
        loop.call_later(due - monotonic(), self._tick, feed, due)

    async def leave(self):
        self.going = False
        async with asyncio.timeout(60):
            while any(feed.dues for feed in self._feeds) and not self.failures:  # noqa: ASYNC110
                await asyncio.sleep(PERIOD)
        if self.failures:
            raise RuntimeError(self.failures[0])
        for feed in self._feeds:
            feed.transport.close()

    def _tick(self, feed, due):
        if self.going:
            feed.send(due)
            asyncio.get_running_loop().call_later(due + PERIOD - monotonic(), self._tick, feed, due + PERIOD)
