"""Passes of a learner over a recording."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from natgrad.result import Array, Event
from natgrad_cli.files.hosts import Host, Running
from natgrad_cli.files.progress import Bar
from natgrad_cli.formats.recording import Recording

_TRACE_POINTS = 2000


@dataclass(eq=False)
class Model:
    """A learner as it was after `row` rows."""

    row: int
    status: str
    health: dict[str, Any]
    # An ICA is its matrices. The filtering kinds are kept whole, and on disk, since there may be many.
    weights: dict[str, Array]
    snapshot: Path


@dataclass
class History:
    """The events of a stream, and its η at every `step`-th row."""

    step: int
    events: list[Event] = field(default_factory=list)
    eta: list[float] = field(default_factory=list)

    @classmethod
    def of(cls, rows: int) -> "History":
        return cls(rows // _TRACE_POINTS + 1)

    def add(self, result: Any) -> None:
        self.events += result.events
        self.eta += result.eta[-result.start % self.step :: self.step].tolist()

    def rows_of(self, code: str, start: int = 0, stop: float = np.inf) -> list[int]:
        return [event.row for event in self.events if event.code == code and start < event.row <= stop]


class Lessons:
    """Learns from a recording, as often as is needed.

    A learner is deterministic, so its state at any row is had by running it again. That spares a recording
    with one stationary stretch, the usual kind, the cost of checkpoints.
    """

    def __init__(
        self, host: Host, settings: dict[str, Any], recording: Recording, bar: Bar, scratch: Path
    ) -> None:
        """`recording` has the learner's columns alone. Snapshots are kept in `scratch`."""
        self.scratch = scratch
        self.host, self.settings, self.recording, self.bar = host, settings, recording, bar
        self.history = History.of(recording.rows)
        self._models: dict[int, Model] = {}

    def stream(self, name: str) -> Iterator[tuple[Array, Any]]:
        """The first pass: each chunk with its result, and at last no rows with the flush of any delay."""
        self.bar.stage("Compiling kernels, unless they are cached")
        with self.host.run(self.settings) as learner:
            self.bar.stage(name, self.recording.rows)
            for rows, result in self._feed(learner, self.recording.rows):
                self.history.add(result)
                yield rows, result
            self._keep(learner)
            if learner.delay:
                yield np.empty((0, len(self.recording.columns))), learner.flush()

    @property
    def final(self) -> Model:
        return self._models[self.recording.rows]

    def models_at(self, rows: Iterable[int]) -> Callable[[int], Model]:
        if missing := sorted(set(rows) - set(self._models)):
            self.bar.stage("Learning each stretch", missing[-1])
            with self.host.run(self.settings) as learner:
                for row in missing:
                    for _ in self._feed(learner, row):
                        pass
                    self._keep(learner)
        return self._models.__getitem__

    def _feed(self, learner: Running, stop: int) -> Iterator[tuple[Array, Any]]:
        for block in self.recording.blocks(learner.position, stop):
            yield block.values, learner.process(block.values, gap=block.gap)
            self.bar.advance(len(block.values))

    def _keep(self, learner: Running) -> None:
        row, weights = learner.position, {}
        path = self.scratch / f"{row}.snapshot"
        if self.settings["kind"] == "ica":
            weights = learner.learned()
        else:
            path.write_bytes(learner.snapshot())
        self._models[row] = Model(row, learner.status, learner.health(), weights, path)
