"""What a learner's viewers have yet to see. Adding to it never waits, and costs a writer next to nothing."""

from collections import deque

from natgrad_service.protocol.chunks import Array, Result
from natgrad_service.protocol.errors import Refusal
from natgrad_service.protocol.limits import MIB

# Past these, a viewer misses the oldest. The latest chunk is kept whatever its size.
_MOST_CHUNKS = 4096
_MOST_BYTES = 2 * MIB


class Viewer:
    def __init__(self) -> None:
        self._unseen: deque[tuple[Array, Result]] = deque()
        self._nbytes = 0
        self.ending: Refusal | None = None

    def show(self, samples: Array, result: Result) -> None:
        unseen = self._unseen
        self._nbytes += samples.nbytes
        while unseen and (self._nbytes > _MOST_BYTES or len(unseen) >= _MOST_CHUNKS):
            self._nbytes -= unseen.popleft()[0].nbytes
        unseen.append((samples, result))

    def take(self) -> list[tuple[Array, Result]]:
        unseen, self._unseen, self._nbytes = self._unseen, deque(), 0
        return list(unseen)
