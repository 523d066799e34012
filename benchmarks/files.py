"""`natgrad clean` on an hour of 64-channel EDF, beside MNE's read, FastICA fit and apply."""

import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import blinks, mixtures
from benchmarks.report import table

CHANNELS, RATE, SECONDS = 64, 256, 3600
PATTERN = 200 * np.exp(-np.arange(CHANNELS) / 12)
# Stdout is for the tables.
_OUTPUT_TO_STDERR = [(os.POSIX_SPAWN_DUP2, 2, 1)]


def recording(seed, seconds):
    """Coloured Laplace sources in µV, and the blinks that are added to them."""
    from scipy import signal

    random, rows = np.random.default_rng(seed), seconds * RATE
    sources = signal.lfilter([1], [1, -0.7], mixtures.sources(random, rows, CHANNELS - 1), axis=0)
    return sources @ random.normal(size=(CHANNELS - 1, CHANNELS)), blinks.blink_train(random, rows, RATE)


def write(path, seed, seconds):
    from edfio import Edf, EdfSignal

    brain, train = recording(seed, seconds)
    signals = [
        EdfSignal(brain[:, j] + PATTERN[j] * train, RATE, label=f"E{j}", physical_dimension="uV")
        for j in range(CHANNELS)
    ]
    Edf(signals).write(path)


def with_mne(path):
    """The usual recipe, short of writing a file: fit to a copy high-passed at 1 Hz, and apply."""
    import mne

    mne.set_log_level("error")
    raw = mne.io.read_raw_edf(path, preload=True)
    filtered = raw.copy().filter(1, None)
    ica = mne.preprocessing.ICA(method="fastica", random_state=0).fit(filtered)
    blink = np.abs(ica.get_components().T @ PATTERN) / np.linalg.norm(ica.get_components(), axis=0)
    ica.apply(raw, exclude=[int(blink.argmax())])


def measured(*arguments):
    """Wall seconds, CPU seconds and peak MB of a Python process."""
    # A child's peak memory starts from its parent's, so the parent is a new and small process.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as parent:
        return parent.submit(_spawned, arguments).result()


def _spawned(arguments):
    start = time.perf_counter()
    child = os.posix_spawn(
        sys.executable, [sys.executable, *map(str, arguments)], os.environ, file_actions=_OUTPUT_TO_STDERR
    )
    _, status, usage = os.wait4(child, 0)
    if status:
        raise RuntimeError(f"{arguments} failed")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def blinks_cut_db(path, seed):
    import mne

    brain, train = recording(seed, SECONDS)
    cleaned = mne.io.read_raw_edf(path, verbose="error").get_data(units="uV").T
    return blinks.score(cleaned, brain, train, PATTERN, RATE).cut_db


def run(seed, _seconds):
    with TemporaryDirectory() as folder:
        minute, hour, cleaned = (Path(folder, f"{name}.edf") for name in ("minute", "hour", "cleaned"))
        write(minute, seed, 60)
        write(hour, seed, SECONDS)
        measured("-m", "natgrad_cli", "clean", minute, "-o", cleaned)  # Compiles the kernels, if need be.
        ours = measured("-m", "natgrad_cli", "clean", hour, "-o", cleaned)
        theirs = measured("-c", f"from benchmarks.files import with_mne; with_mne({str(hour)!r})")
        table(
            f"Cleaning an hour of {CHANNELS} channels at {RATE} Hz",
            ["Method", "Wall, s", "CPU, s", "Peak memory, MB"],
            [
                ["`natgrad clean`, EDF to EDF", *(f"{value:.1f}" for value in ours)],
                ["MNE: read, high-pass, FastICA, apply", *(f"{value:.1f}" for value in theirs)],
                ["MNE ÷ natgrad", *(f"{a / b:.1f}" for a, b in zip(theirs, ours, strict=True))],
            ],
        )
        print(f"\nnatgrad cut the blinks by {blinks_cut_db(cleaned, seed):.0f} dB.")
    return {"clean": {"lead": theirs[0] / ours[0], "mb": ours[2]}}
