"""One incarnation of a learner, with what the service remembers of it. No I/O, and no asyncio."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Self

from pydantic_core import from_json, to_json

import natgrad
from natgrad.registry import AnyLearner
from natgrad_service.protocol import frames
from natgrad_service.protocol.chunks import Chunk, Event, Result
from natgrad_service.protocol.errors import Code, Refusal
from natgrad_service.protocol.messages import Trace
from natgrad_service.replay import Replay, is_confirmed
from natgrad_service.storage.records import Entry, Tag
from natgrad_service.storage.store import new_number
from natgrad_service.trace import History


class Run:
    def __init__(
        self,
        learner: AnyLearner,
        first_config: natgrad.Config | None = None,
        incarnation: int | None = None,
        trace: Trace | None = None,
    ) -> None:
        self.learner = learner
        self.first_config = first_config or learner.config
        self.incarnation = incarnation or new_number()
        self.nbytes = learner.nbytes
        self.history = History(learner, trace)
        self.replay = Replay()
        self.durable = learner.position

    @classmethod
    def restored(cls, incarnation: int, entries: Iterator[Entry]) -> Self:
        """From a checkpoint and the log since."""
        snapshot, first_config, trace = (next(entries)[1] for _ in range(3))
        first = natgrad.parse_config(from_json(first_config))
        run = cls(natgrad.restore(snapshot), first, incarnation, Trace.model_validate_json(trace))
        for tag, data in entries:
            if tag == Tag.UPDATE:
                run.learner.update(**from_json(data))
                continue
            chunk = frames.decode_request(data)
            assert isinstance(chunk, Chunk)
            if tag == Tag.UNCONFIRMED_CHUNK:
                run.replay.keep(chunk, frames.decode_result(next(entries)[1]))
            else:
                if chunk.confirmed is not None:
                    run.confirm(chunk.confirmed)
                run.file(chunk, run.learn(chunk))
        run.durable = run.learner.position
        return run

    def checkpoint(self) -> Callable[[], list[Entry]]:
        """Takes the state now. What it returns leaves out results that have been confirmed meanwhile."""
        state = [
            (Tag.SNAPSHOT, self.learner.snapshot()),
            (Tag.FIRST_CONFIG, self.first_config.model_dump_json().encode()),
            (Tag.TRACE, self.history.trace().model_dump_json().encode()),
        ]
        replay, kept = self.replay, list(self.replay.kept)
        return lambda: [*state, *self._unconfirmed(kept, replay.confirmed)]

    def confirm(self, row: int) -> None:
        """A sender cannot have results of rows that are still to come."""
        self.replay.confirm(min(row, self.learner.position))

    def earlier_answer(self, chunk: Chunk) -> Result | None:
        """None if the chunk is the next one to learn. Refuses one that is neither that nor a repeat."""
        position = self.learner.position
        if chunk.incarnation is not None and chunk.incarnation != self.incarnation:
            raise self.wrong_incarnation(chunk.incarnation)
        if chunk.start is not None and chunk.start != position:
            if chunk.start < position:
                return self.replay.recall(chunk, chunk.start, position)
            message = f"the chunk starts at row {chunk.start}, but the next row is {position}"
            raise Refusal(Code.HOLE, f"{message}; if rows were lost, start there and set gap", position)
        if chunk.confirmed is not None:
            self.confirm(chunk.confirmed)
            self.replay.require_room(chunk)
        return None

    def learn(self, chunk: Chunk) -> Result:
        """Its result must be filed before the next chunk."""
        return self.answer(self.learner.process(chunk.samples, gap=chunk.gap))

    def file(self, chunk: Chunk, result: Result) -> None:
        self.replay.keep(chunk, result)
        self.history.record(result.position, result.events)

    def answer(self, out: natgrad.Result) -> Result:
        events = [Event(e.row, e.code, e.message, e.data) for e in out.events] if out.events else []
        position = self.learner.position
        return Result(
            out.start, out.output_start, out.arrays, events, position, self.durable, self.incarnation
        )

    def frame(self, chunk: Chunk) -> bytes:
        """An accepted chunk, as it is stored."""
        if chunk.frame is not None:
            return chunk.frame
        return frames.encode_chunk(
            replace(chunk, samples=chunk.samples.reshape(-1, self.learner.layout.columns))
        )

    def update_entry(self, changes: Mapping[str, Any]) -> Entry:
        """Refuses what the learner would."""
        settings = self.learner.config.changed(changes).model_dump(mode="json")
        return Tag.UPDATE, to_json({name: settings[name] for name in changes})

    def wrong_incarnation(self, expected: int) -> Refusal:
        message = f"expected incarnation {expected}, but this is {self.incarnation}"
        return Refusal(
            Code.WRONG_INCARNATION, f"{message}: the learner was reset or replaced", self.learner.position
        )

    def _unconfirmed(self, kept: Iterable[tuple[Chunk, Result]], confirmed: int) -> Iterator[Entry]:
        for chunk, result in kept:
            if not is_confirmed(result, confirmed):
                yield Tag.UNCONFIRMED_CHUNK, self.frame(chunk)
                yield Tag.UNCONFIRMED_RESULT, frames.encode_result(result)
