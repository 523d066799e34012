"""What every writer does: leaves out, and says so, what its format has no place for."""

from abc import ABC, abstractmethod
from contextlib import ExitStack, closing
from pathlib import Path
from typing import ClassVar, NamedTuple

from numpy.typing import DTypeLike

from natgrad_cli.formats.columns import listed, numbered
from natgrad_cli.formats.recording import GAP, Annotation, Block, Column, Recording, gap_rows
from natgrad_cli.formats.spool import Spool
from natgrad_cli.problems import Problem


class Plan(NamedTuple):
    path: Path
    source: Recording
    columns: list[Column]
    rate: float | None
    rows: int
    is_complex: bool


class Output(ABC):
    # Which of "names", "units", "rate", "annotations" and "start time" the format has a place for.
    keeps: tuple[str, ...]
    holds_complex: ClassVar[bool] = False

    def __init__(self, plan: Plan, handles: ExitStack) -> None:
        """`handles` closes what the writer opens, however the writing ends."""
        self.plan = plan
        self.format = plan.path.suffix[1:].upper().split("-")[0]
        self.notes: list[str] = []
        self.written = 0
        self.annotations = list(plan.source.annotations)
        self._gaps = set(gap_rows(self.annotations, plan.rate or 0))
        if plan.is_complex and not self.holds_complex:
            raise Problem(f"{self.format} cannot hold complex samples; write .sigmf-meta, .npy or .csv")
        self._kept = [index for index, column in enumerate(plan.columns) if self.holds(column)]
        # Where in the input each column is, if it is there.
        origins = _origins(plan.columns, plan.source.columns)
        self.origins = [origins[index] for index in self._kept]
        self.columns = [plan.columns[index] for index in self._kept]
        if not self.columns or not plan.rows:
            raise Problem(f"there is nothing to write that {self.format} can hold")
        if left_out := [column.name for column in plan.columns if not self.holds(column)]:
            self.notes.append(f"{self.format} cannot hold these columns, which CSV can: {listed(left_out)}")
        self.begin(handles)
        if lost := [part for part, present in self._parts().items() if present and part not in self.keeps]:
            self.notes.append(f"{self.format} does not keep the {', '.join(lost)}")

    @staticmethod
    def files(path: Path) -> list[Path]:
        return [path]

    def holds(self, column: Column) -> bool:
        return column.role != "text"

    def needed_rate(self) -> float:
        if self.plan.rate is None:
            raise Problem(f"{self.format} needs a rate, and the input states none; give --rate")
        return self.plan.rate

    def new_spool(self, handles: ExitStack, dtype: DTypeLike = float) -> Spool:
        """Beside the output, since the system's temporary folder may be held in memory."""
        return handles.enter_context(closing(Spool(len(self.columns), self.plan.path.parent, dtype)))

    def write(self, block: Block) -> None:
        if block.values.shape[1:] != (len(self.plan.columns),):
            raise ValueError(f"a block of shape {block.values.shape} for {len(self.plan.columns)} columns")
        if block.gap and self.plan.rate and self.written not in self._gaps:
            self.annotations.append(Annotation(self.written / self.plan.rate, 0.0, GAP))
        if len(self._kept) < len(self.plan.columns):
            block = Block(block.values[:, self._kept], block.gap)
        if len(block.values):
            self.append(block)
        self.written += len(block.values)

    def _parts(self) -> dict[str, object]:
        return {
            "names": self.columns != numbered(len(self.columns)),
            "units": any(column.unit for column in self.columns),
            "rate": self.plan.rate,
            "annotations": self.annotations,
            "start time": self.plan.source.start,
        }

    @abstractmethod
    def begin(self, handles: ExitStack) -> None:
        """Refuses what the format cannot hold, and opens its files."""

    @abstractmethod
    def append(self, block: Block) -> None: ...

    @abstractmethod
    def finish(self) -> None:
        """Completes the file, once every row has come."""


def _origins(columns: list[Column], known: list[Column]) -> list[int | None]:
    """Columns that share a name are matched in order."""
    places: dict[Column, list[int]] = {}
    for index, column in enumerate(known):
        places.setdefault(column, []).append(index)
    return [places[column].pop(0) if places.get(column) else None for column in columns]
