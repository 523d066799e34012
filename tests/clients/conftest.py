import pytest


@pytest.fixture
def either(connect, server):
    return connect(server.url)


@pytest.fixture
def stream(either, learner):
    with either.learner(learner.id).stream() as opened:
        yield opened
