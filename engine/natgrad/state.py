"""A learner's state: a named tuple of arrays, of records, and of more such tuples."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from natgrad.errors import SnapshotError
from natgrad.result import Array

# One element of a structured array. Kernels and Python both read and write it by attribute.
Record = Any
# The same scalars as attributes that are Python numbers. See `scalars`.
Scalars = Any
# No count comes near this, and none that starts below it can overflow.
NEVER = 2**62


def record(**fields: int | float) -> Record:
    """Named scalars that a kernel can change in place: int64 or float64, as their first values are."""
    dtype = [(name, np.float64 if isinstance(value, float) else np.int64) for name, value in fields.items()]
    return np.array([tuple(fields.values())], dtype=(np.record, np.dtype(dtype, align=True)))[0]


def scalars(fields: Record) -> Scalars:
    """A view of a record for Python that runs at every chunk: NumPy takes twenty times as long to read one.

    Its floats are Python's, so a division by zero raises.
    """
    return _structure(fields.dtype).from_buffer(fields.base)


_structure = cache(np.ctypeslib.as_ctypes_type)


def named_arrays(state: Any, prefix: str = "") -> Iterator[tuple[str, Array]]:
    """Every array and scalar of a state under its dotted name, as a writable view.

    A part named `scratch` holds nothing between calls, and is left out.
    """
    for name, part in zip(state._fields, state, strict=True):
        if name == "scratch":
            continue
        if isinstance(part, tuple):
            yield from named_arrays(part, f"{prefix}{name}.")
        elif isinstance(part, np.record):
            for field in part.dtype.names or ():
                yield f"{prefix}{name}.{field}", np.asarray(part.base)[field]
        else:
            yield prefix + name, part


def require_range(name: str, values: Any, low: float, high: float) -> None:
    """Refuse a restored index or count outside [low, high]: kernels check no bounds."""
    values = np.asarray(values)
    if not np.all((low <= values) & (values <= high)):
        raise SnapshotError(f"damaged snapshot: {name} is outside {low} to {high}")


def require_among(name: str, values: Any, *allowed: float) -> None:
    if not np.isin(values, allowed).all():
        raise SnapshotError(f"damaged snapshot: {name} is not {' or '.join(map(str, allowed))}")


def require_counts(state: Any) -> None:
    """Every integer of a state is a count, an index or a flag, except a generator's bits, named `random`."""
    for name, values in named_arrays(state):
        if values.dtype.kind == "i" and not name.endswith(".random"):
            require_range(name, values, 0, NEVER)


def copy_state(source: Any, target: Any) -> None:
    """Overwrite a state, in place, with another of the same shapes."""
    for (_, values), (_, place) in zip(named_arrays(source), named_arrays(target), strict=True):
        place[...] = values
