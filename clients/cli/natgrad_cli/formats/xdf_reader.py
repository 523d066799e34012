"""Reads one stream of an XDF file, with the file's marker streams as annotations."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from natgrad_cli.formats.columns import listed, named, role_of
from natgrad_cli.formats.recording import Annotation, Array, Column, Recording
from natgrad_cli.formats.sensors import VOLTAGE_SENSORS
from natgrad_cli.problems import Problem, require

Stream = dict[str, Any]
# pyxdf evens out the times within each unbroken stretch, so any longer step is a break.
BREAK_STEPS = 1.5
# A device's clock is not this far from its stated rate unless it lost samples, or the rate is wrong.
RATE_TOLERANCE = 0.01


def read(path: Path, channels: str | None) -> Recording:
    with _refusing_damage(path):
        streams, header = require("pyxdf", "eeg").load_xdf(path)
    streams = [stream for stream in streams if len(stream["time_stamps"])]
    regular = [stream for stream in streams if not _is_markers(stream)]
    if not regular:
        raise Problem(f"{path} has no stream of numbers at a steady rate")
    stream = max(
        regular, key=lambda one: (_field(one["info"], "type").lower() == "eeg", one["time_series"].size)
    )
    values, times = stream["time_series"], stream["time_stamps"]
    rate = float(_field(stream["info"], "nominal_srate"))
    notes = []
    if others := [_field(other["info"], "name") for other in regular if other is not stream]:
        notes.append(f"the stream {_field(stream['info'], 'name')!r} was read, and not {listed(others)}")
    measured = float(stream["info"]["effective_srate"]) or rate
    if abs(measured / rate - 1) > RATE_TOLERANCE:
        notes.append(f"the stream states {rate:g} rows a second, but its times show {measured:.5g}")
    gaps = np.flatnonzero(np.abs(np.diff(times)) > BREAK_STEPS / min(rate, measured)) + 1
    if len(gaps):
        notes.append(f"the stream breaks off {len(gaps)} times, first before row {gaps[0]}")
    annotations = [mark for other in streams if _is_markers(other) for mark in _marks(other, times, rate)]

    def between(start: int, stop: int) -> Array:
        return np.array(values[start:stop], float)

    return Recording(
        path,
        _columns(stream),
        rate,
        len(values),
        between,
        gaps=gaps.tolist(),
        annotations=sorted(annotations),
        start=_start(header),
        notes=notes,
    )


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    """pyxdf logs what it cannot read, and goes on without it."""
    errors: list[logging.LogRecord] = []
    handler = logging.Handler(logging.ERROR)
    handler.emit = errors.append  # type: ignore[assignment]
    logger = logging.getLogger("pyxdf")
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
    if errors:
        raise Problem(f"{path} is damaged or cut short: {errors[0].getMessage()}")


def _field(node: Any, name: str) -> Any:
    """pyxdf gives each XML element as a list of its children, or None where it is empty."""
    return (node.get(name) or [""])[0] or "" if node else ""


def _is_markers(stream: Stream) -> bool:
    info = stream["info"]
    return _field(info, "channel_format") == "string" or not float(_field(info, "nominal_srate"))


def _columns(stream: Stream) -> list[Column]:
    info, width = stream["info"], stream["time_series"].shape[1]
    described = (_field(_field(info, "desc"), "channels") or {}).get("channel", [])
    columns = []
    for index, channel in enumerate(described if len(described) == width else [None] * width):
        kind = (_field(channel, "type") or _field(info, "type")).lower()
        name = _field(channel, "label") or f"ch{index}"
        column = named(name, _field(channel, "unit"), kind if kind in VOLTAGE_SENSORS else "")
        columns.append(column._replace(role=role_of(name, _field(channel, "type"))))
    return columns


def _marks(stream: Stream, times: Array, rate: float) -> list[Annotation]:
    """Each at the row that was being recorded, since rows and clock drift apart."""
    stamps = stream["time_stamps"]
    onsets = (
        np.interp(stamps, times, np.arange(len(times))) / rate + stamps - np.clip(stamps, times[0], times[-1])
    )
    texts = [" ".join(map(str, sample)) for sample in stream["time_series"]]
    return [Annotation(float(onset), 0.0, text) for onset, text in zip(onsets, texts, strict=True)]


def _start(header: Any) -> datetime | None:
    try:
        return datetime.fromisoformat(_field(header["info"], "datetime"))
    except (TypeError, ValueError):
        return None
