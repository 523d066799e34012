"""One learner as the service holds it: in order, under one writer, and never on two threads at once."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any, Protocol, TypeVar

import natgrad
from natgrad.registry import AnyLearner
from natgrad_service.protocol.chunks import Array, Chunk, Event, Result
from natgrad_service.protocol.errors import Code, Refusal
from natgrad_service.protocol.limits import MAX_INTEGER
from natgrad_service.protocol.messages import Info, Summary, Trace, Updated
from natgrad_service.replay import Replay
from natgrad_service.scheduling import run
from natgrad_service.trace import History

T = TypeVar("T")
# The names of the arrays that a caller wants. None is all of them.
Outputs = Sequence[str] | None


class Writer(Protocol):
    def displace(self, reason: Refusal) -> None:
        """Told that it is the writer no longer."""


class Hosted:
    # Learners live in memory, so no row would survive a crash.
    durable = 0

    def __init__(self, learner_id: str, learner: AnyLearner) -> None:
        self.id = learner_id
        self._lock = asyncio.Lock()
        self._writer: Writer | None = None
        self._deleted = False
        self._begin(learner)

    @property
    def position(self) -> int:
        return self._learner.position

    @property
    def is_complex(self) -> bool:
        return self._learner.layout.is_complex

    def require_config(self, config: natgrad.Config) -> None:
        """Refuse a config unless it is the one that the learner began with, or has now."""
        current = self._learner.config
        if config not in (self._first_config, current):
            ours, theirs = current.model_dump(mode="json"), config.model_dump(mode="json")
            name = next(name for name in theirs if theirs[name] != ours.get(name))
            raise Refusal(
                Code.CONFIG_CONFLICT,
                f"learner {self.id!r} exists with {name}={ours.get(name)!r:.80}, not {theirs[name]!r:.80}; "
                "delete it or choose another id",
            )

    def summary(self) -> Summary:
        """Does not wait for a chunk in progress."""
        return Summary(
            id=self.id,
            kind=self._learner.config.kind,
            incarnation=self._incarnation,
            position=self.position,
            durable=self.durable,
            status=self._learner.status,
            streaming=self._writer is not None,
        )

    async def info(self) -> Info:
        return await self._between_chunks(self._info)

    async def trace(self) -> Trace:
        return await self._between_chunks(lambda: self._history.trace())

    async def snapshot(self) -> bytes:
        return await self._between_chunks(lambda: self._learner.snapshot())

    async def weights(self) -> tuple[dict[str, int], dict[str, Array]]:
        """Where the learner stands, and its arrays there."""
        return await self._between_chunks(
            lambda: ({"position": self.position, "incarnation": self._incarnation}, self._learner.learned())
        )

    async def update(self, changes: Mapping[str, Any], writer: Writer | None = None) -> Updated:
        """Anyone may change settings, but a stream only while it is the writer."""
        return await self._between_chunks(lambda: self._update(changes), writer)

    async def flush(self, writer: Writer, outputs: Outputs) -> Result:
        return _select(
            await self._between_chunks(lambda: self._answer(self._learner.flush()), writer), outputs
        )

    async def attach(self, writer: Writer, outputs: Outputs, force: bool) -> Info:
        async with self._seize(force, "another stream took over"):
            self._require_outputs(outputs)
            info = await asyncio.to_thread(self._info)
        # Nothing else has run since the lock was released.
        self._writer = writer
        return info.model_copy(update={"streaming": True})

    def detach(self, writer: Writer) -> None:
        if self._writer is writer:
            self._writer = None

    async def write(self, writer: Writer, chunk: Chunk, outputs: Outputs) -> Result:
        """A chunk from the attached stream."""
        async with self._lock:
            self._require_writer(writer)
            result = await run(self._learner.cost(len(chunk.samples)), self._advance, chunk)
        return _select(result, outputs)

    async def process(self, chunk: Chunk, outputs: Outputs, force: bool) -> Result:
        """A chunk from outside any stream."""
        async with self._seize(force, "a chunk was forced in over HTTP"):
            self._require_outputs(outputs)
            result = await run(self._learner.cost(len(chunk.samples)), self._advance, chunk)
        return _select(result, outputs)

    async def reset(self, force: bool) -> None:
        async with self._seize(force, "the learner was reset"):
            self._begin(await asyncio.to_thread(natgrad.create, self._learner.config), self._first_config)

    async def replace(self, learner: AnyLearner, force: bool) -> None:
        async with self._seize(force, "a snapshot was imported"):
            self._begin(learner)

    async def delete(self, force: bool) -> None:
        async with self._seize(force, "the learner was deleted"):
            self._deleted = True

    def _begin(self, learner: AnyLearner, first_config: natgrad.Config | None = None) -> None:
        self._learner = learner
        self._first_config = first_config or learner.config
        self._incarnation = 1 + secrets.randbelow(MAX_INTEGER)
        self._history = History(learner)
        self._replay = Replay()

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        async with self._lock:
            if self._deleted:
                raise Refusal(Code.NOT_FOUND, f"learner {self.id!r} has been deleted")
            yield

    async def _between_chunks(self, work: Callable[[], T], writer: Writer | None = None) -> T:
        async with self._turn():
            if writer is not None:
                self._require_writer(writer)
            return await asyncio.to_thread(work)

    @asynccontextmanager
    async def _seize(self, force: bool, reason: str) -> AsyncIterator[None]:
        """A turn for work that a stream could not carry on after. If the work fails, the stream stays."""
        async with self._turn():
            if self._writer is not None and not force:
                message = (
                    f"a stream is writing to learner {self.id!r}; close it, or pass force=true to end it"
                )
                raise Refusal(Code.WRITER_ATTACHED, message)
            yield
            if self._writer is not None:
                self._writer.displace(Refusal(Code.DISPLACED, f"this stream was ended because {reason}"))
                self._writer = None

    def _advance(self, chunk: Chunk) -> Result:
        position = self._learner.position
        if chunk.incarnation is not None and chunk.incarnation != self._incarnation:
            message = f"the chunk is for incarnation {chunk.incarnation}; this is {self._incarnation}"
            raise Refusal(Code.WRONG_INCARNATION, f"{message}: the learner was reset or replaced", position)
        if chunk.start is not None and chunk.start != position:
            if chunk.start < position:
                return self._replay.recall(chunk, position)
            message = f"the chunk starts at row {chunk.start}, but the next row is {position}"
            raise Refusal(Code.HOLE, f"{message}; if rows were lost, start there and set gap", position)
        result = self._answer(self._learner.process(chunk.samples, gap=chunk.gap))
        self._replay.keep(chunk, result)
        self._history.record(result.position, result.events)
        return result

    def _answer(self, out: natgrad.Result) -> Result:
        events = [Event(e.row, e.code, e.message, e.data) for e in out.events] if out.events else []
        return Result(
            out.start, out.output_start, out.arrays, events, self.position, self.durable, self._incarnation
        )

    def _update(self, changes: Mapping[str, Any]) -> Updated:
        learner = self._learner
        learner.update(**changes)
        config = learner.config.model_dump(mode="json")
        return Updated(effective_at=learner.position, config=config, outputs=list(learner.layout.outputs))

    def _info(self) -> Info:
        learner, layout = self._learner, self._learner.layout
        return Info(
            **dict(self.summary()),
            config=learner.config.model_dump(mode="json"),
            eta=learner.eta,
            health=learner.health(),
            columns=layout.columns,
            complex=layout.is_complex,
            outputs=list(layout.outputs),
            delay=learner.delay,
            decimation=layout.decimation,
        )

    def _require_writer(self, writer: Writer) -> None:
        if self._writer is not writer:
            raise Refusal(Code.DISPLACED, "this stream is no longer the learner's writer")

    def _require_outputs(self, outputs: Outputs) -> None:
        offered = self._learner.layout.outputs
        for name in outputs or ():
            if name not in offered:
                message = f"no output {name!r:.80}; this learner gives {', '.join(offered)}"
                raise Refusal(Code.UNKNOWN_OUTPUT, message)


def _select(result: Result, outputs: Outputs) -> Result:
    if outputs is None:
        return result
    return replace(result, arrays={name: array for name, array in result.arrays.items() if name in outputs})
