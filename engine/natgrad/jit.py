"""How kernels are compiled and cached."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit, typeof

F = TypeVar("F", bound=Callable[..., Any])

# No fastmath: the order of every sum is the one written, which is what makes chunking irrelevant.
# No runtime: there is no reference counting, and code that would allocate fails to compile.
_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def jit(function: F) -> F:
    """A part of a kernel."""
    return cast("F", njit(function, no_cpython_wrapper=True, **_OPTIONS))


def inline(function: F) -> F:
    """A part that runs for every row, where even a call would show."""
    return cast("F", njit(function, no_cpython_wrapper=True, forceinline=True, **_OPTIONS))


def splice(function: F) -> F:
    """A thin wrapper, or a large part with one caller. Compiled apart, it would be optimised twice."""
    return cast("F", njit(function, inline="always", **_OPTIONS))


def kernel(function: F) -> F:
    """An entry point from Python, cached on disk."""
    # Numba checks only a kernel's own file for changes. A digest of the engine and of the kernel's own
    # folder in its name, from which the cache file is named, keeps it from loading stale code.
    folder = Path(inspect.getfile(function)).parent
    function.__qualname__ += f"_{_digest(Path(__file__).parent, '**/*.py')}{_digest(folder, '*.py')}"
    try:
        return cast("F", njit(function, cache=True, **_OPTIONS))
    except RuntimeError:  # No cache folder is writable.
        return cast("F", njit(function, **_OPTIONS))


def prepare(entry: Any, *arguments: Any) -> None:
    """Compile a kernel for arguments like these without running it, so that no later chunk waits for that."""
    if not entry.overloads:
        entry.compile(tuple(map(typeof, arguments)))


@cache
def _digest(folder: Path, pattern: str) -> str:
    # No kernel calls an adapter, so a change to one need not compile them all again.
    paths = (path for path in sorted(folder.glob(pattern)) if folder / "adapters" not in path.parents)
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:8]
