"""ICA after one pass at default settings, beside batch ICA."""

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import ica_peers, recordings
from benchmarks.measures import cross_talk, gain_share, highpass, tracking_error
from benchmarks.mixtures import mixture, rotating
from benchmarks.report import cpu_seconds, table
from natgrad import ICA

SEEDS = range(1000, 1005)


def learned(x, rate=None):
    ica = ICA(x.shape[1], sample_rate=rate)
    ica.process(x)
    return ica.unmixing


def synthetic():
    for channels, rows, uniform in [(8, 50_000, 0), (32, 50_000, 0), (64, 50_000, 0), (32, 80_000, 8)]:
        mixtures = [mixture(seed, rows, channels, uniform) for seed in SEEDS]
        ours = np.array([cross_talk(learned(x), mixing) for x, mixing in mixtures])
        theirs = np.array([cross_talk(ica_peers.picard(x, uniform > 0), mixing) for x, mixing in mixtures])
        name = f"{channels - uniform} Laplace" + (f" and {uniform} uniform" if uniform else "")
        yield name, f"{rows:,}", f"{ours.mean():.1f}", f"{theirs.mean():.1f}", f"{(ours - theirs).max():+.1f}"


def real():
    eeg, rate, _ = recordings.biosignal("eeglab32")
    cases = {name: recordings.biosignal(name)[:2] for name in ("eeglab32", "openbci8", "foetal8")}
    cases["eeglab32, second half"] = (eeg[len(eeg) // 2 :], rate)
    cases["eeglab32, odd channels"] = (eeg[:, 1::2], rate)
    cases["eeglab32, every 8th channel"] = (eeg[:, ::8], rate)
    for name, (x, rate) in cases.items():
        fitted, unseen = np.split(highpass(x, rate), [len(x) * 2 // 3])
        seconds, ours = cpu_seconds(learned, x[: len(fitted)], rate, repeats=3)
        picard_seconds, theirs = cpu_seconds(ica_peers.picard, fitted, repeats=2)
        fastica_seconds, fastica = cpu_seconds(ica_peers.fastica, fitted, repeats=2)
        shares = (
            " / ".join(f"{gain_share(unmixing, theirs, fitted, part):.2f}" for part in (fitted, unseen))
            for unmixing in (ours, fastica)
        )
        times = (f"{peer / seconds:.1f}" for peer in (picard_seconds, fastica_seconds))
        yield name, *shares, f"{seconds * 1e3:.0f}", *times


def changes():
    for before in (100_000, 1_000_000):
        ours, fresh = [], []
        for seed in SEEDS:
            ica, (x, mixing) = ICA(16), mixture(seed + 100, 20_000, 16)
            ica.process(mixture(seed, before, 16)[0])
            ica.process(x)
            ours.append(cross_talk(ica.unmixing, mixing))
            fresh.append(cross_talk(learned(x), mixing))
        yield (
            f"Replaced after {before:,} rows",
            f"{np.mean(ours):.1f}",
            f"{np.mean(fresh):.1f} (a fresh learner)",
        )
    for channels, radians in [(16, 1e-6), (16, 1e-5), (16, 1e-4), (8, 1e-5), (4, 1e-5)]:
        chunks = list(rotating(SEEDS[0], 200_000, channels, radians))
        rules = [{"rule": "constant", "value": value} for value in np.geomspace(2e-5, 2e-3, 14)]
        best = min(tracking_error(ICA(channels, eta=rule), chunks) for rule in rules)
        name = f"{channels} channels, turning {radians:.0e} rad a row"
        yield name, f"{tracking_error(ICA(channels), chunks):.1f}", f"{best:.1f} (the best constant η)"


if __name__ == "__main__":
    with threadpool_limits(1):
        table("Known mixtures", ["Sources", "Rows", "natgrad", "Picard", "Worst seed − Picard"], synthetic())
        table("A mixing that changes", ["Mixing", "natgrad", "Reference"], changes())
        if recordings.DATA.is_dir():
            header = ["Recording", "natgrad", "FastICA", "CPU, ms", "Picard ÷ natgrad", "FastICA ÷ natgrad"]
            table("Real recordings", header, real())
