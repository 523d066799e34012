import json
from contextlib import ExitStack

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from natgrad_service.protocol import frames


@pytest.fixture
def watch(server):
    with ExitStack() as stack:

        def start(learner, query="", **options):
            url = f"ws{server.url[4:]}/v1/learners/{learner.id}/watch{query}"
            socket = stack.enter_context(
                connect(url, proxy=None, max_size=None, close_timeout=0.1, **options)
            )
            assert json.loads(socket.recv(60))["type"] == "state"
            return socket

        yield start


def until(socket, wanted):
    """The frames up to the one that holds this position."""
    seen = []
    while not seen or seen[-1].position < wanted:
        if isinstance(message := socket.recv(60), bytes):
            seen.append(frames.decode_result(message))
    return seen


def test_every_viewer_sees_the_input_and_the_outputs(watch, learner, rows):
    viewers = [watch(learner, "?rate=100000") for _ in range(2)]
    with learner.stream() as stream:
        signals = np.concatenate([out.signals for out in stream.map(np.split(rows, 20))])
    for seen in (until(viewer, len(rows)) for viewer in viewers):
        joined = {name: np.concatenate([frame.arrays[name] for frame in seen]) for name in seen[0].arrays}
        np.testing.assert_array_equal(joined["input"], rows)
        np.testing.assert_array_equal(joined["signals"], signals)
        assert joined["rows"].tolist() == list(range(len(rows)))


def test_a_fast_stream_is_thinned_and_the_rows_that_are_left_are_named(watch, create):
    learner, chunk = create("radio", 1), np.arange(20_000) * (1 + 0j)
    viewer = watch(learner, "?rate=100&outputs=input,signals")
    with learner.stream() as stream:
        signals = stream.process(chunk).signals
    (frame,) = until(viewer, len(chunk))
    assert 1 < len(frame.input) <= 100
    assert set(frame.arrays) == {"input", "signals", "rows", "output_rows"}
    np.testing.assert_array_equal(frame.input[:, 0], frame.rows)
    np.testing.assert_array_equal(frame.signals, signals[frame.output_rows.astype(int)])


def test_a_burst_within_the_rate_keeps_every_row(watch, learner, rows):
    viewer = watch(learner, f"?rate={len(rows)}")
    with learner.stream() as stream:
        list(stream.map(np.split(rows, 4)))
    assert sum(len(frame.rows) for frame in until(viewer, len(rows))) == len(rows)


@pytest.mark.parametrize(
    ("sent", "seen"), [("int16", "float32"), ("float16", "float32"), ("int64", "float64")]
)
def test_the_input_is_seen_as_floating_point(watch, learner, sent, seen):
    viewer, chunk = watch(learner), np.arange(6).reshape(2, 3).astype(sent)
    with learner.stream() as stream:
        stream.process(chunk)
    (frame,) = until(viewer, len(chunk))
    assert (frame.input.dtype, frame.input.tolist()) == (seen, chunk.tolist())


def test_a_viewer_that_does_not_read_misses_frames_and_holds_nobody_up(watch, create):
    learner, chunk = create(channels=64), np.ones((2048, 64), np.float32)
    viewer = watch(learner, "?rate=200000", max_queue=1)
    with learner.stream() as stream:
        position = [out.position for out in stream.map([chunk] * 300)][-1]
    assert sum(len(frame.rows) for frame in until(viewer, position)) < position / 2


def test_a_viewer_follows_a_reset_and_is_told_of_a_deletion(watch, learner):
    viewer, incarnation = watch(learner), learner.reset().incarnation
    while json.loads(viewer.recv(60))["incarnation"] != incarnation:
        pass
    learner.delete()
    while (message := json.loads(viewer.recv(60)))["type"] == "state":
        pass
    assert message["code"] == "not_found"
    with pytest.raises(ConnectionClosed, match="1008"):
        viewer.recv(60)
