"""The stream as a client in another language meets it."""

import json

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from natgrad_service.protocol import frames, limits
from natgrad_service.protocol.chunks import Chunk
from natgrad_service.protocol.text import decode_arrays
from tests.comparing import assert_same, bits
from tests.toys import BUG, Radio, Summer

ROW = {"samples": [[1, 2, 3]]}
ONES = np.ones((2, 3), np.float32)


def denial(open_stream):
    with pytest.raises(InvalidStatus) as denied:
        open_stream()
    response = denied.value.response
    return response.status_code, json.loads(response.body)["code"]


def test_the_greeting_says_where_the_learner_stands(raw, http, learner, path):
    done = http.post(f"{path}/process", json=ROW).json()
    stream = raw(learner.id)
    expected = {
        "type": "ready",
        "position": 1,
        "durable": 1,
        "incarnation": done["incarnation"],
        "columns": 3,
    }
    assert expected.items() <= stream.ready.items()
    assert not stream.socket.protocol.extensions, "deflate was offered, and must not be taken up"


def test_the_encodings_mix_and_each_is_answered_in_kind(raw, learner, rows):
    stream, local = raw(learner.id), Summer(channels=3)
    as_text = stream.ask({"samples": rows[:50].tolist()})
    assert bits(decode_arrays(as_text)) == bits(local.process(rows[:50]).arrays)
    as_binary = stream.ask(frames.encode_chunk(Chunk(rows[50:], gap=True)))
    assert_same(frames.decode_result(as_binary), local.process(rows[50:], gap=True))


def test_complex_delayed_and_decimated_output_crosses_as_text(raw, create):
    stream, local = raw(create("radio", 1).id), Radio(channels=1)
    assert [stream.ready[name] for name in ("complex", "delay", "decimation")] == [True, 4, 2]
    for message, expected in [
        ({"samples": [[[k, -k]] for k in range(7)]}, local.process(np.arange(7) * (1 - 1j))),
        ({"type": "flush"}, local.flush()),
    ]:
        answer = stream.ask(message)
        assert bits(decode_arrays(answer)) == bits(expected.arrays)
        assert (answer["output_start"], answer["position"]) == (expected.output_start, 7)


@pytest.mark.parametrize(
    ("message", "code"),
    [
        ({"samples": [[1, 2]]}, "bad_chunk"),
        ({"samples": [[1, 2, 3], [4]]}, "bad_chunk"),
        ({"samples": [[1, 2, "x"]]}, "bad_chunk"),
        (ROW | {"start": 5}, "hole"),
        ({"samples": [[1, 2, 3]] * 2, "start": 0}, "repeat"),
        (ROW | {"incarnation": 1}, "wrong_incarnation"),
        ({"type": "update", "settings": {"nope": 1}}, "bad_config"),
        ({"type": "update", "settings": {"channels": 1}}, "bad_config"),
        ("hello", "bad_message"),
        pytest.param(b"", "bad_message", id="empty"),
        pytest.param(ONES.tobytes() * 4, "bad_message", id="no header"),
        pytest.param(frames.encode_chunk(Chunk(ONES))[:-1], "bad_message", id="cut"),
        pytest.param(frames.encode_chunk(Chunk(ONES.T)), "bad_chunk", id="transposed"),
        pytest.param(frames.encode_chunk(Chunk(ONES * 1j)), "bad_chunk", id="complex"),
        pytest.param(bytes(limits.MAX_MESSAGE_BYTES + 1), "too_large", id="oversized frame"),
        pytest.param(" " * (limits.MAX_MESSAGE_BYTES + 1), "too_large", id="oversized text"),
    ],
)
def test_a_bad_message_gets_an_error_and_changes_nothing(raw, learner, message, code):
    stream = raw(learner.id)
    stream.ask(ROW)
    before = learner.snapshot()
    error = stream.ask(message)
    assert (error["type"], error["code"], error["position"]) == ("error", code, 1)
    assert learner.snapshot() == before
    assert stream.ask(ROW)["signals"] == [[2, 4, 6]]


def test_a_message_too_large_to_read_closes_the_socket_and_spares_the_learner(raw, learner):
    stream = raw(learner.id)
    stream.ask(ROW)
    # Only the WebSocket header of such a message: binary, masked, with a 64-bit length.
    stream.socket.socket.sendall(b"\x82\xff" + (limits.MAX_READ_BYTES + 1).to_bytes(8))
    with pytest.raises(ConnectionClosed, match=r"1009.*exceeds limit"):
        stream.receive()
    assert raw(learner.id).ask(ROW)["signals"] == [[2, 4, 6]]


def test_unconfirmed_results_are_sent_again_after_a_reconnection(raw, learner):
    sent = [frames.encode_chunk(Chunk(ONES * k, start=2 * k, confirmed=min(2 * k, 2))) for k in range(3)]
    first = raw(learner.id)
    answers = [first.ask(frame) for frame in sent]
    first.socket.close()
    second = raw(learner.id)
    assert second.ask(sent[0])["code"] == "repeat", "it was confirmed, so its result is gone"
    assert [second.ask(frame) for frame in sent[1:]] == answers[1:]
    assert learner.weights()["memory"].tolist() == [6, 6, 6]


def test_a_stream_carries_only_the_outputs_that_it_asks_for(raw, learner):
    answer = raw(learner.id, "?outputs=eta").ask(ROW)
    assert (answer["eta"], "signals" in answer) == ([1], False)


def test_a_refused_handshake_has_a_status_and_a_cause(raw, learner):
    assert denial(lambda: raw("nobody")) == (404, "not_found")
    assert denial(lambda: raw(learner.id, "?outputs=nope")) == (422, "unknown_output")
    assert denial(lambda: raw(learner.id, "?force=perhaps")) == (400, "bad_message")
    assert denial(lambda: raw(learner.id, origin="http://elsewhere.invalid")) == (403, "forbidden")
    raw(learner.id)
    assert denial(lambda: raw(learner.id)) == (409, "writer_attached")


def test_a_second_writer_can_take_over(raw, learner):
    first = raw(learner.id)
    first.ask(ROW)
    second = raw(learner.id, "?force=true")
    assert first.receive()["code"] == "displaced"
    assert second.ask(ROW)["signals"] == [[2, 4, 6]]
    assert learner.info().streaming


@pytest.mark.parametrize(
    ("method", "route", "body"),
    [
        ("POST", "/reset", None),
        ("POST", "/process", json.dumps(ROW)),
        pytest.param("PUT", "/snapshot", Summer(channels=3).snapshot(), id="import"),
        ("DELETE", "", None),
    ],
)
def test_a_writer_is_interrupted_only_by_force(raw, http, learner, path, method, route, body):
    stream = raw(learner.id)
    refused = http.request(method, path + route, content=body)
    assert (refused.status_code, refused.json()["code"]) == (409, "writer_attached")
    assert stream.ask(ROW)["start"] == 0
    assert http.request(method, f"{path}{route}?force=true", content=body).is_success
    assert stream.receive()["code"] == "displaced"
    with pytest.raises(ConnectionClosed, match="1008"):
        stream.receive()


def test_a_forced_request_that_is_refused_leaves_the_writer_be(raw, http, learner, path):
    stream = raw(learner.id)
    assert http.post(f"{path}/process?force=true", json={"samples": [[1]]}).status_code == 422
    assert http.put(f"{path}/snapshot?force=true", content=b"junk").status_code == 422
    assert stream.ask(ROW)["start"] == 0


def test_a_bug_in_a_learner_ends_that_stream_and_frees_the_learner(raw, learner):
    stream = raw(learner.id)
    assert stream.ask({"samples": [[BUG, 0, 0]]})["code"] == "internal"
    with pytest.raises(ConnectionClosed, match="1011"):
        stream.receive()
    assert raw(learner.id).ask(ROW)["start"] == 0
