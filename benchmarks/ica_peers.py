"""Batch ICA from other libraries. Each takes (samples, channels)."""

import warnings

import numpy as np
from mne.preprocessing import infomax
from picard import picard as run_picard
from scipy import signal
from sklearn.decomposition import FastICA

from benchmarks.measures import highpass, whitening
from benchmarks.report import cpu_seconds

# Infomax gets this many rows up to this many channels. Beyond, it gets fewer, in blocks of the same length.
_INFOMAX_ROWS, _INFOMAX_CHANNELS = 100_000, 64


def picard(x, extended=False):
    with warnings.catch_warnings(action="ignore"):
        sphering, rotation, _ = run_picard(x.T, ortho=False, extended=extended, random_state=0)
    return rotation @ sphering


def fastica(x):
    with warnings.catch_warnings(action="ignore"):
        return FastICA(random_state=0).fit(x).components_


def infomax_rate(x, config):
    """Rows a second in one pass of MNE's extended Infomax, not counting the whitening."""
    x = x[: int(_INFOMAX_ROWS * min(1, _INFOMAX_CHANNELS / config.channels) ** 2)]
    white, block = x @ whitening(x), int(np.sqrt(_INFOMAX_ROWS / 3))  # MNE's own rule for a block.
    options = {"extended": True, "max_iter": 1, "block": block, "rng": 0, "verbose": False}
    return len(x) / cpu_seconds(lambda: infomax(white, **options), repeats=2)[0]


def cleaned_offline(x, rate, artefact):
    """x less the Picard component, fitted to all of it, that correlates best with the known artefact."""
    filtered = highpass(x, rate)
    unmixing = picard(filtered)
    correlations = np.corrcoef(unmixing @ filtered.T, highpass(artefact, rate))[-1, :-1]
    best = np.abs(correlations).argmax()
    # Of a causal and a zero-phase baseline, the zero-phase one cleans better, and offline tools can use it.
    fast = signal.sosfiltfilt(signal.butter(1, 0.04, "highpass", fs=rate, output="sos"), x, axis=0)
    return x - np.outer(fast @ unmixing[best], np.linalg.inv(unmixing)[:, best])
