"""Memory and connections: idle learners make way, and what does not fit is refused."""

import gc
import socket
import weakref

import httpx
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

import natgrad
from natgrad_client import Client, Code, Refusal
from natgrad_service.protocol import limits
from tests.comparing import assert_same
from tests.toys import wait_until

ICA = {"kind": "ica", "channels": 32}
# Room for two.
MEMORY_MB = int(2.5 * natgrad.create(ICA).nbytes / limits.MIB)
CHUNK = np.random.default_rng(0).laplace(size=(400, 32)).astype(np.float32)


def gauge(url, name):
    families = text_string_to_metric_families(httpx.get(f"{url}/metrics", trust_env=False).text)
    return next(family.samples[0].value for family in families if family.name == name)


def test_an_idle_learner_leaves_memory_and_comes_back_as_it_was(own_server):
    url, local = own_server(idle_seconds=0), natgrad.create(ICA)
    with Client(url) as client, client.create("busy", **ICA).stream():
        learner = client.create("idle", **ICA)
        retry = {"start": 0, "samples": CHUNK.tolist(), "dtype": "float32"}
        answer = httpx.post(f"{url}/v1/learners/idle/process", json=retry, trust_env=False).json()
        local.process(CHUNK)
        wait_until(lambda: gauge(url, "natgrad_learners_in_memory") == 1)
        assert gauge(url, "natgrad_memory_bytes") == local.nbytes
        assert [(found.id, found.position) for found in client.learners()] == [("busy", 0), ("idle", 400)]
        assert httpx.post(f"{url}/v1/learners/idle/process", json=retry, trust_env=False).json() == answer
        with learner.stream() as stream:
            assert_same(stream.process(CHUNK), local.process(CHUNK))


def test_an_evicted_learner_is_freed_without_waiting_for_the_collector(own_server, monkeypatch):
    made, create = weakref.WeakSet(), natgrad.create
    monkeypatch.setattr(natgrad, "create", lambda config: made.add(learner := create(config)) or learner)
    gc.disable()
    try:
        with Client(own_server(idle_seconds=0)) as client, client.create("brief", **ICA).stream() as stream:
            stream.process(CHUNK)
            assert len(made) == 1
            stream.close()
            wait_until(lambda: not made)
    finally:
        gc.enable()


def test_more_learners_than_fit_take_turns(own_server):
    url, local = own_server(memory_mb=MEMORY_MB), natgrad.create(ICA)
    with Client(url) as client:
        learners = [client.create(f"turn-{number}", **ICA) for number in range(4)]
        for _ in range(2):
            expected = local.process(CHUNK)
            for learner in learners:
                with learner.stream() as stream:
                    assert_same(stream.process(CHUNK), expected)
                assert gauge(url, "natgrad_learners_in_memory") == 2


def test_what_does_not_fit_is_refused_and_live_streams_go_on(own_server):
    with Client(own_server(memory_mb=MEMORY_MB)) as client:
        waiting = client.create("waiting", **ICA)
        snapshot = waiting.snapshot()
        with client.create("a", **ICA).stream() as stream, client.create("b", **ICA).stream():
            for call in (
                lambda: client.create("c", **ICA),
                lambda: client.restore("c", snapshot),
                waiting.info,
                lambda: stream.process(np.tile(CHUNK, (200, 1))),
            ):
                with pytest.raises(Refusal, match=f"{MEMORY_MB} MiB are in use") as refused:
                    call()
                assert refused.value.code == Code.SERVER_FULL
            assert stream.process(CHUNK).start == 0
            waiting.delete()
        assert [found.id for found in client.learners()] == ["a", "b"]
        client.create("c", **ICA)


def test_a_chunk_has_the_room_of_the_results_that_it_confirms(own_server):
    """With its result each takes 12 MiB, so one fits and two do not."""
    chunk = np.random.default_rng(0).laplace(size=(2**19, 2)).astype(np.float32)
    url = own_server(memory_mb=20)
    with Client(url) as client, client.create("bulk", kind="ica", channels=2).stream() as stream:
        assert [stream.process(chunk).start for _ in range(3)] == [0, 2**19, 2**20]


def test_connections_past_the_limit_are_refused_but_for_the_probes(own_server, monkeypatch):
    with Client(url := own_server()) as client:
        learner = client.create("one", kind="ica", channels=2)
        monkeypatch.setattr(limits, "MAX_CONNECTIONS", 1)
        with learner.stream():
            for call in (learner.info, learner.stream):
                with pytest.raises(Refusal, match="up to 1 connections"):
                    call()
            assert httpx.get(f"{url}/healthz", trust_env=False).status_code == 200
        wait_until(lambda: httpx.get(f"{url}/v1/learners", trust_env=False).is_success)


def test_an_oversized_upload_is_refused_before_it_is_sent(server):
    host, port = server.url.removeprefix("http://").split(":")
    with socket.create_connection((host, port), timeout=60) as connection:
        length = limits.MAX_SNAPSHOT_BYTES + 1
        connection.sendall(
            f"PUT /v1/learners/x/snapshot HTTP/1.1\r\nHost: {host}\r\n"
            f"Content-Length: {length}\r\n\r\n".encode()
        )
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")


def test_deeply_nested_json_is_refused(http):
    answer = http.put("/v1/learners/deep", content=b'{"kind": ' + b"[" * 100_000)
    assert (answer.status_code, "recursion limit" in answer.json()["message"]) == (400, True)
