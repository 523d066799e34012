"""What is stored, on SQLite and on PostgreSQL, and what happens when storing fails."""

import os
import resource
import socket
import sqlite3
import stat
import sys
from contextlib import closing

import httpx
import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import delete, func, select, text, update

import natgrad
from benchmarks.launch import SERVE, launched
from natgrad_client import Client, Code, Refusal
from natgrad_service.server import Server
from natgrad_service.settings import Settings
from natgrad_service.storage import schema
from natgrad_service.storage.database import FILE_NAME, open_database
from natgrad_service.storage.store import Store, Write
from tests.comparing import assert_same
from tests.toys import wait_until

PERCEPTRON = {"kind": "perceptron", "inputs": 2}


@pytest.fixture(params=["sqlite", "postgresql"])
def settings(request, tmp_path):
    url = request.getfixturevalue("database_url") if request.param == "postgresql" else None
    return Settings(data_dir=tmp_path, database_url=url)


def opened(settings):
    return closing(open_database(settings.data_dir, settings.database_url))


def serve(settings, work):
    with Server(settings).in_background() as url, Client(url) as client:
        return work(client)


def fill(client, rows, learner_id="kept", syncs=3):
    with client.create(learner_id, **PERCEPTRON).stream() as stream:
        for _ in range(syncs):
            stream.process(rows)
            stream.sync()
    return client.learner(learner_id).snapshot()


def test_the_migrations_give_the_tables_that_the_code_uses(settings):
    with opened(settings) as database, database.transaction() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_tables_of_a_later_release_are_refused_and_left_alone(settings):
    with opened(settings) as database, database.transaction() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '99'"))
    with pytest.raises(Refusal, match="version '99', from a later natgrad"):
        Server(settings)


def test_a_learner_comes_back_whole(settings, rows):
    def first(client):
        learner = client.create("whole", **PERCEPTRON)
        with learner.stream() as stream:
            stream.process(np.tile(rows, (100, 1)))  # More than a checkpoint, which is stored instead.
            stream.update(frozen=True)
            stream.process(rows, gap=True)
        return look(client)

    def look(client):
        listed = client.learners()
        learner = client.create("whole", **PERCEPTRON)  # Its first settings, though it is frozen now.
        return listed, learner.info(), learner.snapshot(), learner.trace()

    before = serve(settings, first)
    assert serve(settings, look) == before
    assert len(before[-1].points) > 2


def test_the_log_gives_way_to_a_checkpoint(settings, rows, monkeypatch):
    monkeypatch.setattr("natgrad_service.saver.SAVE_SECONDS", 0.001)

    def work(client):
        with client.create("long", **PERCEPTRON).stream() as stream:
            for _ in range(24):
                position = stream.process(np.tile(rows, (10, 1))).position
                wait_until(lambda at=position: client.learner("long").info().durable == at)
        return client.learner("long").snapshot()

    snapshot = serve(settings, work)
    with opened(settings) as database:
        row = Store(database).find("long")
        with database.transaction() as connection:
            assert connection.scalar(select(func.min(schema.records.c.number))) == row.first_record > 5
    assert serve(settings, lambda client: client.learner("long").snapshot()) == snapshot


def test_a_write_under_a_stale_epoch_changes_nothing(settings, rows):
    serve(settings, lambda client: fill(client, rows))
    with opened(settings) as database:
        store = Store(database)
        stale = store.find("kept")
        current = store.claim(stale)
        later = stale._replace(position=0, last_record=stale.last_record + 1)
        assert not store.write([Write(later, b"junk")])
        assert not store.remove("kept", stale.epoch)
        assert not store.claim(stale)
        assert (store.find("kept"), len(store.read(later))) == (current, 4)


def test_a_write_may_be_repeated_when_its_outcome_is_unknown(settings, rows):
    serve(settings, lambda client: fill(client, rows))
    with opened(settings) as database:
        store = Store(database)
        row = store.find("kept")
        row = row._replace(last_record=row.last_record + 1)
        for body in (b"first try", b"second try"):
            assert store.write([Write(row, body)]) == {"kept"}
        assert store.read(row)[4:] == [b"second try"]


def _altered(number, change):
    def damage(connection):
        which = schema.records.c.number == number
        body = connection.scalar(select(schema.records.c.body).where(which))
        connection.execute(update(schema.records).where(which).values(body=change(body)))

    return damage


def _flipped(body):
    return body[:-40] + bytes([body[-40] ^ 1]) + body[-39:]


@pytest.mark.parametrize(
    "damage",
    [
        _altered(0, _flipped),
        _altered(2, _flipped),
        _altered(3, lambda body: body[:-1]),
        _altered(0, lambda body: b""),
        lambda connection: connection.execute(delete(schema.records).where(schema.records.c.number == 2)),
        lambda connection: connection.execute(delete(schema.records)),
    ],
)
def test_a_damaged_learner_is_reported_and_never_made_afresh(settings, rows, damage):
    snapshot = serve(settings, lambda client: fill(client, rows))
    with opened(settings) as database, database.transaction() as connection:
        damage(connection)

    def work(client):
        learner = client.learner("kept")
        for call in (
            learner.info,
            learner.stream,
            learner.reset,
            lambda: client.create("kept", **PERCEPTRON),
        ):
            with pytest.raises(Refusal, match="cannot be read") as refused:
                call()
            assert refused.value.code == Code.DAMAGED
        assert [(found.id, found.durable) for found in client.learners()] == [("kept", 3 * len(rows))]
        assert client.restore("kept", snapshot).snapshot() == snapshot

    serve(settings, work)


def test_deleting_leaves_no_row_behind(settings, rows):
    serve(settings, lambda client: fill(client, rows))
    serve(settings, lambda client: client.learner("kept").delete())
    with opened(settings) as database, database.transaction() as connection:
        assert not any(connection.execute(select(table)).all() for table in schema.metadata.tables.values())


def test_deleting_erases_the_samples_from_the_files_and_spares_the_others(own_server, tmp_path):
    random = np.random.default_rng(0)
    secret, other = random.normal(size=(2, 6, 2000, 3))

    def traces(chunks):
        stored = b"".join(file.read_bytes() for file in (tmp_path / "data").iterdir())
        return sum(row.tobytes() in stored for row in chunks.reshape(-1, 3)[::50])

    with Client(own_server()) as client:
        learners = [client.create(name, **PERCEPTRON) for name in ("secret-name", "other")]
        with learners[0].stream() as first, learners[1].stream() as second:
            for chunks in zip(secret, other, strict=True):
                for stream, chunk in zip((first, second), chunks, strict=True):
                    stream.process(chunk)
                    stream.sync()
            first.process(np.zeros((50_000, 3)))  # A checkpoint, which frees the pages of the log.
        assert traces(secret) > 100
        learners[0].delete()
    assert (traces(secret), traces(other) > 200) == (0, True)
    assert b"secret-name" not in (tmp_path / "data" / FILE_NAME).read_bytes()


def test_the_data_is_for_its_user_alone(own_server, tmp_path):
    own_server()
    assert [
        stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "data", tmp_path / "data" / FILE_NAME)
    ] == [0o700, 0o600]


@pytest.mark.skipif(sys.platform != "linux", reason="needs XDG folders")
def test_the_default_place_is_the_users_data_folder(tmp_path):
    with (
        launched(*SERVE, NATGRAD_DATA_DIR="", XDG_DATA_HOME=str(tmp_path)) as server,
        Client(server.url) as client,
    ):
        client.create("here", **PERCEPTRON)
    with closing(sqlite3.connect(tmp_path / "natgrad" / FILE_NAME)) as stored:
        assert stored.execute("SELECT id FROM learners").fetchall() == [("here",)]


def test_a_second_server_on_one_folder_is_refused(own_server):
    own_server()
    with pytest.raises(Refusal, match="another natgrad server uses"):
        own_server()


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("sqlite://", "must have the form"),
        ("mysql://me:hunter2@127.0.0.1/x", "must have the form"),
        ("hunter2", "must have the form"),
        ("postgresql://me:hunter2@{deaf}/x?password=hunter2", "{deaf}/x: the database failed"),
    ],
)
def test_a_database_that_cannot_be_used_is_named_without_its_password(own_server, url, cause):
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        deaf = f"127.0.0.1:{bound.getsockname()[1]}"
        with pytest.raises(Refusal, match=cause.format(deaf=deaf)) as refused:
            own_server(database_url=url.format(deaf=deaf))
    assert "hunter2" not in str(refused.value)


def test_a_file_that_is_no_database_is_left_alone(own_server, tmp_path):
    (tmp_path / "other.db").write_bytes(junk := os.urandom(5000))
    with pytest.raises(Refusal, match="not a database"):
        own_server(database_url=f"sqlite:///{tmp_path}/other.db")
    assert (tmp_path / "other.db").read_bytes() == junk


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs prlimit")
def test_on_a_full_disk_streams_go_on_and_nothing_is_called_durable(mortal):
    def limit_files(size):
        resource.prlimit(mortal.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    chunk, local = np.random.default_rng(0).normal(size=(2000, 3)), natgrad.create(PERCEPTRON)
    with Client(mortal.url) as client, httpx.Client(base_url=mortal.url, trust_env=False) as http:
        learner = client.create("full", **PERCEPTRON)
        with learner.stream() as stream:
            limit_files(4096)
            for _ in range(3):
                assert_same(out := stream.process(chunk), local.process(chunk))
                for call in (
                    stream.sync,
                    lambda: learner.update(frozen=True),
                    lambda: learner.reset(force=True),
                ):
                    with pytest.raises(Refusal, match="the database failed") as refused:
                        call()
                    assert refused.value.code == Code.STORAGE_FAILED
            assert (out.durable, learner.info().durable) == (0, 0)
            assert "the database failed" in learner.info().storage_problem
            assert http.get("/readyz").status_code == 503
            assert "natgrad_storage_failures_total 0" not in http.get("/metrics").text
            limit_files(resource.RLIM_INFINITY)
            wait_until(lambda: learner.info().durable == local.position)
            assert (http.get("/readyz").status_code, learner.info().storage_problem) == (200, None)
        mortal.restart()
        assert learner.snapshot() == local.snapshot()
