"""Writes a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from natgrad_cli.problems import Problem


def folder_beside(path: Path) -> TemporaryDirectory[str]:
    """On its file system: a rename is atomic only within one, and the system's folder may be in memory."""
    try:
        return TemporaryDirectory(prefix=".natgrad-", dir=path.parent, ignore_cleanup_errors=True)
    except OSError as error:
        raise Problem(f"{path} cannot be written: {error.strerror}") from None


@contextmanager
def staged(path: Path, durable: bool = False) -> Iterator[Path]:
    """A draft, which takes the place of `path` on leaving. Any parts written beside the draft go with it."""
    with folder_beside(path) as folder:
        yield Path(folder, path.name)
        # The named file comes last, so that it never points to parts that are not there yet.
        parts = sorted(Path(folder).iterdir(), key=lambda part: part.name == path.name)
        for part in parts:
            older = path.with_name(part.name)
            # Or a power cut soon after the rename could leave neither the old file nor the new.
            if durable or older.exists():
                with part.open("rb+") as file:
                    os.fsync(file.fileno())
            if older.exists():
                shutil.copymode(older, part)
        for part in parts:
            part.replace(path.with_name(part.name))


def write_whole(path: Path, content: bytes) -> None:
    with staged(path, durable=True) as draft:
        draft.write_bytes(content)
