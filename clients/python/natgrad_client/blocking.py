"""The blocking client: the asyncio client's own code, over a transport that never suspends."""

from collections.abc import Callable, Coroutine, Generator, Iterable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar

from numpy.typing import ArrayLike

from natgrad_client.learners import TIMEOUT, URL, AsyncClient, AsyncLearner
from natgrad_client.stream import WINDOW, AsyncStream
from natgrad_client.transport import Transport
from natgrad_service.protocol.chunks import Result
from natgrad_service.protocol.messages import Ready

if TYPE_CHECKING:
    from ssl import SSLContext

P = ParamSpec("P")
T = TypeVar("T")


def finish(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never suspends."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return stop.value  # type: ignore[no-any-return]
    raise RuntimeError("the blocking client cannot wait for an event loop; use AsyncClient")


def _blocking(
    method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Any, P], T]:
    """The same method, with the same signature and docstring, on the wrapper of its object."""

    @wraps(method)
    def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return finish(method(self._inner, *args, **kwargs))

    return call


class Stream:
    """The one writer of a learner. It serves one thread at a time."""

    def __init__(self, inner: AsyncStream) -> None:
        self._inner = inner

    process = _blocking(AsyncStream.process)
    drain = _blocking(AsyncStream.drain)
    update = _blocking(AsyncStream.update)
    flush = _blocking(AsyncStream.flush)
    sync = _blocking(AsyncStream.sync)
    close = _blocking(AsyncStream.close)
    __exit__ = _blocking(AsyncStream.__aexit__)

    @property
    def ready(self) -> Ready:
        """The server's greeting: the learner as it was when the stream opened."""
        return self._inner.ready

    @property
    def position(self) -> int:
        """The stream index that the next chunk will start at."""
        return self._inner.position

    @property
    def durable(self) -> int:
        """The rows that are known to survive a crash of the server."""
        return self._inner.durable

    def map(
        self, chunks: Iterable[ArrayLike], *, window: int = WINDOW, iq: bool = False
    ) -> Generator[Result, None, None]:
        """The result of each chunk, in order, with up to `window` in flight. See `AsyncStream.map`."""
        results = self._inner.map(chunks, window=window, iq=iq)
        try:
            while True:
                yield finish(results.asend(None))
        except StopAsyncIteration:
            return
        finally:
            finish(results.aclose())

    def __enter__(self) -> Self:
        return self


class Learner:
    """A learner on a server. A method's `force` ends the stream that is writing to it, if any."""

    def __init__(self, inner: AsyncLearner) -> None:
        self._inner = inner
        self.id = inner.id

    info = _blocking(AsyncLearner.info)
    update = _blocking(AsyncLearner.update)
    weights = _blocking(AsyncLearner.weights)
    trace = _blocking(AsyncLearner.trace)
    snapshot = _blocking(AsyncLearner.snapshot)
    reset = _blocking(AsyncLearner.reset)
    delete = _blocking(AsyncLearner.delete)

    def stream(self, *, outputs: Sequence[str] | None = None, force: bool = False) -> Stream:
        """Become the learner's writer. `outputs` names the arrays wanted."""
        return Stream(finish(self._inner.stream(outputs=outputs, force=force).open()))


class _OverBlockingTransport(AsyncClient):
    def _open_transport(self) -> Transport:
        from natgrad_client.blocking_transport import BlockingTransport

        return BlockingTransport(self._endpoint)


class Client:
    """A natgrad server. `timeout` is the longest silence or outage to bear; `tls` serves an https URL."""

    def __init__(
        self,
        url: str = URL,
        *,
        token: str | None = None,
        timeout: float | None = TIMEOUT,
        tls: "SSLContext | None" = None,
    ):
        self._inner = _OverBlockingTransport(url, token=token, timeout=timeout, tls=tls)

    learners = _blocking(AsyncClient.learners)
    close = _blocking(AsyncClient.close)

    def create(self, learner_id: str, /, **settings: Any) -> Learner:
        """A new learner, or the one that already has this id and these settings."""
        return Learner(finish(self._inner.create(learner_id, **settings)))

    def restore(self, learner_id: str, snapshot: bytes, *, force: bool = False) -> Learner:
        """Create or replace a learner from a snapshot, be it the library's or a server's."""
        return Learner(finish(self._inner.restore(learner_id, snapshot, force=force)))

    def learner(self, learner_id: str) -> Learner:
        """A handle on an existing learner. It asks the server nothing."""
        return Learner(self._inner.learner(learner_id))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
