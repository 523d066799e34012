"""The speed of deconvolution on one thread, from a cold start."""

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.radio import link
from benchmarks.report import cpu_seconds, table
from natgrad import Deconvolution

ROWS = 1_000_000


def call_times(equaliser, x, rows):
    return [cpu_seconds(equaliser.process, x[start : start + rows])[0] for start in range(0, len(x), rows)]


def speeds():
    for size, taps in ((2, 16), (4, 32)):
        x = link(0, ROWS, size)[0].astype(np.complex64)
        equaliser = Deconvolution(size, taps=taps, iq=True)
        seconds = sum(call_times(equaliser, x, 4096))
        starts = [call_times(Deconvolution(size, taps=taps, iq=True), x[:8192], 32) for _ in range(3)]
        yield (
            f"{size} × {size} × {taps}",
            f"{ROWS / seconds / 1e6:.2f}",
            f"{np.min(starts, axis=0).max() * 1e3:.1f}",
            len(equaliser.snapshot()) // 1024,
        )


if __name__ == "__main__":
    header = ["Filter", "First million, million rows/s", "Slowest 32-row call, ms", "State, KiB"]
    with threadpool_limits(1):
        table("From a cold start", header, speeds())
