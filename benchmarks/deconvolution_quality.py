"""How well deconvolution undoes known channels under default settings. Arguments name the tables to run."""

import sys

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import radio
from benchmarks.deconvolution_peers import PER_SAMPLE, cma
from benchmarks.report import table
from natgrad import Deconvolution

# No default was chosen on these.
SEEDS = range(3000, 3020)
CHECKS = (2500, 100_000, 200_000)


def equaliser_for(x, **settings):
    return Deconvolution(x.shape[1], iq=np.iscomplexobj(x), **settings)


def spread(values):
    return f"{np.median(values):.1f} ({np.max(values):.1f})".replace("-", "−")


def stationary():
    cases = [(2, "qpsk", 1), (2, "qpsk", 1e-4), (2, "qpsk", 32768), (2, "16qam", 1), (2, "laplace", 1)]
    for size, kind, gain in [*cases, (4, "qpsk", 1), (2, "bpsk", 1), (2, "pam2", 1), (1, "qpsk", 1)]:
        scores, alarms = [], 0
        for seed in SEEDS:
            x, channel, _ = radio.link(seed, CHECKS[-1], size, kind)
            equaliser = equaliser_for(x)
            for part in np.split(x * gain, CHECKS[:-1]):
                alarms += sum(event.code != "acquired" for event in equaliser.process(part).events)
                scores.append(radio.isi(equaliser.filters, channel))
        scores = np.reshape(scores, (len(SEEDS), -1))
        name = f"{size} × {size} {kind}" + (f", gain {gain:g}" if gain != 1 else "")
        yield name, *map(spread, scores.T), np.isfinite(scores[:, -1]).sum(), alarms


def hard():
    for taps in (16, 32):
        scores = []
        for seed in SEEDS:
            x, channel, _ = radio.link(seed, 100_000, channel=radio.gaussian_channel)
            equaliser = equaliser_for(x, taps=taps)
            equaliser.process(x)
            scores.append(
                [radio.isi(f, channel) for f in (equaliser.filters, radio.mmse_filters(channel, taps))]
            )
        ours, best = np.transpose(scores)
        yield taps, spread(ours), spread(best), spread(ours - best)


def shaped():
    peers = [(taps, step) for taps in (15, 31, 63) for step in (1e-3, 2e-3, 4e-3, 8e-3, 16e-3)]
    scores = []
    for seed in SEEDS:
        x, sent = radio.shaped_link(seed, 40_000)
        x /= np.sqrt(np.mean(abs(x) ** 2))
        outputs = [equaliser_for(x, samples_per_symbol=2).process(x).signals]
        outputs += [cma(x, taps, step, 2, **PER_SAMPLE) for taps, step in peers]
        scores.append([radio.evm(y[:39_900], sent) for y in outputs])
    ours, *theirs = np.nan_to_num(np.transpose(scores), nan=np.inf, posinf=np.inf)
    yield "natgrad", spread(ours)
    for taps in (15, 31, 63):
        mine = [
            (np.median(s), step, s) for s, (length, step) in zip(theirs, peers, strict=True) if length == taps
        ]
        _, step, best = min(mine, key=lambda entry: entry[0])
        yield f"CMA, {taps} taps, step {step:g}", spread(best)


def replaced():
    for kind in ("qpsk", "16qam", "laplace"):
        rows, finals = [], []
        for seed in SEEDS:
            before, (x, channel, _) = (
                radio.link(seed, 100_000, 2, kind)[0],
                radio.link(seed + 500, 50_000, 2, kind),
            )
            equaliser, scores = equaliser_for(x), []
            equaliser.process(before)
            for part in np.split(x, 200):
                equaliser.process(part)
                scores.append(radio.isi(equaliser.filters, channel))
            rows.append(250 * (np.flatnonzero(np.array([0, *scores]) > -15)[-1] + 1))
            finals.append(scores[-1])
        yield kind, f"{np.median(rows):,.0f} ({max(rows):,})", spread(finals)


TABLES = {
    stationary: ["Link", *(f"ISI at {rows:,}" for rows in CHECKS), "All sources found", "False alarms"],
    hard: ["Taps", "ISI at 100,000", "MMSE equaliser", "Difference"],
    shaped: ["Equaliser", "EVM"],
    replaced: ["Source", "Rows until below −15 dB for good", "ISI 50,000 rows on"],
}

if __name__ == "__main__":
    with threadpool_limits(1):
        for rows, header in TABLES.items():
            if rows.__name__ in sys.argv[1:] or not sys.argv[1:]:
                table(rows.__name__.capitalize(), header, rows())
