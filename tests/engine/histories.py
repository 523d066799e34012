"""Whatever may befall a learner of any kind: faults, gaps and changes of settings, in any order."""

import json

import numpy as np

import natgrad

FAULTS = {
    "none": lambda x, rng: x,
    "missing": lambda x, rng: np.where(rng.random(x.shape[1]) < 0.4, np.nan, x),
    "railed": lambda x, rng: np.where(rng.random(x.shape[1]) < 0.4, 1e5, x),
    "bridged": lambda x, rng: np.column_stack([x[:, :-1], x[:, 0]]),
    "mixed anew": lambda x, rng: x @ rng.normal(size=(x.shape[1], x.shape[1])),
    "rescaled": lambda x, rng: x * 10.0 ** rng.choice([-30, -8, 8, 25]),
    "silent": lambda x, rng: 0 * x,
}
_EXTREMES = [-300, -60, -44, -39, -27, 0, 0, 0, 20, 29, 29.7, 300]
_HARSH_FAULTS = [
    *FAULTS.values(),
    lambda x, rng: x * 10.0 ** rng.choice(_EXTREMES),
    lambda x, rng: x * 10.0 ** rng.choice(_EXTREMES, x.shape[1]),
    lambda x, rng: np.where(rng.random(x.shape) < 0.01, rng.choice([np.nan, np.inf, 9e29, 1e6]), x),
    lambda x, rng: x * np.logspace(0, rng.choice([-45, 30]), len(x))[:, None],
    lambda x, rng: np.sign(x.real) * rng.choice([1, 9.9e29]),
]
# Those that a kind does not have are refused, and change nothing.
_CHANGES = [
    {"frozen": True},
    *[{"frozen": False}] * 3,
    *[{"eta": {"rule": "auto"}}] * 3,
    {"eta": {"rule": "inverse_time"}},
    *({"eta": {"rule": "constant", "value": value}} for value in (1, 1e-3, 5e-324)),
    *({"eta": {"rule": "amari", "alpha": size, "beta": size}} for size in (2, 1e300)),
    {"clean": {"components": [0]}},
    {"clean": {"references": [0]}},
    {"clean": {"components": [0], "blinks": True}},
    {"clean": None},
]
# Settings that reach code which the kinds' own examples do not.
_VARIANTS = [
    {"kind": "ica", "channels": 2, "sample_rate": 32, "initial_unmixing": [[1, 2], [3, 4]]},
    {"kind": "deconvolution", "channels": 1, "taps": 12, "samples_per_symbol": 2},
    {"kind": "perceptron", "inputs": 2, "activation": "bipolar"},
]
CONFIGS = [
    *({"kind": kind, **example} for kind, learner in natgrad.kinds.items() for example in learner.examples),
    *_VARIANTS,
]


def episode(learner, rng, lengths):
    """Perhaps a change of settings, then one chunk with perhaps a fault, then a look at everything."""
    if rng.random() < 0.3:
        change = _CHANGES[rng.integers(len(_CHANGES))]
        if _accepts(learner, change):
            learner.update(**change)
    x = _mixture(learner.layout, rng.choice(lengths), rng)
    with np.errstate(all="ignore"):
        if rng.random() < 0.6:
            x = _HARSH_FAULTS[rng.integers(len(_HARSH_FAULTS))](x, rng)
        out = learner.process(x, gap=rng.random() < 0.2)
        learner.learned()
        assert len(learner.flush().eta) == learner.delay
        figures = [learner.health(), learner.status, learner.eta, learner.cost(len(x))]
    json.dumps([figures, [(event.row, event.data) for event in out.events]], allow_nan=False)


def _accepts(learner, change):
    try:
        learner.config.changed(change)
    except natgrad.ConfigError:
        return False
    return True


def _mixture(layout, rows, rng):
    """Always the same mixing, of sources that every blind kind can lock on to."""
    shape = (rows, layout.columns)
    x = rng.choice([-1.0, 1.0], shape) + 0.1 * rng.laplace(size=shape)
    if layout.is_complex:
        x = x * 1j ** rng.integers(4, size=shape)
    if layout.decimation > 1:
        x = np.repeat(x, layout.decimation, axis=0)[:rows]
    return x @ (np.eye(shape[1]) + 0.3 * np.random.default_rng(0).normal(size=(shape[1],) * 2))
