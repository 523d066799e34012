"""The network through asyncio."""

import asyncio
from contextlib import suppress
from typing import Any, cast

import httpx
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidHandshake, InvalidStatus

from natgrad_client.transport import CLOSE_SECONDS, MISSED_PINGS, Endpoint
from natgrad_service.protocol.limits import PING_SECONDS


class _Watched(ClientConnection):
    """Hangs up when the server's pings stop. Counting ticks makes a stall of our own loop harmless."""

    _quiet_ticks = 0

    def data_received(self, data: bytes) -> None:
        self._quiet_ticks = 0
        super().data_received(data)

    def tick(self) -> None:
        self._quiet_ticks += 1
        if self._quiet_ticks > MISSED_PINGS:
            self.transport.abort()
        elif not self.transport.is_closing():
            self.loop.call_later(PING_SECONDS, self.tick)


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
                create_connection=_Watched,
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
        cast(_Watched, connection).tick()
        return AsyncioLink(endpoint, connection)

    async def pause(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def close(self) -> None:
        await self._http.aclose()


class AsyncioLink:
    def __init__(self, endpoint: Endpoint, connection: ClientConnection) -> None:
        self._endpoint = endpoint
        self._connection = connection

    async def send(self, message: bytes | str) -> None:
        try:
            with suppress(ConnectionClosed):
                async with asyncio.timeout(self._endpoint.timeout):
                    await self._connection.send(message)
        except TimeoutError:
            raise self._give_up() from None

    async def receive(self) -> bytearray | str:
        if (message := await self._receive(self._endpoint.timeout)) is None:
            raise self._give_up()
        return message

    async def poll(self) -> bytearray | str | None:
        return await self._receive(0)

    async def close(self) -> None:
        await self._connection.close()

    def abort(self) -> None:
        self._connection.transport.abort()

    async def _receive(self, seconds: float | None) -> bytearray | str | None:
        try:
            async with asyncio.timeout(seconds):
                message = await self._connection.recv()
        except TimeoutError:
            return None
        except ConnectionClosed as error:
            raise self._endpoint.closed(error.rcvd) from None
        # A copy, so that the arrays of a result are writable, as the library's are.
        return message if isinstance(message, str) else bytearray(message)

    def _give_up(self) -> Exception:
        self.abort()
        return self._endpoint.silent(self._endpoint.timeout)
