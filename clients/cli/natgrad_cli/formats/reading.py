"""Opens a recording with the reader that its suffix calls for."""

import importlib
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from natgrad_cli.formats.columns import chosen
from natgrad_cli.formats.recording import Array, Recording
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
    with _explained(path):
        recording: Recording = importlib.import_module(f"{__package__}.{reader}").read(path, channels)
    if not recording.rows or not recording.columns:
        raise Problem(f"{path} holds no samples")
    recording.files = list(dict.fromkeys([path, *recording.files]))
    # A reader whose columns depend on `channels` has chosen already.
    recording.signals = recording.signals or chosen(recording.columns, channels)
    for column in (recording.columns[index] for index in recording.signals):
        if column.role == "text":
            raise Problem(f"column {column.name!r} of {path} does not hold numbers")
    if recording.rate is None:
        recording.rate = rate
    elif rate is not None and not math.isclose(rate, recording.rate, rel_tol=1e-6):
        timed = any(column.role == "time" for column in recording.columns)
        fix = "leave out --rate" + ", or name the unit of its times, as in 'time (ms)'" * timed
        raise Problem(f"{path} has {recording.rate:g} rows a second, not {rate:g}; {fix}")
    unguarded = recording.read

    def read(start: int, stop: int) -> Array:
        with _explained(path):
            values = unguarded(start, stop)
        if len(values) < stop - start:
            raise Problem(f"{path} is cut short: it lacks some of its {recording.rows} rows")
        return values

    recording.read = read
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
