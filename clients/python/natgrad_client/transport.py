"""What the client's logic needs of the network. One implementation blocks; the other uses asyncio."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from pydantic import ValidationError

from natgrad_service.protocol.messages import Error
from natgrad_service.protocol.tokens import check_token

if TYPE_CHECKING:
    from ssl import SSLContext

# How long to wait for the server's side of a goodbye.
CLOSE_SECONDS = 5.0
# A stream on which this many of the server's pings in a row fail to arrive is dead.
MISSED_PINGS = 4


class ConnectionLost(ConnectionError):
    """The server could not be reached, went away, or did not answer in time."""


@dataclass(frozen=True)
class Endpoint:
    url: str
    timeout: float | None
    tls: "SSLContext | None"
    token: str | None = field(repr=False)

    def __post_init__(self) -> None:
        if not self.url.startswith(("http://", "https://")):
            raise ValueError(f"expected a URL such as http://127.0.0.1:8000, got {self.url!r}")

    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {check_token(self.token)}"} if self.token else {}

    def socket_url(self, target: str) -> str:
        return "ws" + self.url.removeprefix("http") + target

    def http_options(self) -> dict[str, Any]:
        # Proxy variables are ignored: they would send even loopback traffic, and so raw samples, elsewhere.
        return {
            "base_url": self.url,
            "timeout": self.timeout,
            "verify": self.tls or True,
            "trust_env": False,
            "headers": self.headers(),
        }

    def unreachable(self, cause: BaseException) -> ConnectionLost:
        return ConnectionLost(f"no answer from a natgrad server at {self.url}: {str(cause) or repr(cause)}")

    def silent(self, seconds: float | None) -> ConnectionLost:
        return ConnectionLost(f"the server at {self.url} has not answered for {seconds} s")

    def closed(self, farewell: object) -> ConnectionLost:
        return ConnectionLost(f"the server at {self.url} closed the stream: {farewell or 'connection cut'}")

    def refused(self, status: int, body: bytes | bytearray) -> Exception:
        """What an HTTP error stands for. One in another format is a proxy's, or another program's."""
        try:
            return Error.model_validate_json(body).refusal()
        except ValidationError:
            return ConnectionLost(f"{self.url} answered with HTTP {status}: {bytes(body[:200])!r}")


class Link(Protocol):
    """An open WebSocket. It goes on reading while it sends, so two full pipes cannot wait for each other."""

    async def send(self, message: bytes | str) -> None:
        """A closed socket is left for `receive` to report, after the messages that came before the close."""

    async def receive(self) -> bytearray | str: ...

    async def poll(self) -> bytearray | str | None:
        """A message, if one has arrived."""

    async def close(self) -> None: ...

    def abort(self) -> None:
        """Hang up without a goodbye."""


class Transport(Protocol):
    async def request(
        self, method: str, target: str, body: bytes | None, content_type: str
    ) -> tuple[int, bytes]:
        """The status and the body of the response."""

    async def connect(self, target: str) -> Link: ...

    async def pause(self, seconds: float) -> None: ...

    async def close(self) -> None: ...
