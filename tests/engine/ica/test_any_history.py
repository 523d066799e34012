"""Whatever befalls the sensors and the settings, in any order, the laws hold."""

import json

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import natgrad
from tests.comparing import bits
from tests.engine.histories import FAULTS

CHANGES = [
    {},
    {"frozen": True},
    {"frozen": False},
    {"eta": {"rule": "auto"}},
    {"eta": {"rule": "constant", "value": 1}},
    {"clean": {"components": [0]}},
    {"clean": {"references": [0], "blinks": True}},
    {"clean": None},
]
EPISODES = st.tuples(
    st.sampled_from([3, 300, 1500, 6000]),
    st.sampled_from(list(FAULTS)),
    st.sampled_from(CHANGES),
    st.booleans(),
)


@settings(max_examples=60)
@given(st.integers(1, 9), st.integers(0, 2), st.booleans(), st.lists(EPISODES, min_size=3, max_size=8))
def test_a_twin_restored_at_every_turn_gives_the_same_bits(channels, fewer, given_weights, episodes):
    rng, components = np.random.default_rng(0), max(channels - fewer, 1)
    mixing, start = rng.normal(size=(2, channels, channels))
    initial = start[:components] if given_weights else None
    ica = natgrad.ICA(channels, sample_rate=128, components=components, initial_unmixing=initial)
    for rows, fault, change, gap in episodes:
        x, twin = (
            FAULTS[fault](rng.laplace(size=(rows, channels)) @ mixing, rng),
            natgrad.restore(ica.snapshot()),
        )
        ica.update(**change)
        twin.update(**change)
        whole, parts = ica.process(x, gap=gap), [twin.process(x[:2], gap=gap), twin.process(x[2:])]
        joined = {name: np.concatenate([part.arrays[name] for part in parts]) for name in whole.arrays}
        assert bits(joined) == bits(whole.arrays)
        assert all(np.isfinite(array).all() for array in ica.learned().values())
        json.dumps([ica.health(), [event.data for event in whole.events]], allow_nan=False)
