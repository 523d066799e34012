"""Opens a recording with the reader that its suffix calls for."""

import importlib
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from natgrad_cli.formats.columns import listed, pick, signals_of
from natgrad_cli.formats.recording import Block, Recording
from natgrad_cli.problems import Problem

# Modules by name, so that only the one in use is imported. Each has `read(path, channels)`.
READERS = {
    "edf_reader": (".edf", ".bdf"),
    "mne_reader": (".vhdr", ".set", ".fif", ".fif.gz"),
    "xdf_reader": (".xdf", ".xdfz", ".xdf.gz"),
    "audio_reader": (".wav", ".flac"),
    "sigmf_reader": (".sigmf-meta", ".sigmf-data", ".sigmf"),
    "npy_reader": (".npy",),
    "text_reader": (".csv", ".tsv", ".txt", ".dat", ".tab", ".asc"),
}
HEADERS = {".eeg": ".vhdr", ".vmrk": ".vhdr", ".fdt": ".set"}


def open_recording(path: Path, channels: str | None = None, rate: float | None = None) -> Recording:
    """`channels` is the text of `--channels`. `rate` is for a file that does not state its own."""
    reader = _reader_of(path)
    if rate is not None and not 0 < rate < math.inf:
        raise Problem(f"--rate must be above 0, not {rate:g}")
    with _explained(path):
        recording: Recording = importlib.import_module(f"{__package__}.{reader}").read(path, channels)
    if not recording.rows or not recording.columns:
        raise Problem(f"{path} holds no samples")
    recording.files = list(dict.fromkeys([path, *recording.files]))
    _choose_signals(recording, channels)
    if recording.rate is None:
        recording.rate = rate
    elif rate is not None and not math.isclose(rate, recording.rate, rel_tol=1e-6):
        raise Problem(f"{path} has {recording.rate:g} rows a second, not {rate:g}; leave out --rate")
    unguarded = recording.blocks

    def blocks(size: int) -> Iterator[Block]:
        with _explained(path):
            yield from unguarded(size)

    recording.blocks = blocks
    return recording


def _reader_of(path: Path) -> str:
    if not path.is_file():
        raise Problem(f"{path} is not a file" if path.exists() else f"there is no file {path}")
    if not path.stat().st_size:
        raise Problem(f"{path} is empty")
    for reader, suffixes in READERS.items():
        if path.name.lower().endswith(suffixes):
            return reader
    if header := HEADERS.get(path.suffix.lower()):
        raise Problem(f"{path} is one part of a recording; give its header, {path.with_suffix(header)}")
    known = ", ".join(suffix for suffixes in READERS.values() for suffix in suffixes)
    raise Problem(f"the suffix of {path} is not one that natgrad reads: {known}")


def _choose_signals(recording: Recording, channels: str | None) -> None:
    """A reader whose columns depend on `channels` has chosen already, and leaves `signals` filled."""
    columns = recording.columns
    if not recording.signals and channels is not None:
        recording.signals = pick(columns, channels)
    elif not recording.signals:
        recording.signals = signals_of(columns)
    if not recording.signals:
        roles = listed([f"{column.name} ({column.role})" for column in columns])
        raise Problem(f"no column of {recording.path} looks like a signal: {roles}; choose with --channels")
    if text := [columns[index].name for index in recording.signals if columns[index].role == "text"]:
        raise Problem(f"column {text[0]!r} of {recording.path} does not hold numbers")


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    """The libraries raise errors of every type on a damaged file, bare `Exception` among them."""
    try:
        yield
    except Problem:
        raise
    except (OSError, ImportError) as error:
        raise Problem(f"{path} cannot be read: {error}") from error
    except Exception as error:
        cause = " ".join(str(error).split()) or type(error).__name__
        raise Problem(f"{path} is damaged, cut short or not what its suffix says: {cause}") from error
