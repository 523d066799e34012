"""A complex, delayed and decimating learner through a real server."""

import numpy as np

import natgrad
from benchmarks.radio import shaped_link
from natgrad_cli.demo.radio import RadioLink
from natgrad_service.protocol.text import decode_arrays
from tests.comparing import assert_same, bits

CONFIG = {"kind": "deconvolution", "channels": 2, "iq": True, "samples_per_symbol": 2, "taps": 24}
CHUNKS = np.array_split(shaped_link(0, 3000)[0].astype(np.complex64), 23)


def test_binary_frames_give_the_bits_of_the_library(create):
    learner, local = create(**CONFIG), natgrad.create(CONFIG)
    with learner.stream() as stream:
        for chunk in CHUNKS:
            assert_same(stream.process(chunk), local.process(chunk))
        assert_same(stream.flush(), local.flush())
    assert local.health()["acquired"] == [0, 1]
    assert bits(learner.weights()) == bits(local.learned())
    assert learner.snapshot() == local.snapshot()


def test_json_gives_the_bits_of_the_library(create, raw):
    stream, local = raw(create(**CONFIG).id), natgrad.create(CONFIG)
    for chunk in CHUNKS:
        answer = stream.ask({"samples": np.stack([chunk.real, chunk.imag], axis=-1).tolist()})
        assert bits(decode_arrays(answer)) == bits(local.process(chunk).arrays)


def test_the_demo_scene_is_equalised():
    scene = RadioLink(np.random.default_rng(0))
    learner, scores = natgrad.create(scene.settings), []
    for count in (64, scene.length):
        latest = learner.process(scene.rows(count))
        scores.append(scene.score(learner.learned(), latest))
    assert scores[0] > -10
    assert scores[1] < -35
