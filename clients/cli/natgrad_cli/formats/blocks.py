"""Cutting a recording into blocks, at its gaps too."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

from natgrad_cli.formats.recording import Annotation, Array, Block

# What MNE calls a place where two stretches were joined, and then what EEGLAB and BrainVision do.
GAP = "EDGE boundary"
GAP_TEXTS = (GAP, "BAD boundary", "boundary", "New Segment/")
# Values asked of a library at once: enough to hide the cost of a call, and few enough to stay in cache.
CHUNK_VALUES = 1 << 19


def chunk_rows(width: int, multiple: int = 1) -> int:
    return max(1, CHUNK_VALUES // width // multiple) * multiple


def gap_rows(annotations: Iterable[Annotation], rate: float) -> set[int]:
    # EEGLAB puts a boundary half a row before the first row after it.
    return {int(mark.onset * rate + 0.75) for mark in annotations if mark.text in GAP_TEXTS}


def spans(rows: int, size: int) -> Iterator[tuple[int, int]]:
    return pairwise([*range(0, rows, size), rows])


def cut(chunks: Iterable[Block], size: int, gaps: set[int]) -> Iterator[Block]:
    """Chunks of any length as blocks of at most `size` rows, each gap at the start of one."""
    position = 0
    for values, _, text in chunks:
        inside = {gap - position for gap in gaps if 0 < gap - position < len(values)}
        for start, stop in pairwise(sorted({*range(0, len(values), size), *inside, len(values)})):
            cells = {index: column[start:stop] for index, column in text.items()} if text else None
            yield Block(values[start:stop], position + start in gaps and position + start > 0, cells)
        position += len(values)


def blocks_from(
    read: Callable[[int, int], Array], rows: int, width: int, gaps: Iterable[int] = ()
) -> Callable[[int], Iterator[Block]]:
    """`Recording.blocks` for a file whose rows from `start` to `stop` can be read on their own."""
    places = set(gaps)

    def blocks(size: int) -> Iterator[Block]:
        step = chunk_rows(width, size)
        return cut((Block(read(start, stop)) for start, stop in spans(rows, step)), size, places)

    return blocks
