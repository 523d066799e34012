"""Reads EDF and BDF, in the file's own units and with nothing resampled. MNE reads the annotations."""

import re
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from natgrad_cli.formats.columns import chosen, listed, named
from natgrad_cli.formats.edf_header import NO_START, PADDING, Header, number, read_header
from natgrad_cli.formats.edf_source import EdfSource
from natgrad_cli.formats.mne_reader import annotations_of
from natgrad_cli.formats.recording import Annotation, Column, Recording, gap_rows
from natgrad_cli.problems import Problem, require


def read(path: Path, channels: str | None) -> Recording:
    header = read_header(path)
    kind = "bdf" if header.sample_bytes == 3 else "edf"
    if path.suffix.lower() != f".{kind}":
        raise Problem(f"{path} holds {kind.upper()}; rename it to end in .{kind}")
    records, notes = _count_records(path, header)
    seconds = number(header.general.seconds) or 1
    places = [place for place, channel in enumerate(header.channels) if not channel.is_annotations]
    stored = [header.channels[place] for place in places]
    if not stored:
        raise Problem(f"{path} holds annotations and no signals")
    columns = [named(channel.label, channel.unit) for channel in stored]
    rates = [int(channel.samples) / seconds for channel in stored]
    late, last = (_time_of(record, path, header) for record in (0, records - 1))
    # MNE would join the stretches, and so misplace every later annotation.
    if header.general.variant[3:5] == "+D" and last - late > (records - 1) * seconds + 0.5 / max(rates):
        raise Problem(f"{path} has pauses between its records (EDF+D); convert it to continuous EDF+C first")
    signals = chosen(columns, channels)
    kept = _at_one_rate(path, columns, rates, signals, by_choice=channels is not None)
    if others := [column.name for index, column in enumerate(columns) if index not in kept]:
        notes.append(f"not read, because their rate differs: {listed(others)}")

    for index, channel in enumerate(stored):
        if kind == "bdf" and columns[index].role == "status":
            # BioSemi's status is bits, whatever range the header gives it.
            stored[index] = channel._replace(
                physical_min=channel.digital_min, physical_max=channel.digital_max
            )
    source = EdfSource(path, header, records, {places[index]: stored[index] for index in kept})
    # To 15 digits, which drops the error of a division.
    rate, rows = float(f"{rates[kept[0]]:.15g}"), records * source.samples

    annotations, start = _annotations_and_start(path, kind)
    if annotations and _is_padding(annotations[-1], seconds, rows, rate):
        rows = round(annotations.pop().onset * rate)
    known = start if (header.general.date, header.general.time) != NO_START else None
    return Recording(
        path,
        [columns[index] for index in kept],
        rate,
        rows,
        source.between,
        gaps=gap_rows(annotations, rate),
        signals=[kept.index(index) for index in signals],
        annotations=annotations,
        start=known and known + timedelta(seconds=late),
        notes=notes,
        native=source,
    )


def _annotations_and_start(path: Path, kind: str) -> tuple[list[Annotation], datetime | None]:
    opener = getattr(require("mne", "eeg").io, f"read_raw_{kind}")
    raw = opener(path, stim_channel=None, encoding="latin-1", verbose="error")
    # The standard says UTF-8. Latin-1 passed each byte through, so one bad byte costs one letter.
    annotations = [
        mark._replace(text=mark.text.encode("latin-1").decode("utf-8", "replace"))
        for mark in annotations_of(raw)
    ]
    return annotations, raw.info["meas_date"]


def _is_padding(mark: Annotation, record_seconds: float, rows: int, rate: float) -> bool:
    at_the_end = round((mark.onset + mark.duration) * rate) >= rows - 1
    return mark.text == PADDING and mark.duration < record_seconds and at_the_end


def _at_one_rate(
    path: Path, columns: list[Column], rates: list[float], signals: list[int], by_choice: bool
) -> list[int]:
    """The columns at the signals' rate. Others are left out only once the user has chosen."""
    counts = Counter([rates[index] for index in signals] if by_choice else rates)
    if len(counts) > 1:
        names = np.array([f"{index} ({column.name})" for index, column in enumerate(columns)])
        groups = "; ".join(f"{rate:g} Hz: {listed(names[np.equal(rates, rate)].tolist())}" for rate in counts)
        raise Problem(f"{path} has channels at different rates ({groups}); choose one rate's with --channels")
    return [index for index, rate in enumerate(rates) if rate in counts]


def _count_records(path: Path, header: Header) -> tuple[int, list[str]]:
    whole, rest = divmod(path.stat().st_size - header.place(0), header.place(1) - header.place(0))
    stated = int(header.general.records)
    if whole < max(stated, 1):
        raise Problem(f"{path} is cut short: it holds {whole} whole records, and its header says {stated}")
    notes = [f"the header says {stated} records; the file's {whole} were read"] if stated != whole else []
    return whole, notes + (["the last record is cut short, and was not read"] if rest else [])


def _time_of(record: int, path: Path, header: Header) -> float:
    """Seconds after the header's time, which EDF+ puts first among a record's annotations."""
    for index, channel in enumerate(header.channels):
        if channel.is_annotations:
            with path.open("rb") as file:
                file.seek(header.place(record, index))
                stamp = re.match(rb"[-+][\d.]+", file.read(header.sample_bytes * int(channel.samples)))
            return float(stamp[0]) if stamp else 0
    return 0
