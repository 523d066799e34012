"""The bounded buffer between the thread that reads the source and the one that talks to the server."""

import logging
import threading
from collections import deque
from typing import Self

import numpy as np

from natgrad_cli.live.ends import POLL_SECONDS, Rows, Source

log = logging.getLogger("natgrad")

# Whatever the rate and the seconds asked for.
MOST_BYTES = 2**29
# Catching up goes in chunks of about this size, so that output flows meanwhile.
_CHUNK_BYTES = 2**18
# What Python spends on keeping a chunk, beside its values.
_KEEPING_BYTES = 400


class Backlog:
    """When it is full, a source that can wait does. From any other, the oldest rows are dropped."""

    def __init__(self, capacity: float, can_wait: bool) -> None:
        self._capacity = capacity
        self._can_wait = can_wait
        self._chunks: deque[Rows] = deque()
        self._changed = threading.Condition()
        self._ended = self._overflowing = False
        self._bytes = 0
        self.rows = 0

    @classmethod
    def holding(cls, seconds: float, source: Source) -> Self:
        rate = source.description.rate
        return cls(seconds * rate if rate else np.inf, source.can_wait)

    def put(self, rows: Rows) -> None:
        with self._changed:
            if self._can_wait:
                self._changed.wait_for(lambda: self._ended or not self._is_full())
            self._chunks.append(rows)
            self._count(rows, 1)
            began = False
            while not self._can_wait and self._is_full() and len(self._chunks) > 1:
                dropped, oldest = self._pop(), self._chunks[0]
                lost = (dropped.lost or 0) + len(dropped.values) + (oldest.lost or 0)
                self._chunks[0] = oldest._replace(lost=lost)
                began, self._overflowing = began or not self._overflowing, True
            self._changed.notify_all()
        if began:
            log.warning("The buffer is full: its oldest rows are being dropped")

    def take(self) -> Rows | None:
        """The oldest rows, with no gap among them, or None after the last."""
        with self._changed:
            while not self._chunks:
                if self._ended:
                    return None
                self._overflowing = False
                self._changed.wait(POLL_SECONDS)  # On Windows, a wait with no limit is deaf to Ctrl-C.
            taken = [self._pop()]
            size = taken[0].values.nbytes
            while self._chunks and self._chunks[0].lost is None and size < _CHUNK_BYTES:
                taken.append(self._pop())
                size += taken[-1].values.nbytes
            self._changed.notify_all()
        if len(taken) == 1:
            return taken[0]
        values, times, lost = zip(*taken, strict=True)
        return Rows(np.concatenate(values), np.concatenate(times), lost[0])

    def end(self) -> None:
        """Nobody waits from now on."""
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def _is_full(self) -> bool:
        return self.rows > self._capacity or self._bytes > MOST_BYTES

    def _pop(self) -> Rows:
        rows = self._chunks.popleft()
        self._count(rows, -1)
        return rows

    def _count(self, rows: Rows, sign: int) -> None:
        self.rows += sign * len(rows.values)
        self._bytes += sign * (rows.values.nbytes + rows.times.nbytes + _KEEPING_BYTES)
