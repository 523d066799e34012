"""From the `--server` and `--token` flags to a client."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from natgrad_cli.problems import Problem
from natgrad_client import Client
from natgrad_client.learners import TIMEOUT


@contextmanager
def connected(server: str, token: str | None, timeout: float | None = TIMEOUT) -> Iterator[Client]:
    try:
        client = Client(server, token=token, timeout=timeout)
    except ValueError as error:
        raise Problem(str(error)) from None
    with client:
        try:
            yield client
        except ValidationError:
            raise Problem(f"{server} does not answer as a natgrad server does") from None
