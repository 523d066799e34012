"""Live removal of blinks from real EEG, beside offline Picard. Also draws docs/images/cleaning.png."""

import numpy as np
from matplotlib.figure import Figure
from scipy import signal
from threadpoolctl import threadpool_limits

from benchmarks import blinks, recordings
from benchmarks.ica_peers import cleaned_offline
from benchmarks.launch import ROOT
from benchmarks.report import table
from natgrad import ICA


def known_blinks():
    eeg, rate, _ = recordings.biosignal("eeglab32")
    own = 200 * np.array([1, -0.45, 0.4, 0.33, 0.3, 0.1, *np.geomspace(0.22, 0.01, 26)])
    cases = {
        "24 rear channels": (eeg[:, 8:], 200 * np.exp(-np.arange(24) / 5)),
        "All 32, in much the recording's own blink pattern": (eeg, own),
        "Every 4th channel": (eeg[:, 2::4], 200 * np.exp(-np.arange(8) / 2)),
    }
    for name, (original, pattern) in cases.items():
        train = blinks.blink_train(np.random.default_rng(1000), len(original), rate)
        x = original + np.outer(train, pattern)
        results = {
            "`blinks`": ICA(x.shape[1], sample_rate=rate, clean={"blinks": True}).process(x).cleaned,
            "`references`": ICA(x.shape[1], sample_rate=rate, clean={"references": [0]}).process(x).cleaned,
            "Picard, offline": cleaned_offline(x, rate, train),
        }
        for method, cleaned in results.items():
            error, cut, alpha = blinks.score(cleaned, original, train, pattern, rate)
            yield name, method, f"{error:.1f}", f"{cut:.0f}", f"{alpha:.3f}"


def draw():
    figure = Figure(figsize=(10, 5), layout="constrained")
    spans = {"eeglab32": (160, 186), "openbci8": (77.5, 83.5)}
    for axes, (name, (start, stop)) in zip(figure.subplots(2), spans.items(), strict=True):
        x, rate, channels = recordings.biosignal(name)
        cleaned = ICA(x.shape[1], sample_rate=rate, clean={"blinks": True}).process(x).cleaned
        rows = np.arange(round(start * rate), round(stop * rate))
        for label, trace in (("input", x), ("cleaned", cleaned)):
            smooth = signal.sosfiltfilt(signal.butter(8, 40, fs=rate, output="sos"), trace[:, 0])[rows]
            axes.plot(rows / rate, smooth - np.median(smooth), linewidth=0.8, label=label)
        axes.set(title=f"{name}, channel {channels[0]}, below 40 Hz", xlabel="s", ylabel="µV")
        axes.legend(loc="upper right")
    figure.savefig(ROOT / "docs" / "images" / "cleaning.png", dpi=90)


if __name__ == "__main__" and recordings.DATA.is_dir():
    with threadpool_limits(1):
        table("Known blinks", ["Recording", "Method", "Error, dB", "Blinks cut, dB", "Alpha"], known_blinks())
        draw()
