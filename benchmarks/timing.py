"""Contenders timed in turns, so that a noisy machine slows them alike."""

from itertools import cycle, islice
from time import perf_counter, process_time

import numpy as np

TURNS = 3
# IVA does its work at every 512th row, so a rate is taken over whole multiples of this.
_BATCH_ROWS = 4096


def median_seconds(calls, messages, seconds):
    """The median wall time of each call. Each has about `seconds`, and one message a turn at the least."""
    times = [[] for _ in calls]
    for _ in range(TURNS):
        for call, taken in zip(calls, times, strict=True):
            until = perf_counter() + seconds / TURNS
            for message in messages:
                began = perf_counter()
                call(message)
                taken.append(perf_counter() - began)
                if perf_counter() > until:
                    break
    return [np.median(taken) for taken in times]


def rows_a_second(contenders, seconds):
    """Of CPU time, for each (call, chunks, rows in a chunk). Rare and costly calls count in full."""
    feeds = [(call, cycle(chunks), _BATCH_ROWS // size) for call, chunks, size in contenders]
    rows, spent = np.zeros((2, len(feeds)))
    for turn in range(1, TURNS + 1):
        for index, (call, chunks, count) in enumerate(feeds):
            while spent[index] < seconds * turn / TURNS:
                batch = list(islice(chunks, count))
                began = process_time()
                for chunk in batch:
                    call(chunk)
                spent[index] += process_time() - began
                rows[index] += _BATCH_ROWS
    return rows / spent
