"""As much of a stream as a plot can show, gathered in flat memory."""

import numpy as np

from natgrad.result import Array

_BINS, _ENDS, _SEGMENT = 1200, 2000, 512


class Glance:
    """Each column's range in each bin of rows, its spectrum, and the first and last rows."""

    def __init__(self, rows: int, rate: float | None) -> None:
        self.rows, self.rate, self._seen = rows, rate, 0
        self.step = rows // _BINS + 1
        self.low = self.high = self.head = self.tail = self.power = self._pending = np.empty((0, 0))
        self._segment = min(_SEGMENT, max(rows, 2))

    @property
    def times(self) -> Array:
        return np.arange(len(self.low)) * self.step / (self.rate or 1)

    @property
    def frequencies(self) -> Array:
        return np.fft.fftfreq(self._segment, 1 / (self.rate or 1))

    def add(self, values: Array) -> None:
        if not len(values):
            return
        if not self._seen:
            self.low, self.high = np.full((2, -(-self.rows // self.step), values.shape[1]), np.nan)
            self.head = self.tail = self._pending = values[:0]
            self.power = np.zeros((self._segment, values.shape[1]))
        bins, firsts = np.unique((self._seen + np.arange(len(values))) // self.step, return_index=True)
        for extreme, kept in ((np.fmin, self.low), (np.fmax, self.high)):
            kept[bins] = extreme(kept[bins], extreme.reduceat(values.real, firsts))
        self.head = np.concatenate([self.head, values[: _ENDS - len(self.head)]])
        self.tail = np.concatenate([self.tail, values[-_ENDS:]])[-_ENDS:]
        self._seen += len(values)
        self._add_spectrum(values)

    def _add_spectrum(self, values: Array) -> None:
        """Welch's density, with no overlap."""
        rows = np.concatenate([self._pending, values])
        whole = len(rows) - len(rows) % self._segment
        segments, self._pending = rows[:whole].reshape(-1, self._segment, rows.shape[1]), rows[whole:]
        window = np.hanning(self._segment + 2)[1:-1, None]
        # An electrode's offset would leak over all else, but in I/Q 0 Hz is the middle of the band.
        offsets = 0 if np.iscomplexobj(rows) else segments.mean(axis=1, keepdims=True)
        centred = np.nan_to_num(segments - offsets, posinf=0, neginf=0)
        scale = self._segment / (self.rows * (self.rate or 1) * np.sum(window**2))
        self.power += scale * (np.abs(np.fft.fft(centred * window, axis=1)) ** 2).sum(axis=0)
