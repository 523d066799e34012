"""Reads EDF and BDF through MNE, in the file's own units and with nothing resampled."""

import re
from collections import Counter
from datetime import timedelta
from pathlib import Path

import numpy as np

from natgrad_cli.formats.columns import listed, named, pick, signals_of
from natgrad_cli.formats.edf_header import NO_START, PADDING, Header, number, read_header
from natgrad_cli.formats.edf_source import EdfSource
from natgrad_cli.formats.mne_reader import from_raw
from natgrad_cli.formats.recording import Column, Recording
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
    signals = signals_of(columns) if channels is None else pick(columns, channels)
    kept = _at_one_rate(path, columns, rates, signals, chosen=channels is not None)
    if others := [column.name for index, column in enumerate(columns) if index not in kept]:
        notes.append(f"not read, because their rate differs: {listed(others)}")

    # Without a `stim_channel`, since MNE would drop its upper bits.
    opener = getattr(require("mne", "eeg").io, f"read_raw_{kind}")
    raw = opener(path, stim_channel=None, exclude=others, encoding="latin-1", verbose="error")
    # MNE has no public way to what it multiplied each unit by.
    factors = np.array(raw._raw_extras[0]["units"], float)
    for place, index in enumerate(kept):
        if kind == "bdf" and columns[index].role == "status":
            # BioSemi's status is bits, whatever range the header gives it.
            extras = raw._raw_extras[0]
            extras["cal"][place], extras["offsets"][place] = 1, 0
            bits = {"physical_min": stored[index].digital_min, "physical_max": stored[index].digital_max}
            stored[index] = stored[index]._replace(**bits)

    rate, marks = raw.info["sfreq"], raw.annotations
    padding = 0
    if len(marks) and marks.description[-1] == PADDING and marks.duration[-1] < seconds:
        end = round((marks.onset[-1] + marks.duration[-1]) * rate)
        if end >= raw.n_times - 1:
            padding = int(raw.n_times - round(marks.onset[-1] * rate))
            marks.delete(len(marks) - 1)
    recording = from_raw(path, raw, [columns[index] for index in kept], factors, padding)
    # The standard says UTF-8. Latin-1 above passed each byte through, so one bad byte costs one letter.
    recording.annotations = [
        mark._replace(text=mark.text.encode("latin-1").decode("utf-8", "replace"))
        for mark in recording.annotations
    ]
    known = recording.start if (header.general.date, header.general.time) != NO_START else None
    recording.start = known and known + timedelta(seconds=late)
    recording.signals = [kept.index(index) for index in signals]
    recording.notes = notes
    recording.native = EdfSource(path, header, records, {places[index]: stored[index] for index in kept})
    return recording


def _at_one_rate(
    path: Path, columns: list[Column], rates: list[float], signals: list[int], chosen: bool
) -> list[int]:
    """The columns at the signals' rate. Others are left out only once the user has chosen."""
    counts = Counter([rates[index] for index in signals] if chosen else rates)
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
