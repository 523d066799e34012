"""Reads EDF and BDF through MNE, in the file's own units and with nothing resampled."""

from collections import Counter
from pathlib import Path

import numpy as np

from natgrad_cli.formats.columns import listed, named, pick, signals_of
from natgrad_cli.formats.edf_header import BYTES, PADDING, Header, number, read_header
from natgrad_cli.formats.mne_reader import from_raw
from natgrad_cli.formats.recording import Column, Recording
from natgrad_cli.problems import Problem, require


def read(path: Path, channels: str | None) -> Recording:
    header = read_header(path)
    kind = "bdf" if header.sample_bytes == 3 else "edf"
    if path.suffix.lower() != f".{kind}":
        raise Problem(f"{path} holds {kind.upper()}; rename it to end in .{kind}")
    notes = _check_length(path, header)
    _check_continuous(path, header, kind)
    stored = [channel for channel in header.channels if not channel.label.endswith("DF Annotations")]
    if not stored:
        raise Problem(f"{path} holds annotations and no signals")
    columns = [named(channel.label, channel.unit) for channel in stored]
    seconds = number(header.general.seconds) or 1
    rates = [int(channel.samples) / seconds for channel in stored]
    signals = signals_of(columns) if channels is None else pick(columns, channels)
    kept = _at_one_rate(path, columns, rates, signals, chosen=channels is not None)
    if others := [column.name for index, column in enumerate(columns) if index not in kept]:
        notes.append(f"not read, and so in no output, because their rate differs: {listed(others)}")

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
        last = round((marks.onset[-1] + marks.duration[-1]) * rate)
        if last >= raw.n_times - 1:
            padding = int(raw.n_times - round(marks.onset[-1] * rate))
            marks.delete(len(marks) - 1)
    recording = from_raw(path, raw, [columns[index] for index in kept], factors, padding)
    # The standard says UTF-8. Latin-1 above passed each byte through, so one bad byte costs one letter.
    recording.annotations = [
        mark._replace(text=mark.text.encode("latin-1").decode("utf-8", "replace"))
        for mark in recording.annotations
    ]
    recording.signals = [kept.index(index) for index in signals]
    recording.notes, recording.native = notes, Header(header.general, [stored[index] for index in kept])
    return recording


def _at_one_rate(
    path: Path, columns: list[Column], rates: list[float], signals: list[int], chosen: bool
) -> list[int]:
    """The columns at the signals' rate. Others are left out only once the user has chosen."""
    counts = Counter([rates[index] for index in signals] if chosen else rates)
    if len(counts) > 1:
        groups = "; ".join(
            f"{rate:g} Hz: {listed([f'{i} ({columns[i].name})' for i, its in enumerate(rates) if its == rate])}"
            for rate, _ in counts.most_common()
        )
        raise Problem(f"{path} has channels at different rates ({groups}); choose one rate's with --channels")
    return [index for index, rate in enumerate(rates) if rate in counts]


def _check_length(path: Path, header: Header) -> list[str]:
    record = header.sample_bytes * sum(int(channel.samples) for channel in header.channels)
    whole, rest = divmod(path.stat().st_size - BYTES * (len(header.channels) + 1), record)
    stated = int(header.general.records)
    if whole < max(stated, 1):
        raise Problem(f"{path} is cut short: it holds {whole} whole records, and its header says {stated}")
    notes = [f"the header says {stated} records; the file's {whole} were read"] if stated != whole else []
    return notes + (["the last record is cut short, and was not read"] if rest else [])


def _check_continuous(path: Path, header: Header, kind: str) -> None:
    """MNE would join the stretches, and so misplace every later annotation."""
    if header.general.variant[3:5] != "+D":
        return
    if not getattr(require("edfio", "eeg"), f"read_{kind}")(path).is_continuous:
        raise Problem(f"{path} has pauses between its records (EDF+D); split it there, as EDFbrowser can")
