"""Evidence that a component is an artefact. 1 or more is enough to choose it."""

import numpy as np

from natgrad.result import Array

# Rows a second at which components are judged: enough for a blink, and it leaves out muscle and mains.
HISTORY_RATE = 32.0
# The component that correlates best with a reference needs this much, and any other that much.
_BEST_CORRELATION = 0.4
_OTHER_CORRELATION = 0.7
# Blinks are rare and large: the top 1% of a component's samples are this many median sizes. For a
# Gaussian it is 4.4, and for a Laplace source 8.
_BLINK_PEAK = 14.0
# They are smooth: the peaks' energy is centred below this frequency, where a heartbeat's is far above.
_BLINK_HZ = 4.5


def reference_evidence(components: Array, references: Array) -> Array:
    correlations = np.abs(_standardised(components).T @ _standardised(references))
    best = correlations == correlations.max(axis=0)
    return np.asarray((correlations / np.where(best, _BEST_CORRELATION, _OTHER_CORRELATION)).max(axis=1))


def blink_evidence(components: Array, rate: float) -> Array:
    rows = len(components)
    sizes = np.sort(np.abs(components.T), axis=1) + 1e-12
    peak = sizes[:, -(rows // 100 + 1) :].mean(axis=1) / sizes[:, rows // 2]
    change = (np.diff(components, axis=0) ** 2).sum(axis=0) / (sizes**2).sum(axis=1)
    # A tone of frequency f has E(Δy)² / E y² = 4 sin²(π f / rate).
    frequency = rate / np.pi * np.arcsin(np.sqrt(np.minimum(change, 4)) / 2)
    return np.where(frequency < _BLINK_HZ, peak / _BLINK_PEAK, 0.0)


def _standardised(columns: Array) -> Array:
    centred = columns - columns.mean(axis=0, dtype=np.float64)
    return np.asarray(centred / (np.linalg.norm(centred, axis=0) + 1e-300))
