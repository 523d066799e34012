"""Results that their receiver has not confirmed, kept so that a repeated chunk gets the same answer."""

from collections import deque

from natgrad_service.protocol.chunks import Chunk, Result
from natgrad_service.protocol.errors import Code, Refusal
from natgrad_service.protocol.limits import MAX_UNCONFIRMED_BYTES, MAX_UNCONFIRMED_CHUNKS, MIB

# For a sender that never confirms, such as one over HTTP. The latest chunk is kept whatever its size.
RECENT_CHUNKS = 64
RECENT_BYTES = 2 * MIB


def is_confirmed(result: Result, row: int) -> bool:
    """Whether its chunk lies before this row. An empty chunk at the row does not."""
    return result.position <= row and result.start < row


class Replay:
    def __init__(self) -> None:
        self.kept: deque[tuple[Chunk, Result]] = deque()
        self.confirmed = 0
        self.input_bytes = 0

    def confirm(self, row: int) -> None:
        """Forget the results of chunks that lie before this row."""
        kept = self.kept
        self.confirmed = row
        while kept and is_confirmed(kept[0][1], row):
            self._forget_one()

    def require_room(self, chunk: Chunk) -> None:
        """A sender that confirms is promised all other results, so it may not run too far ahead."""
        if (
            len(self.kept) >= MAX_UNCONFIRMED_CHUNKS
            or self.input_bytes + _size(chunk) > MAX_UNCONFIRMED_BYTES
        ):
            raise Refusal(
                Code.UNCONFIRMED,
                f"up to {MAX_UNCONFIRMED_CHUNKS} chunks and {MAX_UNCONFIRMED_BYTES // MIB} MiB may be "
                "unconfirmed; read their results, then send this chunk again with a later `confirmed`",
            )

    def keep(self, chunk: Chunk, result: Result) -> None:
        kept = self.kept
        if result.start == result.position and self._find(chunk, result.start):
            return  # No row will ever confirm a run of empty chunks, and one stands for all.
        self.input_bytes += _size(chunk)
        if chunk.confirmed is None:
            while kept and (len(kept) >= RECENT_CHUNKS or self.input_bytes > RECENT_BYTES):
                self._forget_one()
        kept.append((chunk, result))

    def recall(self, chunk: Chunk, start: int, position: int) -> Result:
        """The answer that this very chunk got before."""
        if result := self._find(chunk, start):
            return result
        problem = "no chunk that starts there is still on record"
        if any(result.start == start for _, result in self.kept):
            problem = "the chunk that started there was a different one"
        message = f"row {start} has been processed already, and {problem}; the next row is {position}"
        raise Refusal(Code.REPEAT, message, position)

    def _find(self, chunk: Chunk, start: int) -> Result | None:
        return next((out for earlier, out in self.kept if out.start == start and _same(earlier, chunk)), None)

    def _forget_one(self) -> None:
        self.input_bytes -= _size(self.kept.popleft()[0])


def _size(chunk: Chunk) -> int:
    """As the sender counts it."""
    return len(chunk.frame) if chunk.frame else chunk.samples.nbytes


def _same(a: Chunk, b: Chunk) -> bool:
    x, y = a.samples, b.samples
    return (a.gap, len(x), x.dtype) == (b.gap, len(y), y.dtype) and x.tobytes() == y.tobytes()
