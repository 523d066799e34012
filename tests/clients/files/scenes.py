"""Recordings whose sources are known."""

import csv
from pathlib import Path

import edfio
import numpy as np
from scipy import signal

from benchmarks import blinks, mixtures
from natgrad_cli.demo import room

RATE = 128
ELECTRODES = ["Fp1", "Fp2", "F3", "F4", "C3", "C4", "O1", "O2"]
BLINK_PATTERN = np.array([200, 180, 90, 80, 30, 30, 5, 5.0])


def leakage_db(outputs, sources):
    """The power of what is not its source, in the output that has each source best; averaged."""
    y, s = (columns - columns.mean(axis=0) for columns in (outputs, sources))
    fits = np.abs(y.conj().T @ s) / np.outer(np.linalg.norm(y, axis=0), np.linalg.norm(s, axis=0))
    return 10 * np.log10(np.mean(1 - fits.max(axis=0) ** 2))


def switched(seed, rows, onset, channels=4, uniform=0):
    """The rows and their sources, under a mixing that is replaced at row `onset`."""
    random = np.random.default_rng(seed)
    sources = mixtures.sources(random, rows, channels, uniform)
    first, second = random.normal(size=(2, channels, channels))
    return np.vstack([sources[:onset] @ first, sources[onset:] @ second]), sources


def eeg(seed=0, seconds=90):
    """Rhythms on drifting electrodes with large offsets, and the train of blinks that is to be added."""
    random, rows = np.random.default_rng(seed), seconds * RATE
    rhythms = signal.lfilter([1], [1, -0.5], mixtures.sources(random, rows, 7), axis=0)
    drift = np.outer(np.arange(rows) / RATE, random.normal(size=8) * 3) + random.normal(size=8) * 10_000
    brain = rhythms @ random.normal(size=(7, 8)) * 3
    return brain + drift, blinks.blink_train(random, rows, RATE)


def talkers(seed, seconds, moves_at=None):
    """(talkers, rows, microphones). From second `moves_at` on they speak from other places."""
    random = np.random.default_rng(seed)
    voices = room.voices(random, 2, seconds * room.RATE)
    images, moved = (room.heard(voices, room.room(random, 2, 2)) for _ in range(2))
    if moves_at:
        images[:, moves_at * room.RATE :] = moved[:, moves_at * room.RATE :]
    return images / np.abs(images).max() / 2


def write_edf(path, microvolts):
    pairs = zip(ELECTRODES, microvolts.T, strict=True)
    edfio.Edf([edfio.EdfSignal(x, RATE, label=name, physical_dimension="uV") for name, x in pairs]).write(
        path
    )


def write_table(path, columns):
    cells = [["" if cell != cell else cell for cell in column] for column in columns.values()]
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(columns), *zip(*cells, strict=True)])


def read_table(path):
    with Path(path).open(newline="", encoding="utf-8-sig") as file:
        names, *rows = csv.reader(file)
    return dict(zip(names, zip(*rows, strict=True), strict=True))


def numbers(cells):
    return np.array([float(cell or "nan") for cell in cells])


def sensor_log(rows=3000):
    """A reading that follows two inputs with a drifting gain, and noise of 0.1."""
    random = np.random.default_rng(0)
    temperature, humidity = random.normal([20, 50], [5, 10], (rows, 2)).T
    reading = np.linspace(0.3, 0.4, rows) * temperature - 0.02 * humidity + 0.1 * random.normal(size=rows)
    times = np.datetime64("2024-03-01T00:00") + np.arange(rows).astype("timedelta64[m]")
    return {"time": times.astype(str), "temperature": temperature, "humidity": humidity, "reading": reading}
