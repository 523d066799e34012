import socket
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager

import numpy as np
import pytest
import trustme
from websockets.sync.server import serve

import natgrad_client
from benchmarks.launch import SERVE, launched
from natgrad_client import Code, ConnectionLost, Refusal
from natgrad_service.protocol import frames
from natgrad_service.protocol.chunks import Result
from tests.comparing import assert_same, bits
from tests.toys import Radio


def test_importing_and_using_the_client_loads_neither_the_engine_nor_the_server():
    code = "import sys, natgrad_client as n; n.Client(); n.AsyncClient(); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "natgrad_service.protocol.frames" in loaded
    assert not loaded & {"natgrad", "numba", "fastapi", "starlette", "uvicorn"}


@pytest.mark.parametrize("name", ["Client", "Learner", "Stream"])
def test_the_two_clients_have_the_same_methods(name):
    def methods(prefix):
        return {each for each in dir(getattr(natgrad_client, prefix + name)) if not each.startswith("_")}

    assert methods("") - {"ready"} == methods("Async") - {"open"}


def test_a_learners_whole_life(either, learner):
    local, chunk = Radio(channels=2), np.arange(20).reshape(10, 2) * (0.1 + 1j)
    radio = either.create(f"{learner.id}.radio", kind="radio", channels=np.int64(2))
    with radio.stream(outputs=["signals"]) as stream:
        assert bits(stream.process(chunk).arrays) == bits({"signals": local.process(chunk).signals})
    assert bits(radio.weights()) == bits(local.learned())
    assert [point.position for point in radio.trace().points] == [0, 10]
    assert radio.snapshot() == local.snapshot()
    assert radio.update(frozen=True).effective_at == 10
    assert radio.reset().position == 0
    assert either.restore(radio.id, local.snapshot()).info().position == 10
    assert radio.id in [each.id for each in either.learners()]
    radio.delete()
    assert radio.id not in [each.id for each in either.learners()]


def test_the_list_of_learners_follows_pages(client, create, monkeypatch):
    made = {create().id for _ in range(5)}
    monkeypatch.setattr(natgrad_client.learners, "MAX_PAGE", 2)
    assert made <= {each.id for each in client.learners()}


@pytest.mark.parametrize(
    ("call", "code"),
    [
        (lambda client: client.learner("nobody").info(), Code.NOT_FOUND),
        (lambda client: client.learner("nobody").stream(), Code.NOT_FOUND),
        (lambda client: client.learner("../../healthz"), Code.BAD_ID),
        (lambda client: client.create("never", kind="nope"), Code.BAD_CONFIG),
        (lambda client: client.restore("never", b"junk"), Code.BAD_SNAPSHOT),
    ],
)
def test_a_refusal_carries_the_servers_code(either, call, code):
    with pytest.raises(Refusal) as refused:
        call(either)
    assert refused.value.code == code


def test_the_name_of_an_output_stays_text_in_the_url(either, learner):
    with pytest.raises(Refusal, match="no output 'eta&force=true'"):
        either.learner(learner.id).stream(outputs=["eta&force=true"])


def test_a_url_without_a_scheme_is_refused(connect):
    with pytest.raises(ValueError, match="expected a URL such as"):
        connect("localhost:8000")


@pytest.mark.parametrize("listening", [False, True])
def test_an_absent_or_silent_server_is_named(connect, listening):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        if listening:
            held.listen()
        url = f"http://127.0.0.1:{held.getsockname()[1]}"
        client = connect(url, timeout=0.1)
        for call in (client.learners, client.learner("any").stream):
            with pytest.raises(ConnectionLost, match=url):
                call()


def test_proxy_variables_are_ignored(connect, server, learner, rows, monkeypatch):
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        for name in ("http_proxy", "https_proxy", "all_proxy", "ws_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{dead.getsockname()[1]}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        remote = connect(server.url).learner(learner.id)
        with remote.stream() as stream:
            stream.process(rows)
        assert remote.info().position == len(rows)


def test_a_stream_whose_server_stays_dead_raises(connect):
    with launched(*SERVE) as doomed:
        learner = connect(doomed.url, timeout=2).create("doomed", kind="ica", channels=2)
        with learner.stream() as stream:
            doomed.process.kill()
            doomed.process.wait()
            for _ in range(2):
                with pytest.raises(ConnectionLost, match=r"no answer from .*rows before 0 are durable"):
                    stream.process(np.ones((4, 2)))


def test_a_stream_that_gets_no_answer_times_out(connect, server, create, rows, tmp_path):
    learner = connect(server.url, timeout=1).learner(create("gated", folder=str(tmp_path)).id)
    with learner.stream() as stream, pytest.raises(ConnectionLost, match="not answered for 1 s"):
        stream.process(rows)
    (tmp_path / "open").touch()


def test_tls_works_and_an_unknown_certificate_is_refused(connect, tmp_path, own_server):
    authority, trusting = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(trusting)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "pem")
    chunk = np.random.default_rng(0).laplace(size=(200_000, 2))
    url = own_server(ssl_certfile=tmp_path / "pem")
    with connect(url, tls=trusting).create("secret", kind="ica", channels=2).stream() as stream:
        assert [len(out.signals) for out in stream.map([chunk] * 4)] == [len(chunk)] * 4
    with pytest.raises(ConnectionLost, match="CERTIFICATE_VERIFY_FAILED"):
        connect(url).learner("secret").stream()


@contextmanager
def stand_in(handler):
    with serve(handler, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.socket.getsockname()[1]}"


def test_messages_that_a_proxy_has_fragmented_are_put_together(connect, learner, rows):
    with learner.stream() as real:
        greeting = real.ready.model_dump_json()
    result = Result(0, 0, {"signals": rows}, [], len(rows), len(rows), 1)
    frame = frames.encode_result(result)

    def fragmenting(connection):
        connection.send([greeting[:9], greeting[9:]])
        for _ in connection:
            connection.ping().wait(60)
            connection.send([frame[:9], frame[9:99], frame[99:]])

    with stand_in(fragmenting) as url, connect(url).learner("any").stream() as stream:
        assert_same(stream.process(rows), result)
