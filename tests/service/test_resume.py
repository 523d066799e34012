"""A server that is killed, stopped or cut off, and the streams that carry on."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import numpy as np
import pytest
from websockets.exceptions import InvalidStatus

import natgrad
from benchmarks.cable import Cable
from benchmarks.crashes import survive
from natgrad_client import Client, Code, Refusal
from natgrad_service.protocol import frames, limits
from natgrad_service.protocol.chunks import Chunk
from natgrad_service.run import Run
from natgrad_service.storage.records import Tag
from tests.comparing import assert_same
from tests.toys import BUG, Summer, wait_until

SUMMER = {"kind": "summer", "channels": 3}
ROW = {"samples": [[1, 2, 3]]}


@pytest.fixture
def local():
    return Summer(channels=3)


@pytest.fixture
def mortal_client(mortal):
    with Client(mortal.url) as client:
        yield client


@pytest.fixture
def doomed(mortal_client, request):
    return mortal_client.create(request.node.name[-60:].strip("_]").replace("[", "-"), **SUMMER)


def test_streams_of_every_kind_equal_unbroken_runs_through_random_faults():
    assert survive(faults=6, seed=3)["changes of settings"] > 5


def test_a_killed_server_is_sent_again_what_was_not_durable(mortal, doomed, local, rows):
    with doomed.stream() as stream:
        assert_same(stream.process(rows), local.process(rows))
        assert stream.sync() == len(rows)
        for chunk, gap in [(rows, True), (rows[:0], True), (rows[:7], False)]:
            assert_same(stream.process(chunk, gap=gap), local.process(chunk, gap=gap))
        mortal.restart()
        assert doomed.info().position == len(rows)
        assert_same(stream.process(rows), local.process(rows))
    assert (doomed.info().durable, doomed.snapshot()) == (local.position, local.snapshot())


def test_results_that_were_durable_but_never_received_come_after_a_kill(mortal, doomed, raw, local):
    """The first chunk is larger than the learner, so a checkpoint stands for it. The second is in the log."""
    chunks = [np.ones((50_000, 3), np.float32), np.ones((5, 3), np.float32)]
    sent = [
        frames.encode_chunk(Chunk(chunk, start, confirmed=0))
        for chunk, start in zip(chunks, [0, 50_000], strict=True)
    ]
    first = raw(doomed.id, "?writer=me", mortal.url)
    for frame in sent:
        first.ask(frame)
        first.ask({"type": "sync"})
    mortal.restart()
    second = raw(doomed.id, f"?writer=me&incarnation={first.ready['incarnation']}&confirmed=0", mortal.url)
    assert second.ready["position"] == 50_005
    for frame, chunk in zip(sent, chunks, strict=True):
        assert_same(frames.decode_result(second.ask(frame)), local.process(chunk))
    assert doomed.snapshot() == local.snapshot()


def test_a_change_of_settings_after_a_kill_waits_for_the_writer_to_catch_up(mortal, doomed, local, rows):
    with doomed.stream() as stream, ThreadPoolExecutor(1) as pool:
        assert_same(stream.process(rows), local.process(rows))
        mortal.restart()
        change = pool.submit(doomed.update, gain=2)
        wait_until(
            lambda: "natgrad_connections 2.0" in httpx.get(f"{mortal.url}/metrics", trust_env=False).text
        )
        stream.sync()
        assert change.result().effective_at == len(rows)
        local.update(gain=2)
        assert_same(stream.process(rows), local.process(rows))


def test_a_writer_whose_results_were_overtaken_by_a_change_is_told(mortal, doomed, rows):
    with doomed.stream() as stream:
        stream.process(rows)
        mortal.restart()
        assert doomed.update(gain=2).effective_at == 0
        mortal.restart()
        with pytest.raises(Refusal, match="settings were changed at row 0"):
            stream.process(rows)
    assert (doomed.info().position, doomed.info().config["gain"]) == (0, 2)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=lambda number: number.name)
def test_a_signal_makes_all_input_durable_and_exits_in_order(mortal, doomed, raw, number):
    stream = raw(doomed.id, url=mortal.url)
    assert stream.ask(ROW)["durable"] == 0
    assert mortal.stop(number) == 0
    assert json.loads(mortal.log.read_text().splitlines()[-1])["message"] == "Stopped, with all input durable"
    mortal.start()
    assert raw(doomed.id, url=mortal.url).ask(ROW)["signals"] == [[2, 4, 6]]


def test_a_stop_amid_a_handshake_and_a_goodbye_is_orderly(mortal, mortal_client, raw, tmp_path):
    busy = mortal_client.create("amid", kind="gated", channels=3, folder=str(tmp_path))
    leaving, earlier = raw(busy.id, url=mortal.url), mortal.log.stat().st_size
    for _ in range(2):
        leaving.socket.send(json.dumps(ROW))
    wait_until((tmp_path / "entered").exists)
    with ThreadPoolExecutor() as pool:
        pool.submit(leaving.socket.close)
        arriving = pool.submit(raw, busy.id, "?force=true", mortal.url)
        wait_until(
            lambda: "natgrad_connections 3" in httpx.get(f"{mortal.url}/metrics", trust_env=False).text
        )
        mortal.process.send_signal(signal.SIGTERM)
        assert isinstance(arriving.exception(), InvalidStatus)
    (tmp_path / "open").touch()
    assert mortal.process.wait(60) == 0
    assert b"Traceback" not in mortal.log.read_bytes()[earlier:]
    mortal.start()


def test_confirming_rows_that_are_still_to_come_loses_no_result_after_a_kill():
    run = Run(natgrad.ICA(channels=3))
    chunk = Chunk(np.ones((2, 3), np.float32), 0, confirmed=10**6)
    restored = Run.restored(1, iter([*run.checkpoint()(), (Tag.CHUNK, run.frame(chunk))]))
    assert Tag.UNCONFIRMED_RESULT in dict(restored.checkpoint()())


def test_input_becomes_durable_by_itself_or_on_request(http, learner, path):
    assert http.post(f"{path}/process?sync=true", json=ROW).json()["durable"] == 1
    assert http.post(f"{path}/process", json=ROW).json()["durable"] == 1
    wait_until(lambda: learner.info().durable == 2)


@pytest.fixture
def cable(server):
    with closing(Cable(server.url)) as laid:
        yield laid


@pytest.mark.parametrize("fault", ["cut", "mute"])
def test_a_client_gets_straight_back_in_with_chunks_in_flight(connect, cable, learner, local, rows, fault):
    def chunks():
        for number in range(60):
            if number == 30:
                getattr(cable, fault)()
            yield rows

    with connect(cable.url).learner(learner.id).stream() as stream:
        for out in stream.map(chunks()):
            assert_same(out, local.process(rows))
    assert learner.info().durable == 60 * len(rows)


@pytest.mark.parametrize(
    ("meanwhile", "code"),
    [
        (lambda learner: learner.reset(force=True), Code.WRONG_INCARNATION),
        (lambda learner: learner.delete(force=True), Code.NOT_FOUND),
        (lambda learner: learner.stream(force=True).close(), Code.DISPLACED),
    ],
)
def test_a_client_does_not_resume_into_a_learner_that_went_on_without_it(
    cable, learner, rows, meanwhile, code
):
    with Client(cable.url) as client, client.learner(learner.id).stream() as stream:
        stream.process(rows)
        cable.cut()
        meanwhile(learner)
        with pytest.raises(Refusal) as refused:
            stream.process(rows)
    assert refused.value.code == code


def test_a_client_keeps_a_bounded_amount_of_input(monkeypatch, learner, rows):
    monkeypatch.setattr("natgrad_client.stream.KEPT_BYTES", 10 * rows.nbytes)
    with learner.stream() as stream:
        behind = [stream.process(rows).position - stream.durable for _ in range(50)]
    assert 5 * len(rows) < max(behind) <= 11 * len(rows)


def test_a_writer_cannot_run_further_ahead_than_the_server_can_resend(raw, learner):
    stream, row = raw(learner.id), np.ones((1, 3), np.float32)
    most = stream.ready["max_unconfirmed_chunks"]
    for start in range(most):
        stream.ask(frames.encode_chunk(Chunk(row, start, confirmed=0)))
    assert stream.ask(frames.encode_chunk(Chunk(row, most, confirmed=0)))["code"] == "unconfirmed"
    assert frames.decode_result(stream.ask(frames.encode_chunk(Chunk(row, 0, confirmed=0)))).start == 0
    assert frames.decode_result(stream.ask(frames.encode_chunk(Chunk(row, most, confirmed=1)))).start == most


def test_the_python_client_stays_within_that_limit_whatever_its_window(learner, rows):
    count = 2 * limits.MAX_UNCONFIRMED_CHUNKS
    large = np.ones((limits.MAX_UNCONFIRMED_BYTES // 50, 3), np.float32)
    with learner.stream(outputs=[]) as stream:
        assert len(list(stream.map([rows[:1]] * count + [large] * 6, window=10 * count))) == count + 6


def test_after_a_bug_the_learner_is_rebuilt_from_its_log(learner, local, rows):
    with learner.stream() as stream:
        assert_same(stream.process(rows), local.process(rows))
        with pytest.raises(Refusal, match="the server failed"):
            stream.process([[BUG, 0, 0]])
    assert learner.snapshot() == local.snapshot()
