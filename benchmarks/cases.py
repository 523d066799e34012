"""Each kind at each size: its settings, a signal that it can learn, and a learner that has learned it."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

import natgrad
from benchmarks import mixtures, mlp_teachers, radio, rooms, teachers

CHUNKS = (1, 32, 4096)
# Rows that the learner has not seen. A timing that needs more goes round them again.
FRESH_ROWS = 2**17
# Small, usual, and ten times that or the most that the kind takes: channels, or inputs.
SIZES = {
    "ica": (8, 32, 320),
    "deconvolution": (1, 2, 8),
    "iva": (2, 3, 8),
    "perceptron": (2, 8, 80),
    "mlp": (4, 8, 80),
}
HIDDEN = 4


class Kind(NamedTuple):
    size_name: str
    settings: dict
    signal: Callable  # of a seed, the rows and the size
    warm_rows: int


def _laplace_mixture(seed, rows, channels):
    """In pieces and in single precision, since the widest would otherwise take gigabytes."""
    random, x = np.random.default_rng(seed), np.empty((rows, channels), np.float32)
    mixing = random.normal(size=(channels, channels)).astype(np.float32)
    for piece in np.array_split(x, 64):
        piece[:] = mixtures.sources(random, len(piece), channels).astype(np.float32) @ mixing
    return x


KINDS = {
    "ica": Kind("channels", {"sample_rate": 256}, _laplace_mixture, 2**18),
    "deconvolution": Kind("channels", {"iq": True}, lambda *a: radio.link(*a)[0], 2**19),
    "iva": Kind("channels", {"sample_rate": rooms.RATE}, rooms.babble, 2**18),
    "perceptron": Kind("inputs", {}, lambda *a: teachers.lesson(*a).rows, 2**15),
    "mlp": Kind(
        "inputs",
        {"hidden": HIDDEN},
        lambda seed, rows, n: mlp_teachers.lesson(seed, rows, inputs=n).rows,
        2**16,
    ),
}


class Case(NamedTuple):
    kind: str
    size: int
    seed: int

    @property
    def config(self):
        return {"kind": self.kind, KINDS[self.kind].size_name: self.size, **KINDS[self.kind].settings}

    @property
    def rows(self):
        return _prepared(self)[0]

    @property
    def snapshot(self):
        return _prepared(self)[1]

    def learner(self):
        """One of its own for each caller."""
        return natgrad.restore(self.snapshot)

    def chunks(self, size):
        return self.rows.reshape(-1, size, self.rows.shape[1])


def every_case(seed, sizes=SIZES):
    return [Case(kind, size, seed) for kind in sizes for size in sizes[kind]]


@cache
def _prepared(case):
    kind, learner = KINDS[case.kind], natgrad.create(case.config)
    x = kind.signal(case.seed, kind.warm_rows + FRESH_ROWS, case.size)
    x = x.astype(np.complex64 if np.iscomplexobj(x) else np.float32, order="C", copy=False)
    for piece in np.array_split(x[: kind.warm_rows], 16):
        learner.process(piece)
    return x[kind.warm_rows :].copy(), learner.snapshot()
