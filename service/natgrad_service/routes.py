"""The routes. Each parses its request, calls one thing and returns."""

from collections.abc import AsyncIterator
from contextlib import ExitStack
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Query, Request, Response, WebSocket
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse

from natgrad_service import codec, dashboard, openapi, watch
from natgrad_service.directory import Directory
from natgrad_service.guard import require_writer
from natgrad_service.hosted import Hosted
from natgrad_service.protocol import limits
from natgrad_service.protocol.chunks import Outputs
from natgrad_service.protocol.errors import Code, Refusal
from natgrad_service.protocol.messages import ChunkResult, Error, Info, Page, Probe, Trace, Updated, Weights
from natgrad_service.scheduling import run
from natgrad_service.seat import Claim
from natgrad_service.session import Session

# A body up to this size is read even when memory is short.
_SMALL_BODY = 2**16
_JOIN_BYTE = 1e-9  # seconds

# Dependencies are coroutines because FastAPI would run plain functions on a thread.


async def _directory(connection: HTTPConnection) -> Directory:
    directory: Directory = connection.app.state.directory
    return directory


Learners = Annotated[Directory, Depends(_directory)]
Id = Annotated[str, Path(json_schema_extra={"pattern": limits.ID_PATTERN})]
Force = Annotated[bool, Query(description="End the stream that is writing to the learner, if there is one.")]


async def _hosted(learners: Learners, id: Id) -> AsyncIterator[Hosted]:
    async with learners.using(id) as hosted:
        yield hosted


async def _outputs(
    outputs: Annotated[
        str | None, Query(description="The arrays to return, between commas; else all.")
    ] = None,
) -> Outputs:
    return None if outputs is None else [name for name in outputs.split(",") if name]


async def _claim(
    force: Force = False,
    writer: Annotated[str | None, Query(pattern=limits.ID_PATTERN)] = None,
    incarnation: Annotated[int | None, Query(ge=1, le=limits.MAX_INTEGER)] = None,
    confirmed: Annotated[int | None, Query(ge=0, le=limits.MAX_INTEGER)] = None,
) -> Claim:
    if confirmed is not None and (writer is None or incarnation is None):
        raise Refusal(Code.BAD_MESSAGE, "to resume, give writer and incarnation beside confirmed")
    return Claim(force, writer, incarnation, confirmed)


Learner = Annotated[Hosted, Depends(_hosted, scope="function")]
Wanted = Annotated[Outputs, Depends(_outputs)]


async def _read(request: Request, what: str, limit: int) -> bytes:
    learners, announced = await _directory(request), int(request.headers.get("content-length", 0))
    limits.check_size(what, announced, limit)
    parts, size, reserved = [], 0, _SMALL_BODY
    with ExitStack() as reservations:
        async for part in request.stream():
            size += len(part)
            limits.check_size(what, size, limit)
            if (more := max(size, announced) - reserved) > 0:
                await learners.memory.make_room(what, more)
                reservations.enter_context(learners.memory.holding(more))
                reserved += more
            parts.append(part)
        # Python lets other threads run while it joins large pieces.
        return await run(size * _JOIN_BYTE, b"".join, parts)


async def _settings(request: Request) -> dict[str, Any]:
    return await codec.decode_object(await _read(request, "settings", limits.MAX_CONFIG_BYTES))


async def _placed(response: Response, learners: Directory, id: str, created: bool) -> Info:
    response.status_code = 201 if created else 200
    async with learners.using(id) as hosted:
        return await hosted.info()


def _json(body: bytes) -> Response:
    return Response(body, media_type="application/json")


Settings = Annotated[dict[str, Any], Depends(_settings)]
_CREATED: dict[int | str, dict[str, Any]] = {201: {"model": Info, "description": "Created"}}
_REFUSED = {"model": Error, "description": "Refused"}

_LEARNERS: dict[str, Any] = {
    "prefix": "/v1/learners",
    "tags": ["learners"],
    "responses": {"4XX": _REFUSED, "5XX": _REFUSED},
}

operations = APIRouter(tags=["operations"], responses={"4XX": _REFUSED})
viewing = APIRouter(**_LEARNERS)
writing = APIRouter(**_LEARNERS, dependencies=[Depends(require_writer)])


@operations.get("/", include_in_schema=False)
async def show_dashboard(request: Request) -> Response:
    return dashboard.response(request.scope["may_read"])


@operations.get("/healthz")
async def alive() -> Probe:
    """The process is alive."""
    return Probe(status="alive")


@operations.get("/readyz", responses={503: _REFUSED})
async def ready(learners: Learners) -> Probe:
    """The kernels are compiled, and the database is in order."""
    learners.require_ready()
    return Probe(status="ready")


@operations.get("/metrics", response_class=PlainTextResponse)
async def report_metrics(learners: Learners) -> Response:
    """Counters and gauges for Prometheus."""
    learners.measure()
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)


@viewing.get("")
async def list_learners(
    learners: Learners,
    after: Annotated[
        str, Query(description="Only ids that sort after this one.", pattern="^[ -~]{0,64}$")
    ] = "",
    limit: Annotated[int, Query(ge=1, le=limits.MAX_PAGE)] = 100,
) -> Page:
    """The learners, in order of id."""
    return await learners.page(after, limit)


@writing.put("/{id}", responses=_CREATED, openapi_extra=openapi.json_body("LearnerConfig"))
async def create(learners: Learners, id: Id, settings: Settings, response: Response) -> Info:
    """Create a learner. The same config again changes nothing; another is refused."""
    return await _placed(response, learners, id, await learners.create(id, settings))


@viewing.get("/{id}")
async def inspect(learner: Learner) -> Info:
    """Config, position, learning rate and health."""
    return await learner.info()


@writing.patch("/{id}", openapi_extra=openapi.json_body("LiveSettings"))
async def update(learner: Learner, settings: Settings) -> Updated:
    """Change live settings, between two chunks."""
    return await learner.update(settings)


@writing.delete("/{id}", status_code=204)
async def delete(learners: Learners, id: Id, force: Force = False) -> None:
    """Remove a learner, and erase what was stored of it."""
    await learners.delete(id, force)


@writing.post("/{id}/reset")
async def reset(learner: Learner, force: Force = False) -> Info:
    """Forget all that was learned and start again at row 0, under the present settings."""
    await learner.reset(force)
    return await learner.info()


@viewing.get("/{id}/weights", response_model=Weights)
async def weights(learner: Learner) -> Response:
    """The learned arrays."""
    return _json(await codec.encode_arrays(*await learner.weights()))


@viewing.get("/{id}/trace")
async def trace(learner: Learner) -> Trace:
    """A bounded history of the learning rate, health and events."""
    return await learner.trace()


@writing.get("/{id}/snapshot", response_class=Response, responses={200: {"content": openapi.BINARY}})
async def export_snapshot(learner: Learner) -> Response:
    """The whole learner: the bytes that `snapshot()` gives in the library."""
    headers = {"Content-Disposition": f'attachment; filename="{learner.id}.natgrad"'}
    return Response(await learner.snapshot(), headers=headers, media_type="application/octet-stream")


@writing.put("/{id}/snapshot", responses=_CREATED, openapi_extra=openapi.body(openapi.BINARY))
async def import_snapshot(
    learners: Learners, id: Id, request: Request, response: Response, force: Force = False
) -> Info:
    """Create or replace a learner from a snapshot."""
    snapshot = await _read(request, "a snapshot", limits.MAX_SNAPSHOT_BYTES)
    return await _placed(response, learners, id, await learners.restore(id, snapshot, force))


@writing.post("/{id}/process", response_model=ChunkResult, openapi_extra=openapi.json_body("ChunkRequest"))
async def process(
    learner: Learner,
    request: Request,
    outputs: Wanted,
    force: Force = False,
    sync: Annotated[bool, Query(description="Answer only once the chunk is durable.")] = False,
) -> Response:
    """Process one chunk. With `start`, sending it again gives the same answer and learns nothing twice."""
    body = await _read(request, "a chunk", limits.MAX_MESSAGE_BYTES)
    chunk = await codec.decode_chunk(body, learner.is_complex)
    return _json(await codec.encode_result(await learner.process(chunk, outputs, force, sync)))


@writing.websocket("/{id}/stream")
async def stream(
    socket: WebSocket, learner: Learner, outputs: Wanted, claim: Annotated[Claim, Depends(_claim)]
) -> None:
    await Session(socket, learner, outputs).run(claim)


@viewing.websocket("/{id}/watch")
async def view(
    socket: WebSocket, learner: Learner, outputs: Wanted, rate: Annotated[int, Query(ge=1, le=200_000)] = 1000
) -> None:
    await watch.watch(socket, learner, outputs, rate)
