"""The batch peer of IVA."""

import pyroomacoustics as pra
from scipy.signal import istft, stft

from benchmarks.report import cpu_seconds


def batch_auxiva(x, frame=2048):
    """The CPU seconds of 50 iterations, without the transforms, and the talkers at microphone 0."""
    framing = {"nperseg": frame, "noverlap": frame * 3 // 4}
    spectra = stft(x.T, **framing)[2].T.copy()
    seconds, separated = cpu_seconds(lambda: pra.bss.auxiva(spectra, n_iter=50, proj_back=True))
    return seconds, istft(separated.T, **framing)[1].T[: len(x)]
