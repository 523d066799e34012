"""Known blinks added to real EEG, and how well a cleaned recording has lost them."""

from typing import NamedTuple

import numpy as np
from scipy import signal


class Scores(NamedTuple):
    error_db: float  # cleaned − original, relative to the blinks that were added
    cut_db: float  # how much smaller the blinks' own waveform has become
    alpha: float  # power at 8 to 12 Hz, relative to the original's


def blink_train(rng, rows, rate):
    """Peaks of about 1, lasting 0.25 to 0.4 s, 2 to 6 s apart."""
    train, t = np.zeros(rows), 1.0
    while (t + 1) * rate < rows:
        shape = np.hanning(round(rng.uniform(0.25, 0.4) * rate))
        train[round(t * rate) :][: len(shape)] = rng.uniform(0.7, 1.3) * shape
        t += rng.uniform(2, 6)
    return train


def score(cleaned, original, train, pattern, rate):
    """From the first minute on."""
    first = round(60 * rate)
    cleaned, original, train = cleaned[first:], original[first:], train[first:]
    error = cleaned - original
    centred = train - train.mean()
    left = centred @ error / (centred @ centred)

    def alpha(x):
        hz, power = signal.welch(x, rate, nperseg=round(2 * rate), axis=0)
        return power[(hz >= 8) & (hz <= 12)].sum()

    return Scores(
        10 * np.log10((error**2).sum() / (train @ train * (pattern @ pattern))),
        10 * np.log10(pattern @ pattern / (left @ left)),
        alpha(cleaned) / alpha(original),
    )
