"""Keeps web pages of other sites away from the learners.

A browser lets any page open a WebSocket to, or post a form at, any address, and says whose page it is in
`Origin`. A page can also point its own name at 127.0.0.1, which makes it same-origin; that shows in `Host`.
"""

from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from natgrad_service import refusals
from natgrad_service.protocol.errors import Code, Refusal


class OriginGuard:
    def __init__(self, app: ASGIApp, loopback: bool) -> None:
        self._app = app
        self._loopback = loopback

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        problem = None if scope["type"] == "lifespan" else self._problem(Headers(scope=scope))
        app = refusals.response(Refusal(Code.FORBIDDEN, problem)) if problem else self._app
        await app(scope, receive, send)

    def _problem(self, headers: Headers) -> str | None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if self._loopback and not _names_loopback(host):
            return f"this server answers to localhost and loopback addresses only, not to Host {host!r:.80}"
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return f"pages from Origin {origin!r:.80} may not use this server"
        return None


def _names_loopback(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ip_address(name).is_loopback
    except ValueError:
        return False
