"""Writes an output whole or not at all, with the writer that its suffix calls for."""

import importlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from natgrad_cli.atomic import staged
from natgrad_cli.formats.output import Output, Plan
from natgrad_cli.formats.recording import Column, Recording
from natgrad_cli.problems import Problem

# Modules by name, so that only the one in use is imported. Each has a `Writer`.
WRITERS = {
    ".npy": "npy_writer",
    ".csv": "text_writer",
    ".tsv": "text_writer",
    ".txt": "text_writer",
    ".wav": "audio_writer",
    ".flac": "audio_writer",
    ".edf": "edf_writer",
    ".bdf": "edf_writer",
    ".fif": "fif_writer",
    ".sigmf-meta": "sigmf_writer",
    ".sigmf-data": "sigmf_writer",
}


@contextmanager
def open_output(
    path: Path,
    source: Recording,
    columns: list[Column],
    rate: float | None,
    rows: int,
    is_complex: bool = False,
) -> Iterator[Output]:
    """Refuses on entering what cannot be written. The file appears, and `notes` is complete, on leaving."""
    suffix = path.suffix.lower()
    if suffix not in WRITERS:
        raise Problem(f"the suffix of {path} is not one that natgrad writes: {', '.join(WRITERS)}")
    writer: type[Output] = importlib.import_module(f"{__package__}.{WRITERS[suffix]}").Writer
    for target in writer.files(path):
        check_target(target, source)
    with staged(path) as draft:
        with ExitStack() as handles:
            output = writer(Plan(draft, source, columns, rate, rows, is_complex), handles)
            yield output
            if output.written != rows:
                raise Problem(f"{path} was not written: {output.written} rows came instead of {rows}")
            output.finish()
        for part in draft.parent.iterdir():  # MNE splits a long FIF into parts of its own naming.
            check_target(path.with_name(part.name), source)


def check_target(path: Path, source: Recording) -> None:
    """Refuses a path that no output may take."""
    if not path.parent.is_dir():
        raise Problem(f"there is no folder {path.parent}")
    if not path.exists():
        return
    if any(file.exists() and path.samefile(file) for file in [source.path, *source.files]):
        raise Problem(f"{path} is part of the input; choose another name for the output")
    if not path.is_file():
        raise Problem(f"{path} is not a file; choose another name for the output")
