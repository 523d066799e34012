"""The REST side of the client. Both clients run this code; only their transports differ."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import urlencode

from natgrad_client.channel import Channel
from natgrad_client.stream import AsyncStream
from natgrad_client.transport import Endpoint, Transport
from natgrad_client.values import settings_json
from natgrad_service.protocol.chunks import Array
from natgrad_service.protocol.errors import Code, Refusal
from natgrad_service.protocol.limits import MAX_PAGE, check_id
from natgrad_service.protocol.messages import Info, Page, Summary, Trace, Updated
from natgrad_service.protocol.text import decode_arrays, decode_object

if TYPE_CHECKING:
    from ssl import SSLContext

URL = "http://127.0.0.1:8000"
# Long enough for a server that is still compiling its kernels.
TIMEOUT = 120.0
_LEARNERS = "/v1/learners"
# For a request that met its learner on the way from one replica to another, and was not carried out.
_TRIES, _PAUSE_SECONDS = 10, 0.1


class AsyncClient:
    """A natgrad server. `timeout` is the longest silence or outage to bear; `tls` serves an https URL."""

    def __init__(
        self,
        url: str = URL,
        *,
        token: str | None = None,
        timeout: float | None = TIMEOUT,
        tls: "SSLContext | None" = None,
    ):
        import ssl

        tls = (tls or ssl.create_default_context()) if url.startswith("https:") else None
        self._endpoint = Endpoint(url.rstrip("/"), timeout, tls, token)
        self._transport = self._open_transport()

    async def create(self, learner_id: str, /, **settings: Any) -> "AsyncLearner":
        """A new learner, or the one that already has this id and these settings."""
        learner = self.learner(learner_id)
        await self._request("PUT", learner._target(), settings_json(settings))
        return learner

    async def restore(self, learner_id: str, snapshot: bytes, *, force: bool = False) -> "AsyncLearner":
        """Create or replace a learner from a snapshot, be it the library's or a server's."""
        learner = self.learner(learner_id)
        await self._request("PUT", learner._target("/snapshot", force), snapshot, "application/octet-stream")
        return learner

    def learner(self, learner_id: str) -> "AsyncLearner":
        """A handle on an existing learner. It asks the server nothing."""
        return AsyncLearner(self, learner_id)

    async def learners(self) -> list[Summary]:
        """Every learner, in order of id."""
        found: list[Summary] = []
        after: str | None = ""
        while after is not None:
            query = urlencode({"after": after, "limit": MAX_PAGE})
            page = Page.model_validate_json(await self._request("GET", f"{_LEARNERS}?{query}"))
            found += page.learners
            after = page.next
        return found

    async def close(self) -> None:
        await self._transport.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _open_transport(self) -> Transport:
        # Imported late: the HTTP and WebSocket libraries would slow `import natgrad_client` down.
        from natgrad_client.asyncio_transport import AsyncioTransport

        return AsyncioTransport(self._endpoint)

    async def _request(
        self, method: str, target: str, body: bytes | None = None, content_type: str = "application/json"
    ) -> bytes:
        for tried in range(_TRIES):
            status, answer = await self._transport.request(method, target, body, content_type)
            if status < 300:
                return answer
            error = self._endpoint.refused(status, answer)
            if not isinstance(error, Refusal) or error.code != Code.MOVED:
                break
            await self._transport.pause(tried * _PAUSE_SECONDS)
        raise error


class AsyncLearner:
    """A learner on a server. A method's `force` ends the stream that is writing to it, if any."""

    def __init__(self, client: AsyncClient, learner_id: str) -> None:
        self.id = check_id(learner_id)
        self._client = client

    def stream(self, *, outputs: Sequence[str] | None = None, force: bool = False) -> AsyncStream:
        """Become the learner's writer, by `async with` or `await`. `outputs` names the arrays wanted."""
        query: dict[str, Any] = (
            {} if outputs is None else {"outputs": outputs if isinstance(outputs, str) else ",".join(outputs)}
        )
        transport = self._client._transport
        channel = Channel(
            lambda claim: transport.connect(self._target("/stream", **query, **claim)),
            transport.pause,
            self._client._endpoint.timeout,
        )
        return AsyncStream(channel, force)

    async def info(self) -> Info:
        """Config, position, status, learning rate and health."""
        return Info.model_validate_json(await self._client._request("GET", self._target()))

    async def update(self, /, **changes: Any) -> Updated:
        """Change live settings. The answer says from which row."""
        answer = await self._client._request("PATCH", self._target(), settings_json(changes))
        return Updated.model_validate_json(answer)

    async def weights(self) -> dict[str, Array]:
        """The learned arrays, by name."""
        return decode_arrays(decode_object(await self._client._request("GET", self._target("/weights"))))

    async def trace(self) -> Trace:
        """A bounded history of the learning rate, health and events."""
        return Trace.model_validate_json(await self._client._request("GET", self._target("/trace")))

    async def snapshot(self) -> bytes:
        """The whole learner, for `natgrad.restore` or a client's `restore`."""
        return await self._client._request("GET", self._target("/snapshot"))

    async def reset(self, *, force: bool = False) -> Info:
        """Forget all that was learned and start again at row 0, under the present settings."""
        return Info.model_validate_json(await self._client._request("POST", self._target("/reset", force)))

    async def delete(self, *, force: bool = False) -> None:
        """Remove the learner from the server."""
        await self._client._request("DELETE", self._target("", force))

    def _target(self, route: str = "", force: bool = False, **query: Any) -> str:
        if force:
            query["force"] = "true"
        return f"{_LEARNERS}/{self.id}{route}" + (f"?{urlencode(query)}" if query else "")
