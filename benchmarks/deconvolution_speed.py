"""The speed of deconvolution on one thread: converged beside OptiCommPy, and from a cold start."""

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.deconvolution_peers import MODES, cma
from benchmarks.radio import link
from benchmarks.report import cpu_seconds, table
from natgrad import Deconvolution

WARM, ROWS, PEER_ROWS = 1_000_000, 300_000, 50_000


def call_times(equaliser, x, rows):
    return [cpu_seconds(equaliser.process, x[start : start + rows])[0] for start in range(0, len(x), rows)]


def speeds():
    for size, taps in ((2, 16), (4, 32)):
        x = link(0, WARM + 3 * ROWS, size)[0].astype(np.complex64)
        equaliser = Deconvolution(size, taps=taps, iq=True)
        cold = sum(call_times(equaliser, x[:WARM], 4096))
        ours = ROWS / np.median([sum(call_times(equaliser, part, 4096)) for part in np.split(x[WARM:], 3)])
        peers = [
            PEER_ROWS
            / cpu_seconds(lambda m=mode, n=taps, x=x: cma(x[:PEER_ROWS], n, 1e-4, **m), repeats=3)[0]
            for mode in MODES
        ]
        starts = [call_times(Deconvolution(size, taps=taps, iq=True), x[:8192], 32) for _ in range(3)]
        yield (
            f"{size} × {size} × {taps}",
            *(f"{rate / 1e6:.2f}" for rate in (ours, WARM / cold, max(peers))),
            " ".join(map(str, MODES[np.argmax(peers)].values())),
            f"{ours / max(peers):.1f}",
            f"{np.min(starts, axis=0).max() * 1e3:.1f}",
            len(equaliser.snapshot()) // 1024,
        )


if __name__ == "__main__":
    header = ["Filter", "Converged", "First million", "OptiCommPy", "Its mode", "÷ OptiCommPy"]
    with threadpool_limits(1):
        table("Million rows a second", [*header, "Slowest 32-row call, ms", "State, KiB"], speeds())
