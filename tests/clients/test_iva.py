import numpy as np

import natgrad
from natgrad_cli.demo.room import Room
from tests.comparing import assert_same, bits


def test_a_room_comes_back_from_a_server_with_the_bits_of_the_library(client, create):
    scene = Room(np.random.default_rng(0))
    remote, local = create(**scene.settings), natgrad.create(scene.settings)
    x = scene.rows(40_000)
    x[30_000:33_000, 0] = 0
    with remote.stream() as stream:
        for chunk in np.array_split(x, 97):
            assert_same(stream.process(chunk), local.process(chunk))
        last = stream.flush()
    assert_same(last, local.flush())
    assert len(last.signals) == local.delay
    assert bits(remote.weights()) == bits(local.learned())
    assert scene.score(remote.weights(), last) < -15
