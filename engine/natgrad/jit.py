"""How kernels are compiled, cached and handed their state."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit, types
from numba.experimental import structref

F = TypeVar("F", bound=Callable[..., Any])

# No fastmath: the order of every sum is the one written, which is what makes chunking irrelevant.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def jit(function: F) -> F:
    """A part of a kernel. It has no reference counting, so it cannot allocate: that fails to compile."""
    return cast("F", njit(function, _nrt=False, no_cpython_wrapper=True, **_OPTIONS))


def inline(function: F) -> F:
    """A part that runs for every row, where even a call would show."""
    return cast("F", njit(function, _nrt=False, no_cpython_wrapper=True, forceinline=True, **_OPTIONS))


def kernel(function: F) -> F:
    """An entry point from Python, cached on disk."""
    # Numba checks only a kernel's own file for changes. A digest of its callees' sources in the name,
    # from which the cache file is named, keeps it from loading stale code.
    folder = Path(inspect.getfile(function)).parent
    function.__qualname__ += f"_{_digest(Path(__file__).parent)}{_digest(folder)}"
    try:
        return cast("F", njit(function, cache=True, **_OPTIONS))
    except RuntimeError:  # No cache folder is writable.
        return cast("F", njit(function, **_OPTIONS))


@cache
def _digest(folder: Path) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))).hexdigest()[:8]


class _HandleType(types.StructRef):  # type: ignore[misc]
    pass


class Handle(structref.StructRefProxy):  # type: ignore[misc]
    """A state as one pointer: `handle.state` in a kernel. Passing the tuple costs 0.2 µs an array.

    It shares the state's memory. The caller keeps the state alive.
    """


structref.register(_HandleType)
structref.define_proxy(Handle, _HandleType, ["state"])


@kernel
def handle_of(state: Any) -> Handle:
    return Handle(state)
