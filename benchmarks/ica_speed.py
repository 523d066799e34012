"""The slowest call of ICA in the library, from a cold start and through a change of mixing."""

import time

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.mixtures import mixture
from benchmarks.report import table
from natgrad import ICA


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
        table("From a cold start", ["Settings", "Median call, ms", "Slowest call, ms", "State, MiB"], cold())
