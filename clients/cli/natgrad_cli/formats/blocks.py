"""How many rows are handled at once."""

from collections.abc import Iterator
from itertools import pairwise

# Large enough that the work for each block does not count, and small enough to stay in the cache.
_BLOCK_VALUES, _BLOCK_ROWS = 2**18, 2**15


def block_rows(width: int) -> int:
    return max(min(_BLOCK_VALUES // width, _BLOCK_ROWS), 1)


def spans(start: int, stop: int, size: int) -> Iterator[tuple[int, int]]:
    return pairwise([*range(start, stop, size), stop])
