"""The demo's scene for IVA: two generated voices in a generated room."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from natgrad_cli.demo.leakage import leakage_db
from natgrad_service.protocol.chunks import Array, Result

RATE = 8000
_SYLLABLE_ROWS = RATE // 8
# The echoes: how many rows they last, in how many they fall by 1/e, and their energy beside the direct sound.
_TAPS, _DECAY_ROWS, _ECHO_ENERGY = 256, 40, 0.3
_LONGEST_LAG = 8
# In semitones: a pentatonic scale, in which any two notes go together.
_SCALE = (0, 2, 4, 7, 9)
_LOWEST_HZ, _HARMONICS, _BREATH = 110, 8, 0.2


def voices(random: np.random.Generator, talkers: int, rows: int) -> Array:
    """(talkers, rows): noise that swells and fades by the syllable, as speech does."""
    knots = np.arange(0, rows + _SYLLABLE_ROWS, _SYLLABLE_ROWS)
    loudness = random.exponential(size=(talkers, len(knots))) ** 2
    envelopes = np.array([np.interp(np.arange(rows), knots, levels) for levels in loudness])
    signals: Array = envelopes * random.normal(size=(talkers, rows))
    return signals


def melodies(random: np.random.Generator, talkers: int, rows: int) -> Array:
    """(talkers, rows): tunes that the ear can tell apart, each higher and quicker than the last."""
    tunes = []
    for talker in range(talkers):
        note, within = np.divmod(np.arange(rows) * (2 + 1.3 * talker) / RATE, 1)
        notes = note.astype(int)
        semitones = random.choice(_SCALE, notes[-1] + 1)[notes] + 12 * talker
        phase = 2 * np.pi * np.cumsum(_LOWEST_HZ * 2 ** (semitones / 12)) / RATE
        tone = sum(np.sin(k * phase) / k for k in range(1, _HARMONICS + 1))
        loudness = random.exponential(size=notes[-1] + 1)[notes] * np.sin(np.pi * np.sqrt(within)) ** 2
        tunes.append(loudness * (tone + _BREATH * random.normal(size=rows)))
    return np.array(tunes)


def room(random: np.random.Generator, talkers: int, microphones: int) -> Array:
    """(talkers, taps, microphones): the direct sound from each talker's own direction, then echoes."""
    decay = np.exp(-np.arange(_TAPS) / _DECAY_ROWS)[:, None]
    responses: Array = random.normal(size=(talkers, _TAPS, microphones)) * decay
    responses *= np.sqrt(_ECHO_ENERGY / np.sum(decay**2))
    for response in responses:
        response[random.integers(_LONGEST_LAG, size=microphones), range(microphones)] += 1
    return responses


def heard(signals: Array, responses: Array) -> Array:
    """(talkers, rows, microphones): each talker alone, at each microphone."""
    size = signals.shape[1] + responses.shape[1]
    spectra = np.fft.rfft(signals, size)[..., None] * np.fft.rfft(responses, size, axis=1)
    return np.fft.irfft(spectra, size, axis=1)[:, : signals.shape[1]]


class Room:
    """Voices through echoing paths, which the learner is never told."""

    TALKERS = 2

    title = f"IVA: {TALKERS} microphones, each hearing {TALKERS} talkers and their echoes"
    settings: Mapping[str, Any] = {"kind": "iva", "channels": TALKERS, "sample_rate": RATE}
    measure = "cross-talk"
    length = 2**17
    pace = RATE

    def __init__(
        self, random: np.random.Generator, talk: Callable[[np.random.Generator, int, int], Array] = voices
    ) -> None:
        self._random = random
        self._responses = room(random, self.TALKERS, self.TALKERS)
        self._voices = talk(random, self.TALKERS, self.length)
        self._stream = self._recording()
        self._position = 0

    def remix(self) -> None:
        self._responses = room(self._random, self.TALKERS, self.TALKERS)
        self._stream = self._recording()

    def rows(self, count: int) -> Array:
        self._position += count
        return self._stream.take(range(self._position - count, self._position), axis=0, mode="wrap")

    def score(self, weights: Mapping[str, Array], latest: Result) -> float | None:
        """The power of the other talker in an output over that of its own, averaged over the outputs."""
        unmixing = weights["unmixing"]
        mixing = np.fft.rfft(self._responses, 2 * (len(unmixing) - 1), axis=1).transpose(1, 2, 0)
        power = np.sum(np.abs(unmixing @ mixing) ** 2, axis=0)
        if not power.all():
            return None
        return leakage_db(power)

    def _recording(self) -> Array:
        recording: Array = heard(self._voices, self._responses).sum(axis=0).astype(np.float32)
        return recording
