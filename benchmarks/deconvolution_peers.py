"""OptiCommPy's equaliser, the peer for deconvolution."""

import numpy as np
from optic.dsp.equalization import mimoAdaptEqualizer
from optic.utils import parameters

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
