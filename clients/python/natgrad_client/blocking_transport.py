"""The network through blocking calls. Its coroutines never suspend, so they need no event loop.

The WebSocket is the sans-I/O protocol of `websockets` on a plain socket. That library's threaded client
hands each message from one thread to another, which takes longer than a learner does.
"""

import math
import selectors
import socket
import ssl
import time
from collections import deque
from contextlib import suppress

import httpx
from websockets.client import ClientProtocol
from websockets.exceptions import InvalidStatus
from websockets.frames import DATA_OPCODES, CloseCode, Frame, Opcode
from websockets.protocol import State
from websockets.uri import parse_uri

from natgrad_client.transport import CLOSE_SECONDS, MISSED_PINGS, ConnectionLost, Endpoint
from natgrad_service.protocol.limits import PING_SECONDS

_READ_BYTES = 2**20
_NOT_NOW = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class BlockingTransport:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._http = httpx.Client(**endpoint.http_options())

    async def request(
        self, method: str, target: str, body: bytes | None, content_type: str
    ) -> tuple[int, bytes]:
        try:
            response = self._http.request(
                method, target, content=body, headers={"Content-Type": content_type}
            )
        except httpx.TransportError as error:
            raise self._endpoint.unreachable(error) from error
        return response.status_code, response.content

    async def connect(self, target: str) -> "BlockingLink":
        return BlockingLink(self._endpoint, target)

    async def pause(self, seconds: float) -> None:
        time.sleep(seconds)  # noqa: ASYNC251

    async def close(self) -> None:
        self._http.close()


class BlockingLink:
    def __init__(self, endpoint: Endpoint, target: str) -> None:
        self._endpoint = endpoint
        self._timeout = math.inf if endpoint.timeout is None else endpoint.timeout
        self._protocol = ClientProtocol(parse_uri(endpoint.socket_url(target)), max_size=None)
        self._socket = self._dial()
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._socket, selectors.EVENT_READ)
        self._buffer = memoryview(bytearray(_READ_BYTES))
        self._outbox: deque[bytes | memoryview] = deque()
        self._inbox: deque[bytearray | str] = deque()
        self._fragments: list[Frame] = []
        try:
            self._shake_hands()
        except BaseException:
            self.abort()
            raise

    async def send(self, message: bytes | str) -> None:
        protocol = self._protocol
        if protocol.state is not State.OPEN:
            return
        if isinstance(message, str):
            protocol.send_text(message.encode())
        else:
            protocol.send_binary(message)
        self._write()
        began = time.monotonic()
        while self._outbox and protocol.state is State.OPEN:
            self._wait_since(began)

    async def receive(self) -> bytearray | str:
        began = time.monotonic()
        while not self._inbox:
            if self._protocol.state is not State.OPEN:
                raise self._endpoint.closed(self._protocol.close_rcvd)
            self._wait_since(began)
        return self._inbox.popleft()

    async def poll(self) -> bytearray | str | None:
        if not self._inbox and self._protocol.state is State.OPEN:
            self._read()
        return self._inbox.popleft() if self._inbox else None

    async def close(self) -> None:
        if self._protocol.state is State.OPEN:
            self._protocol.send_close(CloseCode.NORMAL_CLOSURE)
            self._write()
        with suppress(ConnectionLost):
            while self._protocol.state is State.CLOSING and not self._protocol.close_rcvd:
                self._wait(CLOSE_SECONDS)
        self.abort()

    def _dial(self) -> socket.socket:
        uri = self._protocol.uri
        try:
            connection = socket.create_connection((uri.host, uri.port), self._endpoint.timeout)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._endpoint.tls:
                connection = self._endpoint.tls.wrap_socket(connection, server_hostname=uri.host)
        except OSError as error:
            raise self._endpoint.unreachable(error) from error
        connection.setblocking(False)
        return connection

    def _shake_hands(self) -> None:
        protocol = self._protocol
        request = protocol.connect()
        request.headers.update(self._endpoint.headers())
        protocol.send_request(request)
        self._write()
        while protocol.state is State.CONNECTING and not protocol.handshake_exc:
            self._wait(self._endpoint.timeout)
        error = protocol.handshake_exc
        if isinstance(error, InvalidStatus):
            raise self._endpoint.refused(error.response.status_code, error.response.body)
        if error:
            raise self._endpoint.unreachable(error) from error

    def _wait_since(self, began: float) -> None:
        """Pings show that the connection lives, but are no answer."""
        left = began + self._timeout - time.monotonic()
        if left <= 0:
            self.abort()
            raise self._endpoint.silent(self._timeout)
        self._wait(min(self._timeout, MISSED_PINGS * PING_SECONDS))

    def _wait(self, seconds: float | None) -> None:
        """Until something can be read, or something that is waiting can be written."""
        if self._outbox:
            self._selector.modify(self._socket, selectors.EVENT_READ | selectors.EVENT_WRITE)
            try:
                ready = self._selector.select(seconds)
            finally:
                self._selector.modify(self._socket, selectors.EVENT_READ)
        else:
            ready = self._selector.select(seconds)
        if not ready:
            self.abort()
            raise self._endpoint.silent(seconds)
        self._read()

    def _read(self) -> None:
        protocol = self._protocol
        try:
            size = self._socket.recv_into(self._buffer)
        except _NOT_NOW:
            pass
        except OSError:
            protocol.receive_eof()
        else:
            if size:
                protocol.receive_data(self._buffer[:size])  # type: ignore[arg-type]  # It is only copied.
            else:
                protocol.receive_eof()
        for event in protocol.events_received():
            if isinstance(event, Frame) and event.opcode in DATA_OPCODES:
                self._assemble(event)
        self._write()  # What was waiting, and the answer to any ping or close.

    def _assemble(self, frame: Frame) -> None:
        self._fragments.append(frame)
        if frame.fin:
            fragments, self._fragments = self._fragments, []
            data = frame.data
            if len(fragments) > 1 or not isinstance(data, bytearray):
                data = bytearray().join(fragment.data for fragment in fragments)
            self._inbox.append(data.decode() if fragments[0].opcode is Opcode.TEXT else data)

    def _write(self) -> None:
        """As much as the socket takes now. The rest is kept, so an interrupt cannot cut a frame in two."""
        outbox = self._outbox
        outbox += self._protocol.data_to_send()
        while outbox:
            try:
                sent = self._socket.send(outbox[0])
            except _NOT_NOW:
                return
            except OSError:  # Reading will find the end, and before it whatever the server had to say.
                outbox.clear()
                return
            if sent == len(outbox[0]):
                outbox.popleft()
            else:
                outbox[0] = memoryview(outbox[0])[sent:]

    def abort(self) -> None:
        self._protocol.receive_eof()
        self._selector.close()
        self._socket.close()
