"""The speed of ICA in the library, on one thread: converged, and from a cold start."""

import time

import numpy as np
from mne.preprocessing import infomax
from threadpoolctl import threadpool_limits

from benchmarks.measures import whitening
from benchmarks.mixtures import mixture
from benchmarks.report import cpu_seconds, table
from natgrad import ICA

ROWS = 100_000


def in_chunks(ica, x, rows):
    for start in range(0, len(x), rows):
        ica.process(x[start : start + rows])


def one_pass_of_infomax(white):
    infomax(white, extended=True, max_iter=1, rng=0, verbose=False)


def converged():
    for channels in (8, 32, 64, 128):
        x = mixture(0, 1_000_000 + 5 * ROWS, channels)[0].astype(np.float32)
        ica, white = ICA(channels, sample_rate=256), x[:ROWS] @ whitening(x[:ROWS])
        ica.process(x[:1_000_000])
        turns = [
            [
                cpu_seconds(in_chunks, ica, part, rows)[0]
                for part, rows in zip(np.split(fresh, 2), (4096, 32), strict=True)
            ]
            + [cpu_seconds(one_pass_of_infomax, white)[0] / 2]
            for fresh in np.split(x[1_000_000:], 5)
        ]
        large, small, peer = ROWS / 2 / np.median(turns, axis=0) / 1e6
        row = cpu_seconds(in_chunks, ica, x[:20_000], 1)[0] / 20_000
        yield (
            channels,
            f"{large:.2f}",
            f"{small:.2f}",
            f"{peer:.3f}",
            f"{large / peer:.1f}",
            f"{row * 1e6:.1f}",
        )


def beside_sgemm():
    """A row needs y = W x and its share of φ(y) yᵀ, and each block of 2n rows one n × n product."""
    square = np.random.default_rng(0).normal(size=(1024, 1024)).astype(np.float32)
    for channels in (128, 256):
        x = mixture(1, 65_536, channels)[0].astype(np.float32)
        ica = ICA(channels, eta={"rule": "constant", "value": 1e-6})  # One step a block, as once converged.
        ica.process(x)
        ours = 5 * channels**2 * len(x) / cpu_seconds(in_chunks, ica, x, 4096, repeats=3)[0]
        limit = 2 * len(square) ** 3 / cpu_seconds(np.matmul, square, square, repeats=10)[0]
        yield channels, f"{ours / 1e9:.0f}", f"{limit / 1e9:.0f}", f"{ours / limit:.2f}"


def cold():
    for clean in (None, {"blinks": True, "references": [0]}):
        x = np.concatenate([mixture(seed, 64_000, 64)[0] for seed in (1, 2)]).astype(np.float32)
        runs = []
        for _ in range(3):
            ica, times = ICA(64, sample_rate=256, clean=clean), []
            for chunk in np.split(x, len(x) // 32):
                start = time.perf_counter()
                ica.process(chunk)
                times.append(time.perf_counter() - start)
            runs.append(times)
        # The work of each call is the same in every run, so the least leaves out the machine's own stalls.
        times = np.min(runs, axis=0) * 1e3
        name = "With automatic cleaning" if clean else "Default"
        yield name, f"{np.median(times):.2f}", f"{times.max():.1f}", f"{len(ica.snapshot()) / 2**20:.1f}"


if __name__ == "__main__":
    with threadpool_limits(1):
        header = ["Channels", "4,096-row chunks", "32-row chunks", "Infomax", "÷ Infomax", "One row, µs"]
        table("Converged", header, converged())
        table("GFLOP/s", ["Channels", "ICA", "SGEMM", "Ratio"], beside_sgemm())
        table("From a cold start", ["Settings", "Median call, ms", "Slowest call, ms", "State, MiB"], cold())
