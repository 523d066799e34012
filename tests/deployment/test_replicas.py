"""Two replicas on one PostgreSQL, behind nginx with the configuration that is shipped."""

import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import httpx
import psycopg
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from benchmarks import cluster as programs
from benchmarks.crashes import feeds_of_every_kind
from natgrad_client import Client, Code, Refusal
from natgrad_service.protocol import frames
from tests.comparing import assert_same
from tests.conftest import launched_with_toys
from tests.toys import Summer, wait_until

SUMMER = {"kind": "summer", "channels": 3}
ROW = {"samples": [[1, 2, 3]]}


@pytest.fixture(scope="module")
def cluster(postgresql):
    url = postgresql.new_database()
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        # Together, as an orchestrator would start them, so that both try to make the tables.
        starts = [
            pool.submit(stack.enter_context, launched_with_toys(NATGRAD_DATABASE_URL=url)) for _ in "ab"
        ]
        replicas = [start.result() for start in starts]
        clients = [stack.enter_context(Client(replica.url)) for replica in replicas]
        yield SimpleNamespace(replicas=replicas, clients=clients, database_url=url)
        assert not any("Traceback" in replica.log.read_text() for replica in replicas)


@pytest.fixture
def front(cluster):
    if not programs.NGINX:
        pytest.skip("needs nginx")
    with programs.nginx(replica.url for replica in cluster.replicas) as url:
        yield url


def stored(cluster, learner_id):
    with psycopg.connect(cluster.database_url) as database:
        query = "SELECT epoch, position, last_record FROM learners WHERE id = %s"
        return database.execute(query, [learner_id]).fetchone()


def streams_on(replica):
    lines = httpx.get(f"{replica.url}/metrics", trust_env=False).text.splitlines()
    return next(float(line.split()[1]) for line in lines if line.startswith("natgrad_streams "))


@contextmanager
def frozen(replica):
    replica.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        replica.process.send_signal(signal.SIGCONT)


@contextmanager
def streaming(url, seed):
    """Streams of every kind, whose every output is checked at the end. It gives a wait for all to advance."""
    done = threading.Event()
    with Client(url) as client:
        feeds = feeds_of_every_kind(client, seed)
        with ThreadPoolExecutor(len(feeds)) as pool:
            running = [pool.submit(feed.run, url, done) for feed in feeds]

            def advance():
                for feed, run in zip(feeds, running, strict=True):
                    target = len(feed.outputs) + 20
                    wait_until(
                        lambda f=feed, r=run, t=target: len(f.outputs) > t or (r.done() and r.result())
                    )

            try:
                advance()
                yield feeds, advance
            finally:
                done.set()
            for run in running:
                run.result()
        for feed in feeds:
            feed.check(client.learner(feed.id).snapshot())
            client.learner(feed.id).delete()


def busier(cluster):
    return sorted(cluster.replicas, key=streams_on, reverse=True)


def test_streams_outlive_a_replica_and_all_agree_on_one_owner_when_it_is_back(cluster, front):
    with streaming(front, seed=1) as (feeds, advance), Client(front) as client:
        victim, survivor = busier(cluster)
        its_share = streams_on(victim)
        victim.stop()
        advance()
        assert streams_on(survivor) == len(feeds)
        victim.start()

        def asked_about_all():
            for feed in feeds:
                client.learner(feed.id).info()
            return streams_on(victim) == its_share

        wait_until(asked_about_all)
        advance()
        epochs = [stored(cluster, feed.id)[0] for feed in feeds]
        for feed in feeds:
            before = client.learner(feed.id).info()
            with connect(f"ws{front[4:]}/v1/learners/{feed.id}/watch", proxy=None, max_size=None) as viewer:
                assert json.loads(viewer.recv(60))["streaming"]
                while not isinstance(message := viewer.recv(60), bytes):
                    pass
            assert before.streaming
            assert (
                before.position
                < frames.decode_result(message).position
                <= client.learner(feed.id).info().position
            )
        assert [stored(cluster, feed.id)[0] for feed in feeds] == epochs, "nothing changed hands again"
        assert streams_on(survivor) == len(feeds) - its_share


def test_streams_outlive_a_replica_that_freezes_and_wakes(cluster, front):
    with streaming(front, seed=2) as (feeds, advance):
        sleeper, survivor = busier(cluster)
        with frozen(sleeper):
            advance()
            assert streams_on(survivor) == len(feeds)
        advance()


def test_an_owner_that_wakes_can_write_nothing_and_answers_nothing_from_its_old_copy(cluster, raw):
    (first, _), (old, new) = cluster.replicas, cluster.clients
    old.create("fenced", **SUMMER)
    stream = raw("fenced", url=first.url)
    stream.ask(ROW)  # Not durable, so the owner will want to write it.
    with frozen(first):
        with new.learner("fenced").stream() as successor:
            successor.process([[10, 0, 0]] * 2)
        after = stored(cluster, "fenced")
        stream.socket.send(json.dumps(ROW))
    with pytest.raises(ConnectionClosed, match=r"1013.*moved"):
        stream.receive()
    wait_until(lambda: "Let go with 1 rows not durable" in first.log.read_text())
    assert stored(cluster, "fenced") == after
    assert old.learner("fenced").weights()["memory"].tolist() == [20, 0, 0]


def test_an_owner_that_froze_inside_a_transaction_holds_nobody_up(cluster):
    (first, _), (old, new) = cluster.replicas, cluster.clients
    old.create("locked", **SUMMER)
    with frozen(first), psycopg.connect(cluster.database_url) as stuck:
        (owner,) = stuck.execute("SELECT owner FROM learners WHERE id = 'locked' FOR UPDATE").fetchone()
        stuck.execute(f"SET application_name = 'natgrad {owner}'")
        assert new.learner("locked").info().position == 0
        with pytest.raises(psycopg.OperationalError):
            stuck.execute("SELECT 1")


def test_a_live_owner_hands_over_with_all_its_input(cluster):
    cluster.clients[0].create("handed", **SUMMER)
    for turn in range(4):
        answer = httpx.post(
            f"{cluster.replicas[turn % 2].url}/v1/learners/handed/process", json=ROW, trust_env=False
        )
        assert answer.json()["signals"][0][0] == turn + 1


def test_a_second_writer_on_another_replica_does_not_get_in_while_the_first_streams(cluster, front, rows):
    with Client(front) as client, client.create("contested", **SUMMER).stream() as stream:
        local, (owner, other) = Summer(channels=3), busier(cluster)
        with Client(other.url) as elsewhere, ThreadPoolExecutor(1) as pool:
            second = pool.submit(elsewhere.learner("contested").stream)
            while not second.done():
                assert_same(stream.process(rows), local.process(rows))
            assert second.exception().code in (Code.WRITER_ATTACHED, Code.MOVED)
        assert_same(stream.process(rows), local.process(rows))
        assert streams_on(owner) == 1


def test_a_database_outage_is_reported_and_streams_carry_on_after_it(cluster, postgresql, rows):
    replica, client, local = cluster.replicas[0], cluster.clients[0], Summer(channels=3)
    learner = client.create("outage", **SUMMER)

    def readiness():
        return httpx.get(f"{replica.url}/readyz", trust_env=False).status_code

    with learner.stream() as stream:
        assert_same(stream.process(rows), local.process(rows))
        postgresql.stop()
        try:
            wait_until(lambda: readiness() == 503)
            for call in (stream.sync, client.learners):
                with pytest.raises(Refusal, match="the database failed"):
                    call()
            assert stream.durable == 0
        finally:
            postgresql.start()
        assert_same(stream.process(rows), local.process(rows))
    wait_until(lambda: readiness() == 200)
    assert cluster.clients[1].learner("outage").snapshot() == local.snapshot()
