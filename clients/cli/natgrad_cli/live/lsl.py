"""Lab Streaming Layer, in and out."""

import logging
import socket
import time
from collections.abc import Iterator
from contextlib import suppress
from threading import Event
from typing import Any

import numpy as np

from natgrad_cli.formats.columns import chosen
from natgrad_cli.formats.recording import Array
from natgrad_cli.live import lsl_metadata
from natgrad_cli.live.dropouts import Dropouts
from natgrad_cli.live.ends import POLL_SECONDS, Description, Rows, Sink, Source
from natgrad_cli.problems import Problem, require

log = logging.getLogger("natgrad")

# Long enough for every stream on a local network to answer, so that two of one name are noticed.
_SEARCH_SECONDS = 1.0
_ANSWER_SECONDS = 5.0
# After this much silence, the stream may have been replaced by another of its name.
_SILENCE_SECONDS = 2.0
# An outlet that is destroyed drops what it has not sent yet, and cannot be asked whether there is any.
_LINGER_SECONDS = 0.5
_PULL_ROWS = 4096


def _pylsl() -> Any:
    try:
        return require("pylsl", "lsl")
    except RuntimeError as error:  # It found no liblsl.
        raise Problem(" ".join(str(error).split())) from None


def _search(name: str) -> tuple[Any, list[str]]:
    """The stream of this name or source id, if there is one, and the names of all."""
    visible = _pylsl().resolve_streams(_SEARCH_SECONDS)
    found = [info for info in visible if name in (info.name(), info.source_id())]
    if len(found) > 1:
        which = ", ".join(f"lsl:{info.source_id()} on {info.hostname()}" for info in found)
        raise Problem(f"{len(found)} LSL streams are named {name}; choose one by its source id: {which}")
    return (found[0] if found else None), sorted(info.name() for info in visible)


class _Inlet:
    def __init__(self, info: Any, rate: float | None) -> None:
        self._pylsl = _pylsl()
        self._inlet = self._pylsl.StreamInlet(info)
        self.source_id = info.source_id()
        self.is_lost = False
        try:
            self.description = lsl_metadata.describe(self._inlet.info(_ANSWER_SECONDS), rate)
            self._offset: float = self._inlet.time_correction(_ANSWER_SECONDS)
        except (self._pylsl.util.TimeoutError, self._pylsl.util.LostError):
            raise Problem(
                f"the LSL stream {info.name()} does not answer; is a firewall in the way?"
            ) from None

    def pull(self) -> tuple[Array, Array] | None:
        """Rows, with the sender's own timestamps."""
        try:
            values, times = self._inlet.pull_chunk(POLL_SECONDS, _PULL_ROWS, min_samples=1, as_numpy=True)
        except self._pylsl.util.LostError:  # liblsl itself recovers only a stream that has a source id.
            self.is_lost = True
            return None
        return (values, times) if len(times) else None

    def localised(self, rows: Rows) -> Rows:
        """On this computer's clock. It comes after the search for gaps, since the offset moves in steps."""
        with suppress(self._pylsl.util.TimeoutError, self._pylsl.util.LostError):
            self._offset = self._inlet.time_correction(POLL_SECONDS)
        return rows._replace(times=rows.times + self._offset)


def open_source(name: str, channels: str | None, rate: float | None) -> Source:
    info, told = None, None
    while info is None:
        info, visible = _search(name)
        if info is None and visible != told:
            log.info("Waiting for the LSL stream %s; visible now: %s", name, ", ".join(visible) or "none")
            told = visible
    inlet = _Inlet(info, rate)
    description = inlet.description
    signals = chosen(description.columns, channels)
    return Source(description, signals, lambda stop: _read(name, inlet, stop), can_wait=False)


def _read(name: str, inlet: _Inlet, stop: Event) -> Iterator[Rows]:
    rate = inlet.description.rate
    dropouts = Dropouts(rate) if rate else None
    heard, silent, replaced = time.monotonic(), False, False
    while not stop.is_set():
        if pulled := inlet.pull():
            # Without a rate, timestamps cannot show a gap, but a change of sender is one.
            found = dropouts.feed(*pulled) if dropouts else [Rows(*pulled, 0 if replaced else None)]
            yield from map(inlet.localised, found)
            heard, silent, replaced = time.monotonic(), False, False
        elif inlet.is_lost or (rate and time.monotonic() - heard > _SILENCE_SECONDS + 1 / rate):
            if not silent:
                log.warning("The LSL stream %s is silent; waiting for it", name)
                silent = True
            if dropouts:
                yield from map(inlet.localised, dropouts.finish())
            if successor := _successor(name, inlet):
                inlet, heard, replaced = successor, time.monotonic(), True
    if dropouts:
        yield from map(inlet.localised, dropouts.finish())


def _successor(name: str, inlet: _Inlet) -> _Inlet | None:
    """An inlet on the stream that has taken the place of this one, unless liblsl will find it by itself."""
    info, _ = _search(name)
    if info is None:
        return None
    before = inlet.description
    changed = Problem(f"the LSL stream {name} came back with other channels, or another rate or format")
    if lsl_metadata.shape(info) != lsl_metadata.shape(before.lsl):
        raise changed
    if info.source_id() == inlet.source_id and not inlet.is_lost:
        return None
    successor = _Inlet(info, before.rate)
    if successor.description.columns != before.columns:
        raise changed
    return successor


class LslSink(Sink):
    def __init__(self, name: str, product: Description) -> None:
        if product.dtype.kind == "c":
            raise Problem("LSL carries no I/Q samples; use --to raw")
        pylsl = _pylsl()
        info = pylsl.StreamInfo(
            name,
            product.content,
            len(product.columns),
            product.rate or pylsl.IRREGULAR_RATE,
            "float32" if product.dtype == np.float32 else "double64",
            # The same on each run, so that a recorder carries on when the bridge is started again.
            f"natgrad-{name}@{socket.gethostname()}",
        )
        lsl_metadata.annotate(info, product)
        self._outlet = pylsl.StreamOutlet(info)
        self._offset = 0.0 if product.lsl else pylsl.local_clock() - time.monotonic()

    def write(self, rows: Rows) -> None:
        self._outlet.push_chunk(rows.values, (rows.times + self._offset).tolist())

    def close(self) -> None:
        if self._outlet.have_consumers():
            time.sleep(_LINGER_SECONDS)
        del self._outlet
