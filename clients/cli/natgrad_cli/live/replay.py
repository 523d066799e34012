"""A recording, given out at the pace at which it was made."""

import logging
import time
from collections.abc import Iterator
from pathlib import Path
from threading import Event

import numpy as np

from natgrad_cli.formats.reading import open_recording
from natgrad_cli.live.ends import CHUNK_SECONDS, Description, Rows, Source
from natgrad_cli.problems import Problem

log = logging.getLogger("natgrad")


def open_source(path: Path, channels: str | None, rate: float | None, speed: float) -> Source:
    recording = open_recording(path, channels, rate)
    if not (hertz := recording.rate):
        raise Problem(f"{path} does not say its rate; give --rate")
    for note in recording.notes:
        log.info("%s", note)
    numeric = [index for index, column in enumerate(recording.columns) if column.role != "text"]
    step = max(1, round(min(CHUNK_SECONDS * hertz * speed, recording.rows)))

    def read(stop: Event) -> Iterator[Rows]:
        began, done = time.monotonic(), 0
        for block in recording.blocks():
            for first in range(0, len(block.values), step):
                values = block.values[first : first + step, numeric]
                times = began + np.arange(done, done + len(values)) / hertz
                done += len(values)
                if stop.wait(began + done / hertz / speed - time.monotonic()):
                    return
                yield Rows(values, times, 0 if block.gap and not first else None)

    dtype = np.dtype(np.complex128 if recording.is_complex else np.float64)
    # LSL spells in capitals the types that MNE spells in small letters.
    columns = [each._replace(sensor=each.sensor.upper()) for each in recording.columns]
    content = columns[recording.signals[0]].sensor
    description = Description([columns[index] for index in numeric], hertz, dtype, content)
    return Source(description, [numeric.index(index) for index in recording.signals], read, can_wait=True)
