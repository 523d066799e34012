"""OptiCommPy's equaliser, the peer for deconvolution."""

from functools import partial

import numpy as np
from optic.dsp.equalization import mimoAdaptEqualizer
from optic.utils import parameters

from benchmarks.report import cpu_seconds

_TIMED_ROWS = 2**15
PER_SAMPLE = {"domain": "time"}
MODES = [
    PER_SAMPLE,
    *({"domain": "time", "blockSize": size} for size in (32, 256)),
    *({"domain": "freq", "Nfft": size} for size in (128, 512, 2048)),
]


def cma(x, taps, step, stride=1, **mode):
    """The outputs of the constant modulus algorithm, for input of unit power."""
    settings = parameters()
    vars(settings).update(nTaps=taps, mu=[step], SpS=stride, alg=["cma"], M=4, prgsBar=False, **mode)
    with np.errstate(all="ignore"):
        return mimoAdaptEqualizer(x, settings)


def cma_rate(x, config):
    """Rows a second in the fastest mode."""
    x = x[:_TIMED_ROWS]
    runs = (partial(cma, x, config.span, 1e-4, **mode) for mode in MODES)
    return len(x) / min(cpu_seconds(run, repeats=2)[0] for run in runs)
