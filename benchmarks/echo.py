"""A bare FastAPI echo under natgrad's own uvicorn options: the floor for any round trip. `wire` starts it."""

import socket

import uvicorn
from fastapi import FastAPI, WebSocket

from natgrad_service.server import UVICORN_OPTIONS

app = FastAPI()


@app.websocket("/echo")
async def echo(websocket: WebSocket):
    await websocket.accept()
    async for message in websocket.iter_bytes():
        await websocket.send_bytes(message)


def serve():
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"Ready at http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(app, **UVICORN_OPTIONS)).run([listener])


if __name__ == "__main__":
    serve()
