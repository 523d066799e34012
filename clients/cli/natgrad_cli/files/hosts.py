"""Where learners run: in this process, or for a while on a server. Both give the same bits."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, NamedTuple, Protocol
from uuid import uuid4

import natgrad
from natgrad.result import Array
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


class OnServer(NamedTuple):
    client: Client

    @contextmanager
    def run(self, origin: Origin) -> Iterator[Running]:
        name = f"file-{uuid4().hex}"
        try:
            if isinstance(origin, bytes):
                learner = self.client.restore(name, origin)
            else:
                learner = self.client.create(name, **origin)
            with learner.stream() as stream:
                yield _Served(learner, stream)
        except BaseException:
            # The learner may not exist, or the server may be gone: the first error is the one to tell.
            with suppress(Refusal, OSError):
                self.client.learner(name).delete(force=True)
            raise
        learner.delete(force=True)


@contextmanager
def open_host(server: str, token: str | None) -> Iterator[Host]:
    if not server:
        yield InProcess()
        return
    with Client(server, token=token) as client:
        yield OnServer(client)
