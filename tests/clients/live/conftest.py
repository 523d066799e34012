import re
import shlex
from contextlib import ExitStack, closing

import pytest

from tests.commands import Command


@pytest.fixture
def name(request):
    """An id that no other test uses."""
    return re.sub(r"\W", "-", request.node.name)[-60:].strip("-_")


@pytest.fixture
def bridge(server, name):
    """Starts `natgrad stream` with these flags."""
    with ExitStack() as stack:

        def start(flags, learner=name, url=server.url, **options):
            command = Command(["stream", learner, *shlex.split(flags)], NATGRAD_SERVER=url, **options)
            return stack.enter_context(closing(command))

        yield start
