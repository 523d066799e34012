"""Where learners run: in this process, or for a while on a server. Both give the same bits."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from typing import Any, Protocol
from uuid import uuid4

import natgrad
from natgrad.result import Array
from natgrad_cli.connection import connected
from natgrad_client import Client, Refusal
from natgrad_client.blocking import Learner, Stream

# A new learner's settings, or a snapshot.
Origin = Mapping[str, Any] | bytes


class Running(Protocol):
    """The part of a library learner that the file commands use."""

    @property
    def position(self) -> int: ...
    @property
    def delay(self) -> int: ...
    @property
    def status(self) -> str: ...
    @property
    def eta(self) -> float: ...
    def process(self, chunk: Array, *, gap: bool = False) -> Any: ...
    def flush(self) -> Any: ...
    def update(self, /, **changes: Any) -> Any: ...
    def health(self) -> dict[str, Any]: ...
    def learned(self) -> dict[str, Array]: ...
    def snapshot(self) -> bytes: ...


class Host(Protocol):
    def run(self, origin: Origin) -> AbstractContextManager[Running]: ...


class InProcess:
    @contextmanager
    def run(self, origin: Origin) -> Iterator[Running]:
        yield natgrad.restore(origin) if isinstance(origin, bytes) else natgrad.create(origin)


class _Served:
    def __init__(self, learner: Learner, stream: Stream) -> None:
        self._learner, self._stream = learner, stream
        self.delay = stream.ready.delay

    @property
    def position(self) -> int:
        return self._stream.position

    @property
    def status(self) -> str:
        return self._learner.info().status

    @property
    def eta(self) -> float:
        return self._learner.info().eta

    def process(self, chunk: Array, *, gap: bool = False) -> Any:
        return self._stream.process(chunk, gap=gap)

    def flush(self) -> Any:
        return self._stream.flush()

    def update(self, /, **changes: Any) -> Any:
        return self._stream.update(**changes)

    def health(self) -> dict[str, Any]:
        return self._learner.info().health

    def learned(self) -> dict[str, Array]:
        return self._learner.weights()

    def snapshot(self) -> bytes:
        return self._learner.snapshot()


class OnServer:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._running: list[ExitStack] = []

    @contextmanager
    def run(self, origin: Origin) -> Iterator[Running]:
        name = f"file-{uuid4().hex}"
        with ExitStack() as stack:
            self._running.append(stack)
            stack.callback(self._running.remove, stack)
            stack.callback(self._delete, name)
            if isinstance(origin, bytes):
                learner = self._client.restore(name, origin)
            else:
                learner = self._client.create(name, **origin)
            yield _Served(learner, stack.enter_context(learner.stream()))

    def close(self) -> None:
        """An error in the consumer of a generator leaves that generator's learner running."""
        for stack in self._running[::-1]:
            with suppress(Refusal, OSError):
                stack.close()

    def _delete(self, name: str) -> None:
        # The learner may never have been made, or the server may be gone: that error is the one to tell.
        with suppress(Refusal, OSError):
            self._client.learner(name).delete(force=True)


@contextmanager
def open_host(server: str, token: str | None) -> Iterator[Host]:
    if not server:
        yield InProcess()
        return
    with connected(server, token) as client, closing(OnServer(client)) as host:
        yield host
