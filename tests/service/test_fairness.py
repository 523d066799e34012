"""One stream never holds up another. These tests look at the order of things, not at the clock."""

import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from websockets.frames import Frame, Opcode

from natgrad_client import Client
from natgrad_service.protocol import frames
from natgrad_service.protocol.chunks import Chunk
from tests.toys import wait_until

ROW = {"samples": [[1, 2, 3]]}


def test_others_are_served_while_many_costly_chunks_run(raw, create, client, learner, tmp_path):
    costly = [raw(create("gated", folder=str(tmp_path)).id) for _ in range(40)]
    for stream in costly:
        stream.socket.send(json.dumps(ROW))
    wait_until((tmp_path / "entered").exists)
    for other in (learner, create("gated")):  # One runs on the loop; one needs a thread too.
        assert raw(other.id).ask(ROW)["signals"] == [[1, 2, 3]]
    positions = {each.id: each.position for each in client.learners()}
    assert not any(positions[stream.ready["id"]] for stream in costly)
    (tmp_path / "open").touch()
    assert all(stream.receive()["position"] == 1 for stream in costly)


def test_a_change_of_settings_waits_for_the_chunk_in_progress(raw, create, tmp_path):
    costly = create("gated", folder=str(tmp_path))
    stream = raw(costly.id)
    stream.socket.send(json.dumps(ROW))
    wait_until((tmp_path / "entered").exists)
    threading.Timer(0.1, (tmp_path / "open").touch).start()
    assert costly.update(gain=10).effective_at == 1
    assert stream.receive()["signals"] == [[1, 2, 3]]


def test_a_backlog_of_cheap_chunks_does_not_starve_another_stream(raw, create, learner):
    backlog = 1500
    busy, other = raw(create("sluggish").id, max_queue=None), raw(learner.id)
    frame = Frame(Opcode.TEXT, json.dumps(ROW).encode()).serialize(mask=True)
    busy.socket.socket.sendall(frame * backlog)  # At once, so that the server finds them all queued.
    busy.receive()
    other.ask(ROW)
    raw(busy.ready["id"], "?force=true")
    answered = 1
    while busy.receive()["type"] == "result":
        answered += 1
    assert answered < backlog


def test_a_client_that_stops_reading_is_held_back_and_not_dropped(own_server):
    count, chunk = 400, np.random.default_rng(0).laplace(size=(32768, 2)).astype(np.float32)
    frame = frames.encode_chunk(Chunk(chunk))
    with Client(url := own_server()) as client:
        learner = client.create("stalled", kind="ica", channels=2, frozen=True)
        with _handshake(url, "stalled") as connection, ThreadPoolExecutor(1) as pool:
            message = Frame(Opcode.BINARY, frame).serialize(mask=True)
            sending = pool.submit(lambda: [connection.sendall(message) for _ in range(count)])
            stalled_at = _resting_position(learner)
            assert not sending.done()
            assert stalled_at < count * len(chunk) / 2, "only what socket buffers hold may be taken in"
            while learner.info().position < count * len(chunk):
                _read(connection)
            sending.result()


def test_a_client_that_answers_no_ping_is_only_pinged_again(own_server):
    with Client(url := own_server()) as client:
        client.create("idle", kind="ica", channels=2)
        with _handshake(url, "idle") as connection:
            received = b""
            while received.count(b"\x89\x04") < 3:  # The header of a ping.
                received += _read(connection)
            assert client.learner("idle").info().streaming


def _handshake(url, learner_id):
    """A socket that answers no ping and reads only when told to."""
    host, port = url.removeprefix("http://").split(":")
    connection = socket.create_connection((host, port), timeout=60)
    connection.sendall(
        f"GET /v1/learners/{learner_id}/stream HTTP/1.1\r\nHost: {host}\r\nUpgrade: websocket\r\n"
        f"Connection: Upgrade\r\nSec-WebSocket-Key: {'A' * 22}==\r\n"
        "Sec-WebSocket-Version: 13\r\n\r\n".encode()
    )
    assert connection.recv(4096).startswith(b"HTTP/1.1 101")
    return connection


def _resting_position(learner):
    wait_until(lambda: learner.info().position)
    before = None
    while (position := learner.info().position) != before:
        before = position
        time.sleep(0.3)
    return position


def _read(connection):
    data = connection.recv(2**22)
    assert data, "the server hung up"
    return data
