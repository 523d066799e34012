"""Writes an output whole or not at all, with the writer that its suffix calls for."""

import importlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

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
    with ExitStack() as cleanup:
        # Beside the output, since a rename is atomic only within one file system.
        try:
            stage = Path(tempfile.mkdtemp(prefix=".natgrad-", dir=path.parent))
        except OSError as error:
            raise Problem(f"{path} cannot be written: {error.strerror}") from None
        cleanup.callback(shutil.rmtree, stage, ignore_errors=True)
        with ExitStack() as handles:
            output = writer(Plan(stage / path.name, source, columns, rate, rows, is_complex), handles)
            yield output
            if output.written != rows:
                raise Problem(f"{path} was not written: {output.written} rows came instead of {rows}")
            output.finish()
        _publish(stage, path, source)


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


def _publish(stage: Path, path: Path, source: Recording) -> None:
    # The named file comes last, so that it never points to parts that are not there yet.
    parts = sorted(stage.iterdir(), key=lambda part: part.name == path.name)
    for part in parts:
        target = path.with_name(part.name)
        check_target(target, source)
        if target.exists():
            shutil.copymode(target, part)
            # Or a power cut soon after the rename could leave neither the old file nor the new.
            with part.open("rb+") as file:
                os.fsync(file.fileno())
    for part in parts:
        part.replace(path.with_name(part.name))
