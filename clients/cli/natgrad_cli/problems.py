"""What a user can put right, as one clear line instead of a traceback."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from natgrad_cli.terminal import printable


class Problem(ValueError):
    """Its message names the cause and, where there is one, the fix."""


def require(module: str, extra: str) -> Any:
    """A library that comes with one of natgrad's extras."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        command = f'pip install ".[{extra}]"'
        raise Problem(f"this needs {error.name}; in natgrad's source folder, run: {command}") from None


@contextmanager
def reported() -> Iterator[None]:
    """Ends the command, with status 1, on a problem, a refusal or a failure of the system."""
    from natgrad_service.protocol.errors import Refusal

    try:
        yield
    except (Problem, Refusal, OSError) as error:
        raise SystemExit(f"natgrad: {printable(str(error))}") from None
