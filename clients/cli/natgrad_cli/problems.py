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
    except ModuleNotFoundError:
        from natgrad.adapters.extras import from_extra  # Only now, since it brings in the engine.

        with from_extra(extra):
            raise


@contextmanager
def reported() -> Iterator[None]:
    """Ends the command, with status 1, on a problem, a refusal, a missing library or a system error."""
    from natgrad_service.protocol.errors import Refusal

    try:
        yield
    except (Problem, Refusal, OSError, ModuleNotFoundError) as error:
        raise SystemExit(f"natgrad: {printable(str(error))}") from None
