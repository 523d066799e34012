"""The batch peer of IVA."""

import pyroomacoustics as pra
from scipy.signal import istft, stft

from benchmarks.report import cpu_seconds

_TIMED_ROWS = 2**16


def batch_auxiva(x, frame=2048):
    """The CPU seconds of 50 iterations, without the transforms, and the talkers at microphone 0."""
    framing = {"nperseg": frame, "noverlap": frame * 3 // 4}
    spectra = stft(x.T, **framing)[2].T.copy()
    seconds, separated = cpu_seconds(lambda: pra.bss.auxiva(spectra, n_iter=50, proj_back=True))
    return seconds, istft(separated.T, **framing)[1].T[: len(x)]


def auxiva_rate(x, config):
    """Rows a second."""
    return _TIMED_ROWS / batch_auxiva(x[:_TIMED_ROWS].astype(float), config.frame_rows)[0]
