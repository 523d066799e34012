"""Batch ICA from other libraries. Each takes (samples, channels) and gives an unmixing matrix."""

import warnings

import numpy as np
from picard import picard as run_picard
from scipy import signal
from sklearn.decomposition import FastICA

from benchmarks.measures import highpass


def picard(x, extended=False):
    with warnings.catch_warnings(action="ignore"):
        whitening, rotation, _ = run_picard(x.T, ortho=False, extended=extended, random_state=0)
    return rotation @ whitening


def fastica(x):
    with warnings.catch_warnings(action="ignore"):
        return FastICA(random_state=0).fit(x).components_


def cleaned_offline(x, rate, artefact):
    """x less the Picard component, fitted to all of it, that correlates best with the known artefact."""
    filtered = highpass(x, rate)
    unmixing = picard(filtered)
    correlations = np.corrcoef(unmixing @ filtered.T, highpass(artefact, rate))[-1, :-1]
    best = np.abs(correlations).argmax()
    # Of a causal and a zero-phase baseline, the zero-phase one cleans better, and offline tools can use it.
    fast = signal.sosfiltfilt(signal.butter(1, 0.04, "highpass", fs=rate, output="sos"), x, axis=0)
    return x - np.outer(fast @ unmixing[best], np.linalg.inv(unmixing)[:, best])
