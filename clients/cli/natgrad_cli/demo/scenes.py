"""What the demo shows: a generated stream for a kind of learner, and a score from the known truth."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from natgrad_cli.demo.head import Head
from natgrad_cli.demo.leakage import leakage_db
from natgrad_cli.demo.radio import RadioLink
from natgrad_cli.demo.room import Room, melodies
from natgrad_cli.demo.teacher import Teacher
from natgrad_service.protocol.chunks import Array, Result


class Source(Protocol):
    title: str
    settings: Mapping[str, Any]

    def rows(self, count: int) -> Array:
        """The next rows of the stream."""


class LiveScene(Source, Protocol):
    """For the dashboard. It never ends."""

    # Rows a second.
    pace: int

    def remix(self) -> None:
        """Change what the learner has to find."""


class Scene(Source, Protocol):
    """For the text demo."""

    # What `score` measures, in dB. Lower is better.
    measure: str
    length: int

    def score(self, weights: Mapping[str, Array], latest: Result) -> float | None:
        """None while the learner gives nothing to score."""


class Unmixing:
    """Laplace sources through a random matrix, which the learner is never told."""

    CHANNELS = 8

    title = f"ICA: {CHANNELS} sensors, each hearing a different mixture of {CHANNELS} sources"
    settings: Mapping[str, Any] = {"kind": "ica", "channels": CHANNELS}
    measure = "cross-talk"
    length = 2**17

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random
        self._mixing = random.normal(size=(self.CHANNELS, self.CHANNELS))

    def rows(self, count: int) -> Array:
        sources = self._random.laplace(size=(count, self.CHANNELS))
        return (sources @ self._mixing.T).astype(np.float32)

    def score(self, weights: Mapping[str, Array], latest: Result) -> float | None:
        """The power of the other sources in an output over that of its own, averaged over the outputs."""
        power = (weights["unmixing"] @ self._mixing) ** 2
        power = power[power.any(axis=1)]
        if not power.size:
            return None
        return leakage_db(power)


def scenes(random: np.random.Generator) -> list[Scene]:
    return [Unmixing(random), RadioLink(random), Room(random), Teacher(random)]


def live_scenes(random: np.random.Generator) -> dict[str, LiveScene]:
    """By the id of its learner. Each runs on a thread of its own, and so has its own generator."""
    head, radio, room, teacher = random.spawn(4)
    return {
        "eeg": Head(head),
        "radio": RadioLink(radio),
        "room": Room(room, melodies),
        "sensor": Teacher(teacher),
    }
