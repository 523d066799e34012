"""The streaming short-time Fourier transform, which reconstructs exactly with a lag of one frame."""

from typing import NamedTuple

import numpy as np

from natgrad.iva.config import OVERLAP, SPAN, IVAConfig
from natgrad.result import Array
from natgrad.state import Record, record

# The analysis window is a sine to this power. A flat one holds more of a room's response than Hann's (2)
# does, which is worth 2 dB; flatter still, loud bins leak into quiet ones.
_TAPER = 0.7


class Framing(NamedTuple):
    heard: Array  # (channels, SPAN hops): the latest rows; the last hop is being filled
    spoken: Array  # (outputs, frame): the overlap-add sum; the first hop is complete, and being emitted
    flaws: Array  # for each hop heard, the rows that were bad or are no continuation of those before
    row: Array
    counts: Record  # fill: rows of the hop so far


def new_framing(config: IVAConfig) -> Framing:
    return Framing(
        np.zeros((config.channels, SPAN * config.hop)),
        np.zeros((config.outputs, config.frame_rows)),
        np.append(np.full(SPAN - 1, float(config.hop)), 0),  # Nothing was heard before the first row.
        np.zeros(config.channels),
        record(fill=0),
    )


def windows(frame: int) -> tuple[Array, Array]:
    """The analysis window, and the synthesis window for its last `frame` rows. Their products add to 1."""
    sine = np.sin(np.pi * (np.arange(frame) + 0.5) / frame)
    rising = SPAN * frame // OVERLAP - frame // 2
    rise = np.sin(np.pi / 2 * (np.arange(rising) + 0.5) / rising)
    analysis, synthesis = np.append(rise, sine[frame // 2 :]) ** _TAPER, sine**2
    overlapped = (analysis[-frame:] * synthesis).reshape(OVERLAP, -1).sum(axis=0)
    return analysis, synthesis / np.tile(overlapped, OVERLAP)


class Transform:
    """Takes one frame at a time to the FFT, so that its bits cannot depend on the chunking."""

    def __init__(self, framing: Framing) -> None:
        self._framing = framing
        self._analysis, self._synthesis = windows(framing.spoken.shape[1])
        self._hop = framing.heard.shape[1] // SPAN

    def analyse(self, spectra: Array) -> None:
        np.fft.rfft(self._framing.heard * self._analysis, out=spectra)

    def advance(self, spectra: Array) -> None:
        """Add the frame of these output spectra, and begin the next hop."""
        heard, spoken, flaws, _, counts = self._framing
        frame = np.fft.irfft(spectra)[:, -spoken.shape[1] :]
        frame *= self._synthesis
        frame[:, : -self._hop] += spoken[:, self._hop :]
        spoken[:] = frame
        heard[:, : -self._hop] = heard[:, self._hop :]
        flaws[:-1] = flaws[1:]
        flaws[-1] = counts["fill"] = 0
