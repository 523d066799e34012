"""Evidence that a component is an artefact. 1 or more is enough to choose it."""

import numpy as np

from natgrad.result import Array

# Rows a second at which components are judged: enough for a blink, and it leaves out muscle and mains.
HISTORY_RATE = 32.0
# The component that correlates best with a reference needs this much, and any other that much.
_BEST_CORRELATION, _OTHER_CORRELATION = 0.4, 0.7
# It takes this many blinks of one sign to tell them from a knock on an electrode.
_BLINKS = 3
# They are this many times the median size of the component, and of the channel that shows them best.
_BLINK_PEAK, _BLINK_ON_CHANNEL = 7.0, 8.0
# Peaks more often than this, a second, are heartbeats.
_MOST_BLINKS = 0.65
# Meanwhile most other components stay below this many median sizes, or this share of the blink.
# A knock on the head shakes them all.
_CALM, _CALM_SHARE = 4.5, 0.2


def reference_evidence(components: Array, references: Array) -> Array:
    """From the correlations of (rows, components) with (rows, references)."""
    correlations = np.abs(_standardised(components).T @ _standardised(references))
    best = correlations == correlations.max(axis=0)
    return np.asarray((correlations / np.where(best, _BEST_CORRELATION, _OTHER_CORRELATION)).max(axis=1))


def blink_evidence(components: Array, channels: Array, mixing: Array, rate: float) -> Array:
    """From the largest peak of either sign in each half second of high-passed (rows, components)."""
    span = round(rate / 2)
    spans = len(components) // span
    y = np.ascontiguousarray(components[: spans * span].T)
    medians = _median_sizes(y)
    signed = np.concatenate([y / medians, -y / medians])
    places = signed.reshape(len(signed), spans, span).argmax(axis=2) + span * np.arange(spans)
    peaks = np.take_along_axis(signed, places, axis=1)
    alone = (peaks[:, 1:-1] > peaks[:, :-2]) & (peaks[:, 1:-1] >= peaks[:, 2:])
    places, peaks = places[:, 1:-1], peaks[:, 1:-1] * alone

    def heights(*seconds: float) -> Array:
        lags = (round(lag * rate) for lag in seconds)
        return np.array([np.take_along_axis(signed, places + lag, axis=1) for lag in lags])

    # A blink is wider than a glitch and rises faster than a slow wave. The high-pass then swings it to
    # more than half its height the other way, where the edge of a step reaches a third.
    swings = -heights(0.09, 0.13, 0.19, 0.25).min(axis=0)
    shaped = (
        (heights(-0.035, 0.035).sum(axis=0) > 0.4 * peaks)
        & (heights(-0.22, -0.11).min(axis=0) < 0.3 * peaks)
        & (swings > 0.45 * peaks)
    )
    peaks = np.maximum(
        peaks, (peaks + swings) / 1.7 * alone
    )  # Of a long blink, the swing is the larger part.
    sizes = np.maximum(*np.split(peaks, 2))
    ranked = np.sort(sizes, axis=0)
    # What is much larger in another component has only leaked into this one.
    own = np.tile(sizes > 0.6 * ranked[-1], (2, 1))
    calm = ranked[(len(y) - 1) // 2] < np.maximum(_CALM, _CALM_SHARE * peaks)
    blinks = np.sort(peaks * (shaped & own & calm))[:, -_BLINKS]
    blinks[(peaks > 0.5 * blinks[:, None]).sum(axis=1) > _MOST_BLINKS * spans / 2] = 0
    gains = (np.abs(mixing) * medians.T / _median_sizes(channels.T)).max(axis=0)
    return np.asarray(
        np.maximum(*np.split(blinks, 2)) * np.minimum(1 / _BLINK_PEAK, gains / _BLINK_ON_CHANNEL)
    )


def _median_sizes(rows: Array) -> Array:
    rows = rows[:, :: max(rows.shape[1] // 1024, 1)]  # A thousand samples are plenty for a median.
    middle = rows.shape[1] // 2
    return np.asarray(np.partition(np.abs(rows), middle)[:, middle, None].astype(np.float64) + 1e-36)


def _standardised(columns: Array) -> Array:
    centred = columns - columns.mean(axis=0, dtype=np.float64)
    return np.asarray(centred / (np.linalg.norm(centred, axis=0) + 1e-300))
