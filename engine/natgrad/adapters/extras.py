"""Says how to install a library that an adapter lacks."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def from_extra(extra: str) -> Iterator[None]:
    """Goes around the imports of libraries that come with one of natgrad's extras."""
    try:
        yield
    except ModuleNotFoundError as error:
        library = (error.name or extra).partition(".")[0]
        command = f'pip install ".[{extra}]"'
        message = f"this needs {library}; in natgrad's source folder, run: {command}"
        raise ModuleNotFoundError(message, name=error.name) from None
