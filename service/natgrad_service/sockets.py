"""How a WebSocket begins and ends."""

from contextlib import suppress

import anyio
from starlette import status
from starlette.websockets import WebSocket, WebSocketDisconnect

from natgrad_service import metrics
from natgrad_service.protocol.errors import Code, Refusal
from natgrad_service.protocol.messages import Error
from natgrad_service.protocol.tokens import SUBPROTOCOL
from natgrad_service.storage.ownership import Interruption

# A peer that is gone, or does not read, takes no farewell.
_FAREWELL_SECONDS = 5.0


def is_from_a_script(socket: WebSocket) -> bool:
    return SUBPROTOCOL in socket.scope.get("subprotocols", ())


async def greet(socket: WebSocket, greeting: str) -> None:
    await socket.accept(SUBPROTOCOL if is_from_a_script(socket) else None)
    await socket.send_text(greeting)


async def turn_away(socket: WebSocket, reason: Refusal) -> None:
    """A script cannot read why a handshake was denied, so it is told on the socket."""
    with suppress(WebSocketDisconnect):
        await greet(socket, error(reason, reason.position))
        await socket.close(status.WS_1008_POLICY_VIOLATION, reason.code.value)


def error(refusal: Refusal, position: int | None) -> str:
    metrics.refusals.labels(refusal.code).inc()
    return Error(code=refusal.code, message=refusal.message, position=position).model_dump_json()


async def end(socket: WebSocket, reason: Refusal, position: int) -> None:
    with anyio.move_on_after(_FAREWELL_SECONDS):
        if isinstance(reason, Interruption):
            await socket.close(status.WS_1013_TRY_AGAIN_LATER, reason.code.value)
            return
        await socket.send_text(error(reason, position))
        failed = reason.code == Code.INTERNAL
        code = status.WS_1011_INTERNAL_ERROR if failed else status.WS_1008_POLICY_VIOLATION
        await socket.close(code, reason.code.value)
