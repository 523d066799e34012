"""The dashboard's scene for ICA: generated EEG, with sources that the eye can tell apart."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from natgrad_service.protocol.chunks import Array

_RATE = 200
# Played round and round. It is longer than ICA's memory for replay.
_ROWS = 300 * _RATE
_MICROVOLTS, _NOISE_MICROVOLTS = 20, 0.3
# From the forehead back, and in each line from left to right.
_LINES = ("Fp1 Fp2", "F7 F3 Fz F4 F8", "T7 C3 Cz C4 T8", "P7 P3 Pz P4 P8", "O1 O2")
# Where each source lies, to the right and to the front, on a head of radius 1.
_PLACES = np.array(
    [(0, 1), (0.8, 0.6), (-0.7, -0.7), (0.1, -0.9), (-0.4, 0), (-0.1, 0.4), (0.9, -0.3), (-0.9, 0.4)]
)
# How far a source is heard, and how far it may stray from its place.
_REACH, _STRAY = 0.55, 0.08


class Head:
    """Blinks, glances, a heartbeat, three rhythms, a muscle and mains hum."""

    title = f"ICA: generated EEG at triple speed, with {len(_PLACES)} sources under 19 electrodes"
    settings: Mapping[str, Any] = {
        "kind": "ica",
        "channels": 19,
        "components": len(_PLACES),
        "sample_rate": _RATE,
        "channel_names": " ".join(_LINES).split(),
    }
    # ICA takes 20 s of a recording to be sure of a change, which is long to wait.
    pace = 3 * _RATE

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random
        self._sources = _sources(random)
        self._position = 0
        self._turned = False
        self._mixing = _fields(_PLACES)

    def rows(self, count: int) -> Array:
        self._position += count
        sources = self._sources.take(range(self._position - count, self._position), axis=0, mode="wrap")
        noise = self._random.normal(size=(count, len(self._mixing)))
        microvolts: Array = _MICROVOLTS * sources @ self._mixing.T + _NOISE_MICROVOLTS * noise
        return microvolts.astype(np.float32)

    def remix(self) -> None:
        """The cap is turned, by a quarter to three quarters of a circle, or put back."""
        self._turned = not self._turned
        angle = self._turned * self._random.uniform(0.5, 1.5) * np.pi
        places = _PLACES @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
        self._mixing = _fields(places + _STRAY * self._random.normal(size=_PLACES.shape))


def _fields(places: Array) -> Array:
    """(electrodes, sources): a source's field falls off with distance."""
    electrodes = [
        (x * np.sqrt(1 - y**2), y)
        for line, y in zip(_LINES, (0.95, 0.55, 0, -0.55, -0.95), strict=True)
        for x in np.linspace(-1, 1, len(line.split()))
    ]
    squares = np.sum((np.array(electrodes)[:, None] - places) ** 2, axis=2)
    fields: Array = (1 + squares / _REACH**2) ** -1.5
    return fields


def _sources(random: np.random.Generator) -> Array:
    """(rows, sources)"""
    t = np.arange(_ROWS) / _RATE

    def moments(shortest: float, longest: float) -> Array:
        return np.cumsum(random.uniform(shortest, longest, int(t[-1] / shortest) + 1))

    def pulses(at: Array, width: float) -> Array:
        """One bell at each moment."""
        nearest = at[np.searchsorted((at[1:] + at[:-1]) / 2, t)]
        bells: Array = np.exp(-(((t - nearest) / width) ** 2))
        return bells

    def swelling(seconds: float) -> Array:
        knots = np.arange(0, t[-1] + seconds, seconds)
        levels: Array = np.interp(t, knots, random.uniform(size=len(knots)) ** 2)
        return levels

    def wave(hz: float) -> Array:
        wander = np.cumsum(random.normal(size=_ROWS)) / np.sqrt(_RATE)
        values: Array = np.sin(2 * np.pi * hz * t + wander)
        return values

    beats, glances = moments(0.8, 0.95), moments(0.5, 1.6)
    sources = [
        7 * pulses(moments(1.2, 3), 0.07),
        2 * random.uniform(-1, 1, len(glances) + 1)[np.searchsorted(glances, t)],
        4 * pulses(beats, 0.014) - pulses(beats + 0.035, 0.016) + pulses(beats + 0.25, 0.05),
        3 * swelling(0.7) * wave(10),
        2 * swelling(0.4) * wave(21),
        2.5 * swelling(1.1) * wave(5),
        1.5 * (0.05 + pulses(moments(1.5, 3.5), 0.25)) * random.normal(size=_ROWS),
        0.4 * np.sin(2 * np.pi * 49.9 * t),
    ]
    return np.column_stack(sources)
