"""The ASGI application."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI

from natgrad_service import openapi, refusals, routes, scheduling
from natgrad_service.directory import Directory
from natgrad_service.guard import OriginGuard


class App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        self.openapi_schema = self.openapi_schema or openapi.document(self)
        return self.openapi_schema


def create_app(*, loopback: bool = True, on_ready: Callable[[], None] = lambda: None) -> FastAPI:
    """`loopback` says that it listens on a loopback address, and so has no other name to answer to."""
    directory = Directory()

    async def prepare() -> None:
        if await directory.compile():
            on_ready()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        scheduling.provide_threads()
        # In the background, so that /healthz answers meanwhile.
        preparing = asyncio.create_task(prepare())
        yield
        preparing.cancel()

    app = App(
        title="natgrad",
        summary="Online natural-gradient learners for streaming signals.",
        version=version("natgrad"),
        lifespan=lifespan,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.directory = directory
    app.include_router(routes.probes)
    app.include_router(routes.router)
    app.add_middleware(OriginGuard, loopback=loopback)
    refusals.install(app)
    return app
