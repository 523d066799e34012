"""Results that their receiver has not confirmed, kept so that a repeated chunk gets the same answer."""

from collections import deque

from natgrad_service.protocol.chunks import Chunk, Result
from natgrad_service.protocol.errors import Code, Refusal
from natgrad_service.protocol.limits import MIB

# The latest chunk is kept whatever its size.
MAX_CHUNKS = 64
MAX_INPUT_BYTES = 2 * MIB


class Replay:
    def __init__(self) -> None:
        self._kept: deque[tuple[Chunk, Result]] = deque()
        self._input_bytes = 0

    def keep(self, chunk: Chunk, result: Result) -> None:
        """Remember an answer, and forget those that the chunk confirms or that no longer fit."""
        kept = self._kept
        confirmed = chunk.confirmed or 0
        self._input_bytes += chunk.samples.nbytes
        while kept and (
            kept[0][1].position <= confirmed or len(kept) >= MAX_CHUNKS or self._input_bytes > MAX_INPUT_BYTES
        ):
            self._input_bytes -= kept.popleft()[0].samples.nbytes
        kept.append((chunk, result))

    def recall(self, chunk: Chunk, position: int) -> Result:
        """The answer that this very chunk got before."""
        problem = "no chunk that starts there is still on record"
        for earlier, result in self._kept:
            if result.start == chunk.start:
                if _same(earlier, chunk):
                    return result
                problem = "the chunk that started there was a different one"
        message = f"row {chunk.start} has been processed already, and {problem}; the next row is {position}"
        raise Refusal(Code.REPEAT, message, position)


def _same(a: Chunk, b: Chunk) -> bool:
    x, y = a.samples, b.samples
    return (a.gap, x.shape, x.dtype) == (b.gap, y.shape, y.dtype) and x.tobytes() == y.tobytes()
