"""Bare interleaved samples on stdin and stdout, as sox and SDR tools have them."""

import logging
import os
import select
import time
from collections.abc import Iterator
from threading import Event
from typing import NamedTuple

import numpy as np

from natgrad_cli.formats.columns import chosen, numbered
from natgrad_cli.formats.recording import Array
from natgrad_cli.live.ends import POLL_SECONDS, Description, Rows, Sink, Source
from natgrad_cli.live.fullscale import Limiter
from natgrad_cli.problems import Problem

log = logging.getLogger("natgrad")

# The descriptors themselves: Python's buffers would hold samples back, and complain of a closed pipe at exit.
_STDIN, _STDOUT = 0, 1
_READ_BYTES = 2**18
# A clock that leaps by years must not fill the disk with silence.
_LONGEST_SILENCE_SECONDS = 600


class Encoding(NamedTuple):
    stored: str
    iq: bool = False
    # An integer n stands for (n − zero) / full.
    zero: float = 0
    full: float = 0

    def decode(self, data: bytes, columns: int) -> Array:
        values: Array = np.frombuffer(data, self.stored)
        if self.full:
            values = (values.astype(np.result_type(values, np.float32)) - self.zero) / self.full
        return (values.view(np.result_type(values, np.complex64)) if self.iq else values).reshape(-1, columns)

    def encode(self, values: Array, limit: Limiter) -> bytes:
        if self.iq:
            values = np.stack([values.real, values.imag], axis=-1)
        if self.full:
            steps = np.rint(limit(values.astype(np.float64)) * self.full + self.zero)
            values = np.minimum(steps, np.iinfo(self.stored).max)
        return values.astype(self.stored, copy=False).tobytes()


_REAL = {
    "u8": Encoding("u1", zero=128, full=2**7),
    "s8": Encoding("i1", full=2**7),
    "s16": Encoding("<i2", full=2**15),
    "s32": Encoding("<i4", full=2**31),
    "f32": Encoding("<f4"),
    "f64": Encoding("<f8"),
}
ENCODINGS = _REAL | {f"c{name}": encoding._replace(iq=True) for name, encoding in _REAL.items()}
# An RTL-SDR has its zero between two codes.
ENCODINGS["cu8"] = Encoding("u1", iq=True, zero=127.5, full=127.5)


def _encoding(name: str) -> Encoding:
    if name not in ENCODINGS:
        raise Problem(f"raw samples need their type, as in raw:s16: one of {', '.join(ENCODINGS)}")
    return ENCODINGS[name]


def open_source(name: str, channels: str | None, rate: float | None, columns: int | None) -> Source:
    encoding = _encoding(name)
    if os.isatty(_STDIN):
        raise Problem("raw samples come on stdin, which is a terminal; pipe them in")
    if not columns and not encoding.iq:
        raise Problem("raw samples do not say how many channels they have; give --columns")
    width = columns or 1
    row_bytes = width * np.dtype(encoding.stored).itemsize * (2 if encoding.iq else 1)

    def read(stop: Event) -> Iterator[Rows]:
        pending, done, began = b"", 0, None
        while not stop.is_set():
            # Windows cannot select on a pipe.
            if os.name != "nt" and not select.select([_STDIN], [], [], POLL_SECONDS)[0]:
                continue
            if not (data := os.read(_STDIN, _READ_BYTES)):
                if pending:
                    log.warning("The input ended %d bytes into a row; is --columns right?", len(pending))
                return
            pending += data
            if count := len(pending) // row_bytes:
                whole, pending = pending[: count * row_bytes], pending[count * row_bytes :]
                now = time.monotonic()
                began = began or now
                times = began + np.arange(done, done + count) / rate if rate else np.full(count, now)
                done += count
                yield Rows(encoding.decode(whole, width), times)

    description = Description(numbered(width), rate, encoding.decode(b"", width).dtype)
    return Source(description, chosen(description.columns, channels), read, can_wait=True)


def output_encoding(name: str) -> Encoding | None:
    encoding = _encoding(name) if name else None
    if os.isatty(_STDOUT):
        raise Problem("raw samples go to stdout, which is a terminal; pipe or redirect them")
    return encoding


class RawSink(Sink):
    def __init__(self, encoding: Encoding | None, product: Description) -> None:
        is_complex = product.dtype.kind == "c"
        self._encoding = encoding or ENCODINGS["cf32" if is_complex else "f32"]
        if self._encoding.iq != is_complex:
            raise Problem(
                "the output is I/Q: use raw:cf32" if is_complex else "the output is real: use raw:f32"
            )
        self.clips = bool(self._encoding.full)
        self._limit = Limiter()
        self._rate = product.rate or 0

    def write(self, rows: Rows) -> None:
        # Position is the only clock that raw samples have, so lost rows keep their place as zeros.
        silent = min(rows.lost or 0, round(_LONGEST_SILENCE_SECONDS * self._rate))
        step = max(1, _READ_BYTES // rows.values[0].nbytes)
        for first in range(0, silent, step):
            self._send(np.zeros((min(step, silent - first), rows.values.shape[1])))
        self._send(rows.values)

    def close(self) -> None:
        self._limit.report()

    def _send(self, values: Array) -> None:
        data = memoryview(self._encoding.encode(values, self._limit))
        while data:
            data = data[os.write(_STDOUT, data) :]
