"""One real server, in a process of its own, serves the tests of the service and of the clients."""

import asyncio
import itertools
import json
import os
from contextlib import ExitStack, closing

import httpx
import numpy as np
import pytest
from hypothesis import settings
from websockets.sync.client import connect as connect_socket

from benchmarks import cluster
from benchmarks.launch import SERVE, launched
from natgrad_client import AsyncClient, Client
from natgrad_service.server import Server
from natgrad_service.settings import Settings
from tests.driven import Driven

settings.register_profile("natgrad", derandomize=True, deadline=None, database=None)
settings.load_profile("natgrad")

_ids = (f"test-{number}" for number in itertools.count())


def pytest_sessionfinish(session):
    """CI installs every program, so a test that is skipped for want of one is a failure there."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    skipped = reporter.stats.get("skipped", []) if reporter else []
    if os.environ.get("NATGRAD_ALLOW_NO_SKIP") and any(
        "../shared" not in test.longrepr[2] for test in skipped
    ):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def launched_with_toys(**variables):
    return launched("tests.toys", *SERVE[1:], **variables)


@pytest.fixture(scope="module")
def mortal():
    """A server that tests may kill and start again."""
    with launched_with_toys() as running:
        yield running


@pytest.fixture(scope="session")
def postgresql():
    if not cluster.INITDB:
        pytest.skip("needs PostgreSQL")
    with cluster.postgresql() as running:
        yield running


@pytest.fixture
def database_url(postgresql):
    return postgresql.new_database()


@pytest.fixture(scope="session")
def server():
    with launched_with_toys() as running:
        yield running
        assert running.process.poll() is None, "the server died"
        # One toy fails on purpose. Any other exception that reached the log is a fault.
        log = running.log.read_text()
        faults = [part for part in log.split("Traceback")[1:] if "a bug in the learner" not in part]
        assert not faults, log


@pytest.fixture(scope="session")
def client(server):
    with Client(server.url) as connected:
        yield connected


@pytest.fixture(scope="session")
def http(server):
    with httpx.Client(base_url=server.url, trust_env=False, timeout=60) as connected:
        yield connected


@pytest.fixture(scope="session")
def create(client):
    """Makes a learner under an id of its own."""
    return lambda kind="summer", channels=3, **more: client.create(
        next(_ids), kind=kind, channels=channels, **more
    )


@pytest.fixture
def own_server(tmp_path):
    """Starts a server on a thread of this process, with these settings, and gives its URL."""
    with ExitStack() as stack:
        yield lambda **more: stack.enter_context(
            Server(Settings(data_dir=tmp_path / "data", **more)).in_background()
        )


@pytest.fixture
def learner(create):
    return create()


@pytest.fixture
def path(learner):
    return f"/v1/learners/{learner.id}"


@pytest.fixture
def rows():
    return np.random.default_rng(0).normal(size=(200, 3)).astype(np.float32)


class RawStream:
    """A stream through a stock WebSocket client, with none of the project's code."""

    def __init__(self, socket):
        self.socket = socket
        self.ready = self.receive()

    def receive(self):
        reply = self.socket.recv(timeout=60)
        return json.loads(reply) if isinstance(reply, str) else reply

    def ask(self, message):
        self.socket.send(json.dumps(message) if isinstance(message, dict) else message)
        return self.receive()


@pytest.fixture
def raw(server):
    with ExitStack() as stack:

        def open_stream(learner_id, query="", url=server.url, **options):
            address = f"ws{url.removeprefix('http')}/v1/learners/{learner_id}/stream{query}"
            options = {"proxy": None, "max_size": None, "close_timeout": 1} | options
            return RawStream(stack.enter_context(connect_socket(address, **options)))

        yield open_stream


@pytest.fixture(params=["blocking", "asyncio"])
def connect(request):
    """Runs a test through `Client`, and again through `AsyncClient` on a real event loop."""
    with asyncio.Runner() as runner, ExitStack() as stack:
        make = Client if request.param == "blocking" else lambda *a, **k: Driven(AsyncClient(*a, **k), runner)
        yield lambda url, **options: stack.enter_context(closing(make(url, **options)))
