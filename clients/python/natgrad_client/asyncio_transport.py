"""The network through asyncio."""

import asyncio
import math
from contextlib import suppress
from typing import Any, cast

import httpx
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidHandshake, InvalidStatus

from natgrad_client.transport import CLOSE_SECONDS, MISSED_PINGS, Endpoint
from natgrad_service.protocol.limits import PING_SECONDS

# A time-out comes at most one tick late.
_TICKS_IN_A_TIMEOUT = 8


class _Heard(ClientConnection):
    """It notes that the server lives: a ping counts, and so does part of a message."""

    heard = False

    def data_received(self, data: bytes) -> None:
        self.heard = True
        super().data_received(data)


class AsyncioTransport:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._http = httpx.AsyncClient(**endpoint.http_options())

    async def request(
        self, method: str, target: str, body: bytes | None, content_type: str
    ) -> tuple[int, bytes]:
        try:
            response = await self._http.request(
                method, target, content=body, headers={"Content-Type": content_type}
            )
        except httpx.TransportError as error:
            raise self._endpoint.unreachable(error) from error
        return response.status_code, response.content

    async def connect(self, target: str) -> "AsyncioLink":
        endpoint = self._endpoint
        tls: dict[str, Any] = {"ssl": endpoint.tls} if endpoint.tls else {}
        try:
            connection = await connect(
                endpoint.socket_url(target),
                additional_headers=endpoint.headers(),
                create_connection=_Heard,
                compression=None,
                proxy=None,
                # The stream's window bounds what can arrive, so reading never has to pause.
                max_size=None,
                max_queue=None,
                # The server reads no ping while it works on a heavy chunk.
                ping_interval=None,
                open_timeout=endpoint.timeout,
                close_timeout=CLOSE_SECONDS,
                **tls,
            )
        except InvalidStatus as error:
            raise endpoint.refused(error.response.status_code, error.response.body) from None
        except (OSError, InvalidHandshake) as error:
            raise endpoint.unreachable(error) from error
        return AsyncioLink(endpoint, cast(_Heard, connection))

    async def pause(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def close(self) -> None:
        await self._http.aclose()


class AsyncioLink:
    """One slow timer watches for silence, since one for each message would cost more than a learner."""

    def __init__(self, endpoint: Endpoint, connection: _Heard) -> None:
        self._endpoint = endpoint
        self._connection = connection
        self._timeout = math.inf if endpoint.timeout is None else endpoint.timeout
        self._tick_seconds = min(PING_SECONDS, self._timeout / _TICKS_IN_A_TIMEOUT)
        # Both count ticks and not the clock, which makes a stall of our own loop harmless.
        self._quiet = 0.0
        self._waited: float | None = None
        self._silence: Exception | None = None
        self._connection.loop.call_later(self._tick_seconds, self._tick)

    async def send(self, message: bytes | str) -> None:
        self._waited = 0.0
        try:
            await self._connection.send(message)
        except ConnectionClosed:
            if self._silence:
                raise self._silence from None
        finally:
            self._waited = None

    async def receive(self) -> bytearray | str:
        self._waited = 0.0
        try:
            message = await self._connection.recv()
        except ConnectionClosed as error:
            raise self._silence or self._endpoint.closed(error.rcvd) from None
        finally:
            self._waited = None
        # A copy, so that the arrays of a result are writable, as the library's are.
        return message if isinstance(message, str) else bytearray(message)

    async def poll(self) -> bytearray | str | None:
        with suppress(TimeoutError):
            async with asyncio.timeout(0):
                return await self.receive()
        return None

    async def close(self) -> None:
        await self._connection.close()

    def abort(self) -> None:
        self._connection.transport.abort()

    def _tick(self) -> None:
        connection = self._connection
        if connection.transport.is_closing():
            return
        self._quiet = 0.0 if connection.heard else self._quiet + self._tick_seconds
        connection.heard = False
        if self._quiet >= MISSED_PINGS * PING_SECONDS:
            self._give_up(self._quiet)
        elif self._waited is not None and self._waited >= self._timeout:
            self._give_up(self._timeout)
        else:
            if self._waited is not None:
                self._waited += self._tick_seconds
            connection.loop.call_later(self._tick_seconds, self._tick)

    def _give_up(self, seconds: float) -> None:
        self._silence = self._endpoint.silent(round(seconds, 3))
        self.abort()
