"""A bare FastAPI echo under natgrad's own uvicorn options: the floor for any round trip."""

import socket

import uvicorn
from fastapi import FastAPI, Request, Response, WebSocket

from natgrad_service.server import UVICORN_OPTIONS

app = FastAPI()


@app.websocket("/echo")
async def echo(websocket: WebSocket):
    await websocket.accept()
    async for message in websocket.iter_bytes():
        await websocket.send_bytes(message)


@app.websocket("/text")
async def echo_text(websocket: WebSocket):
    await websocket.accept()
    async for message in websocket.iter_text():
        await websocket.send_text(message)


@app.post("/http")
async def echo_body(request: Request):
    return Response(await request.body(), media_type="application/json")


def serve():
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"Ready at http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(app, **UVICORN_OPTIONS)).run([listener])


if __name__ == "__main__":
    serve()
