"""The ASGI application."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from starlette.middleware.cors import CORSMiddleware

from natgrad_service import openapi, refusals, routes, scheduling
from natgrad_service.directory import Directory
from natgrad_service.guard import Access, Guard


class App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        self.openapi_schema = self.openapi_schema or openapi.document(self)
        return self.openapi_schema


def create_app(directory: Directory, access: Access, on_ready: Callable[[], None]) -> FastAPI:
    """When it has stopped, `state.saved` says whether all input is durable."""

    async def prepare() -> None:
        if await directory.kernels.compile():
            on_ready()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        scheduling.provide_threads()
        # In the background, so that /healthz answers meanwhile.
        tasks = [asyncio.create_task(prepare()), asyncio.create_task(directory.keep())]
        yield
        for task in tasks:
            task.cancel()
        app.state.saved = await directory.close()

    app = App(
        title="natgrad",
        summary="Online natural-gradient learners for streaming signals.",
        version=version("natgrad"),
        lifespan=lifespan,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.directory, app.state.saved = directory, False
    for router in (routes.operations, routes.viewing, routes.writing):
        app.include_router(router)
    app.add_middleware(Guard, access=access)
    if access.origins:
        app.add_middleware(
            CORSMiddleware, allow_origins=access.origins, allow_methods=["*"], allow_headers=["*"]
        )
    refusals.install(app)
    return app
