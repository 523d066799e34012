"""The contract that every kind of learner fulfils, and all that the service knows of one."""

import threading
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Generic, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from natgrad.chunk import Layout
from natgrad.config import Config
from natgrad.result import Array, Event, Result, Status
from natgrad.snapshot import Header, fill, pack
from natgrad.state import copy_state, named_arrays, require_counts

ConfigT = TypeVar("ConfigT", bound=Config)
StateT = TypeVar("StateT")
Step = tuple[dict[str, Array], list[Event]]


class Learner(ABC, Generic[ConfigT, StateT]):
    """A config, a state made of arrays, and a step that carries the state through a chunk."""

    config_type: ClassVar[type[Config]]
    # Small settings that between them reach every compiled variant of the kernel. They warm the
    # kernels, and the shared tests check the laws on each.
    examples: ClassVar[tuple[dict[str, Any], ...]]
    # How the names start of those parts of the state that follow from the config alone.
    _fixed: ClassVar[tuple[str, ...]] = ()

    def __init__(self, /, **settings: Any) -> None:
        self._config = cast("ConfigT", self.config_type.parse(settings))
        self._position = 0
        # Kernels release the GIL and check no bounds, so two threads must never share a step.
        self._lock = threading.Lock()
        self._state = self._initial_state()
        self._layout = self._describe()
        self._configure(None)

    @property
    def config(self) -> ConfigT:
        return self._config

    @property
    def layout(self) -> Layout:
        return self._layout

    @property
    def position(self) -> int:
        """Rows consumed so far."""
        return self._position

    @property
    def nbytes(self) -> int:
        """The size of the state, and so nearly that of a snapshot. Memory is taken up as it is used."""
        return sum(array.nbytes for _, array in named_arrays(self._state))

    @property
    def delay(self) -> int:
        """Input rows by which `signals` lag the input."""
        return 0

    @property
    @abstractmethod
    def status(self) -> Status: ...

    @property
    @abstractmethod
    def eta(self) -> float:
        """The learning rate now in force."""

    @abstractmethod
    def learned(self) -> dict[str, Array]:
        """Copies of the learned arrays, by name."""

    @abstractmethod
    def health(self) -> dict[str, Any]:
        """Cheap diagnostics as finite JSON values. Every kind reports `bad_rows`."""

    @abstractmethod
    def cost(self, rows: int) -> float:
        """A rough upper estimate of the seconds that the next `rows` rows will take."""

    def process(self, chunk: ArrayLike, *, gap: bool = False) -> Result:
        """Emit each row with the weights then in force, and learn from it.

        `gap` says that rows were lost before this chunk: weights are kept and filters start afresh.
        """
        rows = self._layout.accept(chunk)
        with self._lock:
            start = self._position
            arrays, events = self._step(rows, gap)
            self._position = start + len(rows)
        return Result(start, -(-start // self._layout.decimation), arrays, events)

    def flush(self) -> Result:
        """The last `delay` rows, as if silence followed. The state stays as it is."""
        silence = np.zeros((self.delay, self._layout.columns))
        if not self.delay:
            return self.process(silence)
        twin = type(self)(**dict(self._config))
        with self._lock:
            copy_state(self._state, twin._state)
            twin._position = self._position
        twin.update(frozen=True)
        return twin.process(silence)

    def update(self, /, **changes: Any) -> None:
        """Change live settings, from the next row on."""
        with self._lock:
            previous, self._config = self._config, self._config.changed(changes)
            self._layout = self._describe()
            self._configure(previous)

    def snapshot(self) -> bytes:
        """The whole learner as bytes, for `natgrad.restore`."""
        with self._lock:
            return pack(self._config.model_dump(mode="json"), self._position, self._state)

    @classmethod
    def from_snapshot(cls, header: Header, payload: memoryview) -> "Learner[ConfigT, StateT]":
        learner = cls(**header.config)
        fill(learner._state, header, payload, cls._fixed)
        learner._position = header.position
        require_counts(learner._state)
        learner._check_state()
        return learner

    def __reduce__(self) -> tuple[Any, ...]:
        from natgrad.registry import restore

        return restore, (self.snapshot(),)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} at row {self._position}, {self.status}>"

    @abstractmethod
    def _describe(self) -> Layout:
        """The layout under the current config."""

    @abstractmethod
    def _initial_state(self) -> StateT:
        """Arrays whose shapes depend on the fixed settings alone. They are only ever changed in place."""

    @abstractmethod
    def _configure(self, previous: ConfigT | None) -> None:
        """Write the live settings into the state. `previous` is None for a new learner."""

    @abstractmethod
    def _step(self, rows: Array, gap: bool) -> Step:
        """Run the kernel over accepted rows, perhaps none. Raise `ChunkError` only before any change."""

    @abstractmethod
    def _check_state(self) -> None:
        """Raise `SnapshotError` unless every index and count of a restored state is in range.

        `_fixed` is checked already, and no integer is negative. Require only what no stream can break:
        where one might overflow a float, the code that reads that float must bear any value instead.
        """
