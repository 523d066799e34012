"""Whether a chunk is answered at once, from the queue or straight from a thread, a client sees the same."""

import gc
import json
import socket
import tracemalloc
import weakref

import httpx
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from websockets.exceptions import ConnectionClosedError
from websockets.frames import Close, Frame, Opcode
from websockets.sync.client import connect

from natgrad_client import Client
from natgrad_service.protocol import frames
from natgrad_service.protocol.chunks import Chunk
from natgrad_service.wire import Wire
from tests.comparing import assert_same
from tests.toys import BUG, REFUSED, Summer, wait_until

# "summer" runs on the loop, and "gated", with no folder, on a thread.
KINDS = ["summer", "gated"]


def binary(rows, **fields):
    return frames.encode_chunk(Chunk(np.asarray(rows, np.float32), **fields))


def send_at_once(stream, messages, *more):
    """In one write, so that the server finds them queued."""
    kinds = {bytes: (Opcode.BINARY, bytes), dict: (Opcode.TEXT, lambda each: json.dumps(each).encode())}
    wrapped = [Frame(kinds[type(each)][0], kinds[type(each)][1](each)) for each in messages]
    stream.socket.socket.sendall(b"".join(frame.serialize(mask=True) for frame in [*wrapped, *more]))


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(["small"] * 3 + ["large", "refused", "hole", "cut", "flush", "gain"])))
def test_each_message_of_a_backlog_gets_its_own_reply_in_order(raw, create, kind, plan):
    stream, local = raw(create(kind).id, max_queue=None), Summer(channels=3)
    random, messages, expected = np.random.default_rng(0), [], []
    for step in plan:
        rows = random.normal(size=(30_000 if step == "large" else 5, 3)).astype(np.float32)
        if step in ("small", "large"):
            pair = binary(rows, start=local.position), local.process(rows)
        elif step == "flush":
            pair = frames.FLUSH_FRAME, local.flush()
        elif step == "gain":
            local.update(gain=local.config.gain + 1)
            pair = {"type": "update", "settings": {"gain": local.config.gain}}, "updated"
        else:
            pair = {
                "refused": (binary([[REFUSED] * 3]), "bad_chunk"),
                "hole": (binary(rows, start=local.position + 1), "hole"),
                "cut": (binary(rows)[:-1], "bad_message"),
            }[step]
        messages.append(pair[0])
        expected.append(pair[1])
    send_at_once(stream, messages)
    for wanted in expected:
        reply = stream.receive()
        if isinstance(wanted, str):
            assert reply.get("code", reply["type"]) == wanted
        else:
            assert_same(frames.decode_result(reply), wanted)
    assert stream.ask({"type": "sync"})["durable"] == local.position
    stream.socket.close()


@pytest.mark.parametrize("kind", KINDS)
def test_a_chunk_may_come_in_fragments(raw, create, kind, rows):
    frame = binary(rows)
    reply = raw(create(kind).id).ask([frame[:7], frame[7:100], frame[100:]])
    assert_same(frames.decode_result(reply), Summer(channels=3).process(rows))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("message", [binary([[1, 2, 3]]), {"samples": [[1, 2, 3]]}], ids=["binary", "text"])
def test_all_that_comes_before_a_goodbye_is_learned_before_it_is_answered(raw, create, kind, message):
    learner = create(kind)
    stream = raw(learner.id, max_queue=None)
    send_at_once(stream, [message] * 300, Frame(Opcode.CLOSE, Close(1000, "").serialize()))
    for _ in stream.socket:  # Until the server's goodbye.
        pass
    assert learner.weights()["memory"].tolist() == [300, 600, 900]


@pytest.mark.parametrize("kind", KINDS)
def test_a_bug_amid_a_backlog_keeps_the_chunks_before_it(raw, create, kind):
    learner, good = create(kind), binary([[1, 2, 3]])
    stream = raw(learner.id, max_queue=None)
    send_at_once(stream, [good] * 5 + [binary([[BUG] * 3]), good])
    assert [frames.decode_result(stream.receive()).position for _ in range(5)] == [1, 2, 3, 4, 5]
    assert stream.receive()["code"] == "internal"
    with pytest.raises(ConnectionClosedError):
        stream.receive()
    assert learner.weights()["memory"].tolist() == [5, 10, 15]


def test_a_closed_socket_is_freed_without_the_collector(own_server):
    with Client(own_server()) as client:
        learner = client.create("brief", kind="ica", channels=2)
        gc.collect()
        gc.disable()
        try:
            with learner.stream() as stream:
                stream.process(np.ones((5000, 2)))
                wires = [weakref.ref(each) for each in gc.get_objects() if type(each) is Wire]
            assert len(wires) == 1
            wait_until(lambda: wires[0]() is None)
        finally:
            gc.enable()


@pytest.mark.parametrize("way", ["binary", "text", "process", "settings", "snapshot", "hang up"])
def test_a_large_message_that_is_refused_is_freed_without_the_collector(own_server, raw, way):
    """A server collects seldom, so a cycle that held such messages would pile them up."""
    url, megabyte = own_server(), 2**20
    wide, text = binary(np.ones((megabyte // 12, 3))), json.dumps({"samples": [[1, 2, 3]] * 100_000})
    with Client(url) as client, httpx.Client(base_url=f"{url}/v1/learners", trust_env=False) as http:
        for name in ("streamed", "posted"):
            client.create(name, kind="ica", channels=2)
        stream, body = raw("streamed", url=url), text.encode()

        def hang_up():
            with connect(f"ws{url[4:]}/v1/learners/posted/stream?force=true", proxy=None) as brief:
                brief.recv()
                brief.socket.sendall(Frame(Opcode.BINARY, wide).serialize(mask=True)[:-1])
                brief.socket.shutdown(socket.SHUT_RDWR)

        refuse = {
            "binary": lambda: stream.ask(wide),
            "text": lambda: stream.ask(text),
            "process": lambda: http.post("posted/process", content=body),
            "settings": lambda: http.put("new", content=body),
            "snapshot": lambda: http.put("new/snapshot", content=wide),
            "hang up": hang_up,
        }[way]
        refuse()
        gc.disable()
        tracemalloc.start()
        try:
            for _ in range(12):
                refuse()
            held = tracemalloc.get_traced_memory()[0]
        finally:
            tracemalloc.stop()
            gc.enable()
    assert held < 6 * megabyte
