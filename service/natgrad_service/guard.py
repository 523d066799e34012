"""Who gets in: not the pages of other sites, not without a token where one is set, and not too many at once.

A browser lets any page open a WebSocket to, or post a form at, any address, and says whose page it is in
`Origin`. A page can also point its own name at 127.0.0.1, which makes it same-origin; that shows in `Host`.
"""

from dataclasses import dataclass, field
from hmac import compare_digest
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from natgrad_service import metrics, refusals
from natgrad_service.protocol import limits, tokens
from natgrad_service.protocol.errors import Code, Refusal

_PROBES = ("/healthz", "/readyz")


@dataclass(frozen=True)
class Access:
    # The names that it answers to, beside those of loopback. None is any.
    hosts: tuple[str, ...] | None = ()
    # Other sites whose pages may use it.
    origins: tuple[str, ...] = ()
    # With no token, anyone who gets past the above may do anything.
    token: str | None = field(default=None, repr=False)
    viewer_token: str | None = field(default=None, repr=False)


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access
        self._connections = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        try:
            self._admit(scope)
        except Refusal as refusal:
            return await refusals.response(refusal)(scope, receive, send)
        self._connections += 1
        try:
            with metrics.connections.track_inprogress():
                return await self._app(scope, receive, send)
        finally:
            self._connections -= 1

    def _admit(self, scope: Scope) -> None:
        access, headers = self._access, Headers(scope=scope)
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if access.hosts is not None and not _is_ours(host, access.hosts):
            message = (
                f"this server answers to localhost and loopback addresses only, not to Host {host!r:.80}"
            )
            raise Refusal(Code.FORBIDDEN, f"{message}; see --allow-host")
        if origin is not None and origin.lower() not in (
            f"http://{host}",
            f"https://{host}",
            *access.origins,
        ):
            message = f"pages from Origin {origin!r:.80} may not use this server; see --allow-origin"
            raise Refusal(Code.FORBIDDEN, message)
        if scope["path"] in _PROBES:
            return
        token = tokens.presented(headers.get("authorization", ""), scope.get("subprotocols", ()))
        scope["may_write"] = access.token is None or _matches(token, access.token)
        scope["may_read"] = scope["may_write"] or _matches(token, access.viewer_token)
        # The dashboard's page is itself the refusal, and asks for the token.
        if not scope["may_read"] and scope["path"] != "/":
            problem = "the token is wrong" if token else "this server needs a token"
            raise Refusal(Code.UNAUTHORIZED, f"{problem}; send it as 'Authorization: Bearer <token>'")
        if self._connections >= limits.MAX_CONNECTIONS:
            raise Refusal(Code.SERVER_FULL, f"a server takes up to {limits.MAX_CONNECTIONS} connections")


async def require_writer(connection: HTTPConnection) -> None:
    """For the routes that change a learner or give away its raw samples."""
    if not connection.scope["may_write"]:
        raise Refusal(Code.FORBIDDEN, "the viewer's token can change nothing, and cannot export a snapshot")


def _matches(presented: bytes, token: str | None) -> bool:
    return token is not None and compare_digest(presented, token.encode())


def _is_ours(host: str, names: tuple[str, ...]) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or name in names or ip_address(name).is_loopback
    except ValueError:
        return False
