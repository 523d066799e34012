"""The server's use of a second core: two heavy streams beside one."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np

import natgrad
from benchmarks.launch import SERVE, launched
from benchmarks.mixtures import mixture
from benchmarks.report import table, wall_seconds
from benchmarks.timing import TURNS
from natgrad_client import Client

CHANNELS, ROWS, CHUNKS = 64, 4096, 16


def _rows_a_second(client, chunks, count):
    snapshot = natgrad.ICA(CHANNELS).snapshot()
    with ExitStack() as stack, ThreadPoolExecutor(count) as pool:
        streams = [stack.enter_context(client.restore(f"heavy-{n}", snapshot).stream()) for n in range(count)]
        seconds = wall_seconds(lambda: list(pool.map(lambda stream: list(stream.map(chunks)), streams)))
    return count * CHUNKS * ROWS / seconds


def run(seed, _seconds):
    chunks = np.split(mixture(seed, CHUNKS * ROWS, CHANNELS)[0].astype(np.float32), CHUNKS)
    with launched(*SERVE) as server, Client(server.url) as client:
        turns = [[_rows_a_second(client, chunks, count) for count in (1, 2)] for _ in range(TURNS)]
    one, two = np.median(turns, axis=0)
    table(
        "Heavy streams",
        ["One, rows/s", "Two, rows/s", "Ratio"],
        [(f"{one:,.0f}", f"{two:,.0f}", f"{two / one:.2f}")],
        f"New {CHANNELS}-channel ICA learners, whose replay takes far longer than the wire.",
    )
    return {"two_streams": two / one}
