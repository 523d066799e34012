"""Reads BrainVision, EEGLAB and FIF through MNE."""

import re
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np

from natgrad_cli.formats.blocks import block_rows, spans
from natgrad_cli.formats.columns import named
from natgrad_cli.formats.recording import CODES, Annotation, Array, Column, Recording, gap_rows
from natgrad_cli.formats.sensors import SI_FACTORS, SI_UNITS
from natgrad_cli.formats.spool import Spool
from natgrad_cli.problems import Problem, require

STATUS_SENSORS = ("stim", "syst", "chpi", "exci", "ias")
# Of a packed file, this many blocks are read at once.
_UNPACKED_BLOCKS = 16


def read(path: Path, channels: str | None) -> Recording:
    mne = require("mne", "eeg")
    raw = mne.io.read_raw(path, verbose="error")
    files = [Path(name) for name in raw.filenames]
    sensors = raw.get_channel_types()
    units = ["µV" if SI_UNITS.get(sensor) == "V" else SI_UNITS.get(sensor, "") for sensor in sensors]
    factors = [SI_FACTORS.get(unit, 1.0) for unit in units]
    if path.suffix.lower() == ".vhdr":
        stored = path.read_bytes()
        header = stored.decode("cp1252" if b"Codepage=ANSI" in stored else "utf-8", "replace")
        # What MNE multiplied each channel by.
        factors = [channel["range"] for channel in raw.info["chs"]]
        units = _brainvision_units(header, sensors, factors)
        files += [path.parent / name for name in re.findall(r"^MarkerFile=(.*\S)", header, re.MULTILINE)]
    bad = raw.info["bads"]
    columns = [_column(*described, bad) for described in zip(raw.ch_names, units, sensors, strict=True)]
    recording = _from_raw(path, raw, columns, np.array(factors))
    recording.files, recording.native = files, raw
    stated = sum(
        len(mne.read_annotations(file, recording.rate))
        for file in files
        if file.suffix == ".vmrk" and file.exists()
    )
    # BrainVision does not state its length, so its markers are the only sign. MNE drops the first.
    if stated > len(recording.annotations) + 1:
        recording.notes.append(f"some markers lie past the end of {files[0].name}, which may be cut short")
    if bad:
        recording.notes.append(f"marked as bad, so not taken as signals: {', '.join(bad)}")
    try:
        raw.get_data(start=raw.n_times - 1, verbose="error")
    except (ValueError, RuntimeError, AssertionError):
        raise Problem(f"{files[0]} is cut short: it lacks some of its {raw.n_times} rows") from None
    if path.suffix.lower() == ".gz":
        # To reach any row, gzip must unpack all before it.
        spool = Spool(len(columns))
        for span in spans(0, recording.rows, _UNPACKED_BLOCKS * block_rows(len(columns))):
            spool.append(recording.read(*span))
        recording.read = spool.read
    return recording


def annotations_of(raw: Any) -> list[Annotation]:
    return [
        Annotation(float(mark["onset"] - raw.first_time), float(mark["duration"]), str(mark["description"]))
        for mark in raw.annotations
    ]


def _brainvision_units(header: str, sensors: list[str], factors: list[float]) -> list[str]:
    """A voltage's follows from its factor. MNE does not give the others, so they come from the header."""
    stated = dict(re.findall(r"^Ch(\d+)=(?:[^,\n]*,){3}([^,\s]*)", header, re.MULTILINE))
    volts = {factor: unit for unit, factor in SI_FACTORS.items()}
    return [
        volts[factor]
        if SI_UNITS.get(sensor) == "V" and factor in volts
        else stated.get(str(number), "").replace("n/a", "")
        for number, (sensor, factor) in enumerate(zip(sensors, factors, strict=True), 1)
    ]


def _from_raw(path: Path, raw: Any, columns: list[Column], factors: Array) -> Recording:
    """`factors` are what MNE multiplied each column by."""
    # To 15 digits, which drops the error of a division.
    rate, annotations = float(f"{raw.info['sfreq']:.15g}"), annotations_of(raw)
    start = raw.info["meas_date"]
    codes = [index for index, column in enumerate(columns) if column.role in CODES]

    def between(start: int, stop: int) -> Array:
        values: Array = raw.get_data(start=start, stop=stop, verbose="error")
        values /= factors[:, None]
        # A code that went to volts and back may be a rounding error away from its whole number.
        whole = np.rint(values[codes])
        values[codes] = np.where(np.abs(values[codes] - whole) < 1e-6, whole, values[codes])
        return values.T

    gaps = gap_rows(annotations, rate)
    start = start and start + timedelta(seconds=raw.first_time)
    return Recording(
        path, columns, rate, int(raw.n_times), between, gaps=gaps, annotations=annotations, start=start
    )


def _column(name: str, unit: str, sensor: str, bad: list[str]) -> Column:
    column = named(name, unit, sensor)
    if sensor in STATUS_SENSORS:
        return column._replace(role="status")
    if column.role == "signal" and (name in bad or sensor == "ref_meg"):
        return column._replace(role="other")
    # BrainVision and EEGLAB call every voltage EEG, so a name such as VEOG knows better.
    return column._replace(sensor=named(name).sensor or sensor) if sensor == "eeg" else column
