"""A server with many live streams, from a cold start through a soak. Bad neighbours come after two minutes.

`python -m benchmarks.load [streams] [minutes] [converged]`. With `converged` the learners start so, and
have no neighbours.
"""

import asyncio
import gc
import multiprocessing
import signal
import sys
from contextlib import contextmanager
from time import monotonic, process_time

import psutil
import uvloop
from websockets.sync.client import connect

from benchmarks import crowd
from benchmarks.bare_crowd import BareCrowd
from benchmarks.launch import SERVE, launched
from benchmarks.report import table
from benchmarks.targets import STREAMS
from natgrad_client import AsyncClient, Client
from natgrad_service.protocol import frames
from natgrad_service.protocol.chunks import Chunk

ARRIVAL_SECONDS = 20
NEIGHBOUR_SECONDS = 15
SETTLING_SECONDS = 5
_IMPORTS_AT_ONCE = 4


def stalled_client(url):
    """It sends for as long as the server lets it, and reads nothing."""
    chunks = crowd.Pool().live
    with Client(url) as client:
        client.create("stalled", **crowd.CONFIG)
    with connect(
        f"ws{url[4:]}/v1/learners/stalled/stream?force=true", proxy=None, max_queue=1, ping_interval=None
    ) as socket:
        while True:
            for chunk in chunks:
                socket.send(frames.encode_chunk(Chunk(chunk)))


def bulk_upload(url):
    """Recordings, as fast as the server takes them."""
    chunks = crowd.Pool().bulk
    with Client(url) as client, client.create("bulk", **crowd.CONFIG).stream(force=True) as stream:
        while True:
            for _ in stream.map(chunks):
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


class Trial:
    """A crowd on a server. Each phase is a row of a table."""

    def __init__(self, server, client, streams, seed):
        self._pool = crowd.Pool(seed)
        self._process = psutil.Process(server.process.pid)
        self._client = client
        self._names = [f"eeg-{number}" for number in range(streams)]
        self.url = server.url
        self.people = crowd.Crowd(server.url, self._pool)

    async def arrive_cold(self):
        began = monotonic()
        for number, name in enumerate(self._names):
            await asyncio.sleep(began + number * ARRIVAL_SECONDS / len(self._names) - monotonic())
            await self.people.join(await self._client.create(name, **crowd.CONFIG))

    async def import_converged(self):
        snapshot = self._pool.converged_snapshot()
        for first in range(0, len(self._names), _IMPORTS_AT_ONCE):
            names = self._names[first : first + _IMPORTS_AT_ONCE]
            await asyncio.gather(*(self._client.restore(name, snapshot) for name in names))

    async def arrive(self, kind_of_crowd):
        await self.people.leave()
        self.people = kind_of_crowd(self.url, self._pool)
        for name in self._names:
            await self.people.join(self._client.learner(name))
        await asyncio.sleep(SETTLING_SECONDS)

    async def phase(self, name, seconds):
        process, people, streams = self._process, self.people, len(self._names)
        cpu, own, written = sum(process.cpu_times()[:2]), process_time(), process.io_counters().write_bytes
        median, p99, worst = await people.measure(name, seconds)
        cpu, own = sum(process.cpu_times()[:2]) - cpu, process_time() - own
        written = process.io_counters().write_bytes - written
        listed = await self._client.learners()
        return {
            "Phase": name,
            "Converged": sum(each.status == "converged" and each.id.startswith("eeg") for each in listed),
            "Median ms": round(median, 1),
            "p99 ms": round(p99, 1),
            "Worst ms": round(worst, 1),
            "Not durable, s": round(people.behind[name], 1),
            "Server's cores": round(cpu / seconds, 2),
            "Clients' cores": round(own / seconds, 2),
            "MiB": process.memory_info().rss // 2**20,
            "Written ÷ input": round(
                written / (streams * seconds * self._pool.live[0].nbytes / crowd.PERIOD), 2
            ),
        }


async def soak(trial, minutes):
    await trial.arrive_cold()
    for minute in range(1, min(minutes, 2) + 1):
        yield await trial.phase(f"minute {minute}", 60)
    for work in (stalled_client, bulk_upload):
        yield await trial.phase("alone", NEIGHBOUR_SECONDS)
        with neighbour(work, trial.url):
            await asyncio.sleep(SETTLING_SECONDS)
            yield await trial.phase(work.__name__.replace("_", " "), NEIGHBOUR_SECONDS)
    for minute in range(3, minutes + 1):
        yield await trial.phase(f"minute {minute}", 60)


async def converged(trial, minutes):
    await trial.import_converged()
    for name, kind_of_crowd in (("`AsyncClient`", crowd.Crowd), ("Bare sockets", BareCrowd)):
        await trial.arrive(kind_of_crowd)
        yield await trial.phase(name, 60 * minutes)


def run(scenario, streams, minutes, seed=None):
    async def phases():
        async with AsyncClient(server.url) as client:
            trial = Trial(server, client, streams, seed)
            rows = [row async for row in scenario(trial, minutes)]
            await trial.people.leave()
        return rows

    gc.disable()  # A pause of the measuring client would count as the server's.
    try:
        with launched(*SERVE) as server:
            rows = uvloop.run(phases())
            table(f"{streams:,} live streams", list(rows[0]), [list(row.values()) for row in rows])
            began = monotonic()
            status = server.stop(signal.SIGTERM)
            print(f"\nSIGTERM: status {status} after {monotonic() - began:.1f} s.")
    finally:
        gc.enable()
    return rows


def measure(seed, _):
    return {"p99_ms": run(converged, STREAMS, 0.75, seed)[-1]["p99 ms"]}


def main(streams="200", minutes="10", scenario="soak"):
    run({"soak": soak, "converged": converged}[scenario], int(streams), int(minutes))


if __name__ == "__main__":
    main(*sys.argv[1:])
