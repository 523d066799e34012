"""A server with many live streams, from a cold start through a soak. Bad neighbours come after two minutes.

`python -m benchmarks.load [streams] [minutes] [warm]`. With `warm`, the learners start converged.
"""

import asyncio
import gc
import multiprocessing
import signal
import sys
from contextlib import contextmanager
from time import monotonic

import psutil
import uvloop
from websockets.sync.client import connect

from benchmarks import crowd
from benchmarks.launch import SERVE, launched
from natgrad_client import AsyncClient, Client
from natgrad_service.protocol import frames
from natgrad_service.protocol.chunks import Chunk

ARRIVAL_SECONDS = 20
NEIGHBOUR_SECONDS = 15
_BULK = crowd.POOL.reshape(-1, 4096, crowd.CHANNELS)


def stalled_client(url):
    """It sends for as long as the server lets it, and reads nothing."""
    with Client(url) as client:
        client.create("stalled", **crowd.CONFIG)
    with connect(
        f"ws{url[4:]}/v1/learners/stalled/stream?force=true", proxy=None, max_queue=1, ping_interval=None
    ) as socket:
        while True:
            for chunk in crowd.POOL:
                socket.send(frames.encode_chunk(Chunk(chunk)))


def bulk_upload(url):
    """Recordings, as fast as the server takes them."""
    with Client(url) as client, client.create("bulk", **crowd.CONFIG).stream(force=True) as stream:
        while True:
            for _ in stream.map(_BULK):
                pass


def _politely(work, url):
    # It stands for another machine, so it should not take a core from the server or the measuring client.
    psutil.Process().nice(19)
    work(url)


@contextmanager
def neighbour(work, url):
    process = multiprocessing.get_context("spawn").Process(target=_politely, args=(work, url))
    process.start()
    try:
        yield
        assert process.is_alive()
    finally:
        process.kill()
        process.join()


async def run(server, streams, minutes, snapshot):
    process, people = psutil.Process(server.process.pid), crowd.Crowd()

    async def report(client, phase, seconds):
        cpu, written = sum(process.cpu_times()[:2]), process.io_counters().write_bytes
        latencies = await people.measure(phase, seconds)
        cpu, written = sum(process.cpu_times()[:2]) - cpu, process.io_counters().write_bytes - written
        converged = sum(
            found.status == "converged" and found.id.startswith("eeg") for found in await client.learners()
        )
        cells = [phase, converged, *(f"{ms:.1f}" for ms in latencies), f"{people.behind[phase]:.1f}"]
        cells += [f"{cpu / seconds:.2f}", f"{process.memory_info().rss / 2**20:,.0f}"]
        cells += [f"{written / (streams * seconds * crowd.POOL[0].nbytes / crowd.PERIOD):.2f}"]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)

    async with AsyncClient(server.url) as client:
        began = monotonic()
        for number in range(streams):
            await asyncio.sleep(began + number * ARRIVAL_SECONDS / streams - monotonic())
            name = f"eeg-{number}"
            await people.join(
                await (client.restore(name, snapshot) if snapshot else client.create(name, **crowd.CONFIG))
            )
        print(f"{streams} streams arrived in {monotonic() - began:.0f} s.\n")
        header = [
            "Phase",
            "Converged",
            "Median ms",
            "p99 ms",
            "Worst ms",
            "Not durable, s",
            "Cores",
            "MiB",
            "Written ÷ input",
        ]
        print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
        for minute in range(1, min(minutes, 2) + 1):
            await report(client, f"minute {minute}", 60)
        for work in (stalled_client, bulk_upload):
            await report(client, "alone", NEIGHBOUR_SECONDS)
            with neighbour(work, server.url):
                await asyncio.sleep(5)
                await report(client, work.__name__.replace("_", " "), NEIGHBOUR_SECONDS)
        for minute in range(3, minutes + 1):
            await report(client, f"minute {minute}", 60)
        await people.leave()


def main(streams="200", minutes="10", warm=""):
    gc.disable()  # A pause of the measuring client would count as the server's.
    with launched(*SERVE) as server:
        uvloop.run(run(server, int(streams), int(minutes), warm and crowd.converged_snapshot()))
        began = monotonic()
        status = server.stop(signal.SIGTERM)
        print(f"\nSIGTERM: status {status} after {monotonic() - began:.1f} s.")


if __name__ == "__main__":
    main(*sys.argv[1:])
