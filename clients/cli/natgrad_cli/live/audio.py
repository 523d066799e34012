"""A sound card, through PortAudio."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event
from typing import Any

import numpy as np

from natgrad_cli.formats.columns import chosen, numbered
from natgrad_cli.live.ends import CHUNK_SECONDS, Description, Rows, Sink, Source
from natgrad_cli.live.fullscale import Limiter
from natgrad_cli.problems import Problem, require

log = logging.getLogger("natgrad")

# The card's own buffer. On output it starts half full, so that a chunk may come a little late.
_LATENCY_SECONDS = 0.2
# A sound server's default device offers dozens of channels, whatever is plugged in.
_DEFAULT_CHANNELS = 2


@contextmanager
def _portaudio() -> Iterator[Any]:
    try:
        sounddevice = require("sounddevice", "audio")
    except OSError as error:
        raise Problem(f"{error}; on Debian and Ubuntu it is the package libportaudio2") from None
    try:
        yield sounddevice
    except (sounddevice.PortAudioError, ValueError) as error:
        raise Problem(f"sound card: {error}; `python -m sounddevice` lists the devices") from None


def _device(name: str) -> int | str | None:
    return int(name) if name.isdecimal() else name or None


def open_source(name: str, channels: str | None, rate: float | None, columns: int | None) -> Source:
    with _portaudio() as sounddevice:
        card = sounddevice.query_devices(_device(name), "input")
        hertz: float = rate or card["default_samplerate"]
        width = columns or min(card["max_input_channels"], _DEFAULT_CHANNELS)
        options = {"device": card["index"], "channels": width, "samplerate": hertz, "dtype": "float32"}
        sounddevice.check_input_settings(**options)

    def read(stop: Event) -> Iterator[Rows]:
        with _portaudio(), sounddevice.InputStream(**options, latency=_LATENCY_SECONDS) as stream:
            yield from captured(stream, hertz, stop)

    description = Description(numbered(width), hertz, np.dtype(np.float32))
    return Source(description, chosen(description.columns, channels), read, can_wait=False)


def captured(stream: Any, rate: float, stop: Event) -> Iterator[Rows]:
    count = max(1, round(CHUNK_SECONDS * rate))
    expected = None
    while not stop.is_set():
        values, overflowed = stream.read(count)
        # Stamped afresh each time, since the card's clock drifts against the computer's.
        first = time.monotonic() - (stream.read_available + count) / rate
        # The card says that it lost rows, and only the clock can say how many.
        lost = max(0, round((first - expected) * rate)) if overflowed and expected is not None else None
        expected = first + count / rate
        yield Rows(values, first + np.arange(count) / rate, lost)


class AudioSink(Sink):
    clips = True

    def __init__(self, name: str, product: Description) -> None:
        if product.dtype.kind == "c":
            raise Problem("a sound card takes no I/Q samples; use --to raw")
        if not product.rate:
            raise Problem("a sound card needs the rate; give --rate")
        # Markers and the like are not sound.
        self._played = [index for index, column in enumerate(product.columns) if column.role == "signal"]
        self._lead = np.zeros((round(_LATENCY_SECONDS / 2 * product.rate), len(self._played)), np.float32)
        self._limit = Limiter()
        self._underruns = 0
        with _portaudio() as sounddevice:
            self._stream = sounddevice.OutputStream(
                product.rate,
                device=_device(name),
                channels=len(self._played),
                dtype="float32",
                latency=_LATENCY_SECONDS,
            )

    def write(self, rows: Rows) -> None:
        sound = np.ascontiguousarray(self._limit(rows.values[:, self._played]), np.float32)
        with _portaudio():
            if self._stream.stopped:
                self._stream.start()
                self._stream.write(self._lead)
            if self._stream.write(sound):
                self._underruns += 1

    def close(self) -> None:
        self._stream.stop()  # Unlike closing, this plays what is left.
        self._stream.close()
        self._limit.report()
        if self._underruns:
            log.warning("The sound card ran out of samples %d times", self._underruns)
