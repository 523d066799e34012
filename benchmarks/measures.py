"""How well an unmixing matrix separates: against a known mixing, or on a real recording."""

import numpy as np
from scipy import signal, stats


def cross_talk(unmixing, mixing):
    """dB of the other unit-variance sources in each output, averaged; infinite if a source is lost."""
    power = (unmixing @ mixing) ** 2
    power = power[power.any(axis=1)]
    if len(set(power.argmax(axis=1))) < mixing.shape[1]:
        return np.inf
    return 10 * np.log10(np.mean(power.sum(axis=1) / power.max(axis=1) - 1))


def highpass(x, rate, hz=1.0):
    """A causal 4th-order Butterworth high-pass, started as if the first row had always been there."""
    x = np.asarray(x, np.float64)
    return signal.sosfilt(signal.butter(4, hz, "highpass", fs=rate, output="sos"), x - x[0], axis=0)


def mir(unmixing, x):
    """Mutual information reduction in bits a sample, with Vasicek's spacing entropy."""

    def entropy(columns):
        return stats.differential_entropy(columns, method="vasicek").sum()

    return (entropy(x) - entropy(x @ unmixing.T) + np.linalg.slogdet(unmixing)[1]) / np.log(2)


def whitening(x):
    """The symmetric whitening matrix of x."""
    variances, axes = np.linalg.eigh(np.cov(x.T))
    return axes / np.sqrt(variances) @ axes.T


def gain_share(unmixing, peer, fitted, scored):
    """MIR above that of whitening `fitted`, on `scored`, as a share of the same for the peer's matrix."""
    floor = mir(whitening(fitted), scored)
    return (mir(unmixing, scored) - floor) / (mir(peer, scored) - floor)


def tracking_error(ica, chunks):
    """Mean cross-talk in dB over the second half of (rows, mixing) chunks."""
    ratios = []
    for number, (x, mixing) in enumerate(chunks):
        ica.process(x)
        if number >= len(chunks) / 2 and number % 10 == 0:
            ratios.append(10 ** (cross_talk(ica.unmixing, mixing) / 10))
    return 10 * np.log10(np.mean(ratios))
