"""The progress bar, on stderr."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console


class Bar:
    """One line that shows the present stage. A stage of unknown length pulses."""

    def __init__(self, display: progress.Progress) -> None:
        self._display, self._task = display, display.add_task("Opening", total=None)

    def stage(self, name: str, rows: int | None = None) -> None:
        self._display.remove_task(self._task)
        self._task = self._display.add_task(name, total=rows)

    def advance(self, rows: int) -> None:
        self._display.advance(self._task, rows)


@contextmanager
def progress_bar() -> Iterator[Bar]:
    console = Console(stderr=True)
    columns = (
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )
    # Its own thread draws it, so it keeps moving while a kernel compiles.
    with progress.Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as display:
        yield Bar(display)
