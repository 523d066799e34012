"""The one place where an exception becomes an error code, and a code an HTTP status."""

from typing import Any

from fastapi import FastAPI, Response, WebSocket
from fastapi.exceptions import RequestValidationError, WebSocketRequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection

import natgrad
from natgrad_service import metrics, sockets
from natgrad_service.protocol.errors import Code, Refusal
from natgrad_service.protocol.messages import Error
from natgrad_service.protocol.text import explain

STATUS = {
    Code.BAD_MESSAGE: 400,
    Code.BAD_ID: 400,
    Code.UNAUTHORIZED: 401,
    Code.FORBIDDEN: 403,
    Code.NOT_FOUND: 404,
    Code.WRONG_METHOD: 405,
    Code.CONFIG_CONFLICT: 409,
    Code.WRITER_ATTACHED: 409,
    Code.DISPLACED: 409,
    Code.HOLE: 409,
    Code.REPEAT: 409,
    Code.WRONG_INCARNATION: 409,
    Code.UNCONFIRMED: 409,
    Code.TOO_LARGE: 413,
    Code.BAD_CONFIG: 422,
    Code.BAD_CHUNK: 422,
    Code.BAD_SNAPSHOT: 422,
    Code.UNKNOWN_OUTPUT: 422,
    Code.INTERNAL: 500,
    Code.DAMAGED: 500,
    Code.NOT_READY: 503,
    Code.SERVER_FULL: 503,
    Code.STORAGE_FAILED: 503,
    Code.MOVED: 503,
}
# Exceptions that are the request's fault. Any other is a fault of the server.
EXPECTED = (
    Refusal,
    natgrad.NatgradError,
    RequestValidationError,
    WebSocketRequestValidationError,
    HTTPException,
    ClientDisconnect,
)


def as_refusal(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case natgrad.ConfigError():
            return Refusal(Code.BAD_CONFIG, str(error))
        case natgrad.ChunkError():
            return Refusal(Code.BAD_CHUNK, str(error))
        case natgrad.SnapshotError():
            return Refusal(Code.BAD_SNAPSHOT, str(error))
        case RequestValidationError() | WebSocketRequestValidationError():
            return Refusal(Code.BAD_MESSAGE, explain(error.errors()))
        case HTTPException(status_code=404):
            return Refusal(Code.NOT_FOUND, "no such route; /docs lists them")
        case HTTPException(status_code=405):
            return Refusal(Code.WRONG_METHOD, "this route does not take that method; /docs lists them")
        case ClientDisconnect():
            return Refusal(Code.BAD_MESSAGE, "the connection closed before the body was complete")
    return Refusal(Code.INTERNAL, "the server failed; its log has the cause")


def response(refusal: Refusal) -> Response:
    """It serves a WebSocket handshake too, which is then denied with this status and body."""
    body = Error.of(refusal).model_dump_json(exclude_none=True)
    metrics.refusals.labels(refusal.code).inc()
    headers = {"WWW-Authenticate": "Bearer"} if refusal.code == Code.UNAUTHORIZED else None
    return Response(body, STATUS[refusal.code], headers, "application/json")


def install(app: FastAPI) -> None:
    async def handle(connection: HTTPConnection, error: Exception) -> Any:
        if isinstance(connection, WebSocket) and sockets.is_from_a_script(connection):
            return await sockets.turn_away(connection, as_refusal(error))
        answer = response(as_refusal(error))
        if isinstance(error, HTTPException):
            answer.headers.update(error.headers or {})
        elif not isinstance(error, EXPECTED):  # uvicorn logs it, then hangs up.
            answer.headers["Connection"] = "close"
        return answer

    for kind in (*EXPECTED, Exception):
        app.add_exception_handler(kind, handle)
