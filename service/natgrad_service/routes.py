"""The routes. Each parses its request, calls one thing and returns."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Query, Request, Response, WebSocket
from starlette.requests import HTTPConnection

from natgrad_service import codec, openapi
from natgrad_service.directory import Directory
from natgrad_service.hosted import Hosted, Outputs
from natgrad_service.protocol import limits
from natgrad_service.protocol.messages import ChunkResult, Error, Info, Page, Probe, Trace, Updated, Weights
from natgrad_service.session import Session

# Dependencies are coroutines because FastAPI would run plain functions on a thread.


async def _directory(connection: HTTPConnection) -> Directory:
    directory: Directory = connection.app.state.directory
    return directory


Learners = Annotated[Directory, Depends(_directory)]
Id = Annotated[str, Path(json_schema_extra={"pattern": limits.ID_PATTERN})]
Force = Annotated[bool, Query(description="End the stream that is writing to the learner, if there is one.")]


async def _hosted(learners: Learners, id: Id) -> Hosted:
    return learners.get(id)


async def _outputs(
    outputs: Annotated[
        str | None, Query(description="The arrays to return, between commas; else all.")
    ] = None,
) -> Outputs:
    return None if outputs is None else [name for name in outputs.split(",") if name]


Learner = Annotated[Hosted, Depends(_hosted)]
Wanted = Annotated[Outputs, Depends(_outputs)]


async def _read(request: Request, what: str, limit: int) -> bytes:
    limits.check_size(what, int(request.headers.get("content-length", 0)), limit)
    parts, size = [], 0
    async for part in request.stream():
        size += len(part)
        limits.check_size(what, size, limit)
        parts.append(part)
    return b"".join(parts)


async def _settings(request: Request) -> dict[str, Any]:
    return await codec.decode_object(await _read(request, "settings", limits.MAX_CONFIG_BYTES))


async def _placed(response: Response, hosted: Hosted, created: bool) -> Info:
    response.status_code = 201 if created else 200
    return await hosted.info()


def _json(body: bytes) -> Response:
    return Response(body, media_type="application/json")


Settings = Annotated[dict[str, Any], Depends(_settings)]
_CREATED: dict[int | str, dict[str, Any]] = {201: {"model": Info, "description": "Created"}}
_REFUSED = {"model": Error, "description": "Refused"}

probes = APIRouter(tags=["probes"])
router = APIRouter(prefix="/v1/learners", tags=["learners"], responses={"4XX": _REFUSED, "5XX": _REFUSED})


@probes.get("/healthz")
async def alive() -> Probe:
    """The process is alive."""
    return Probe(status="alive")


@probes.get("/readyz", responses={503: _REFUSED})
async def ready(learners: Learners) -> Probe:
    """The kernels are compiled."""
    learners.require_ready()
    return Probe(status="ready")


@router.get("")
async def list_learners(
    learners: Learners,
    after: Annotated[str, Query(description="Only ids that sort after this one.")] = "",
    limit: Annotated[int, Query(ge=1, le=limits.MAX_PAGE)] = 100,
) -> Page:
    """The learners, in order of id."""
    return learners.page(after, limit)


@router.put("/{id}", responses=_CREATED, openapi_extra=openapi.json_body("LearnerConfig"))
async def create(learners: Learners, id: Id, settings: Settings, response: Response) -> Info:
    """Create a learner. The same config again changes nothing; another is refused."""
    return await _placed(response, *await learners.create(id, settings))


@router.get("/{id}")
async def inspect(learner: Learner) -> Info:
    """Config, position, learning rate and health."""
    return await learner.info()


@router.patch("/{id}", openapi_extra=openapi.json_body("LiveSettings"))
async def update(learner: Learner, settings: Settings) -> Updated:
    """Change live settings, between two chunks."""
    return await learner.update(settings)


@router.delete("/{id}", status_code=204)
async def delete(learners: Learners, id: Id, force: Force = False) -> None:
    """Remove a learner."""
    await learners.delete(id, force)


@router.post("/{id}/reset")
async def reset(learner: Learner, force: Force = False) -> Info:
    """Forget all that was learned and start again at row 0, under the present settings."""
    await learner.reset(force)
    return await learner.info()


@router.get("/{id}/weights", response_model=Weights)
async def weights(learner: Learner) -> Response:
    """The learned arrays."""
    return _json(await codec.encode_arrays(*await learner.weights()))


@router.get("/{id}/trace")
async def trace(learner: Learner) -> Trace:
    """A bounded history of the learning rate, health and events."""
    return await learner.trace()


@router.get("/{id}/snapshot", response_class=Response, responses={200: {"content": openapi.BINARY}})
async def export_snapshot(learner: Learner) -> Response:
    """The whole learner: the bytes that `snapshot()` gives in the library."""
    headers = {"Content-Disposition": f'attachment; filename="{learner.id}.natgrad"'}
    return Response(await learner.snapshot(), headers=headers, media_type="application/octet-stream")


@router.put("/{id}/snapshot", responses=_CREATED, openapi_extra=openapi.body(openapi.BINARY))
async def import_snapshot(
    learners: Learners, id: Id, request: Request, response: Response, force: Force = False
) -> Info:
    """Create or replace a learner from a snapshot."""
    snapshot = await _read(request, "a snapshot", limits.MAX_SNAPSHOT_BYTES)
    return await _placed(response, *await learners.restore(id, snapshot, force))


@router.post("/{id}/process", response_model=ChunkResult, openapi_extra=openapi.json_body("ChunkRequest"))
async def process(learner: Learner, request: Request, outputs: Wanted, force: Force = False) -> Response:
    """Process one chunk. With `start`, sending it again gives the same answer and learns nothing twice."""
    body = await _read(request, "a chunk", limits.MAX_MESSAGE_BYTES)
    chunk = await codec.decode_chunk(body, learner.is_complex)
    return _json(await codec.encode_result(await learner.process(chunk, outputs, force)))


@router.websocket("/{id}/stream")
async def stream(socket: WebSocket, learner: Learner, outputs: Wanted, force: Force = False) -> None:
    await Session(socket, learner, outputs).run(force)
