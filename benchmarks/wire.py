"""The cost of the wire: a converged ICA behind `natgrad serve`, beside a bare FastAPI echo in the same run.

Each server has a process of its own. The contenders take turns, so a noisy machine slows them alike.
"""

import asyncio
import json
from contextlib import ExitStack
from time import perf_counter

import numpy as np
from websockets.asyncio.client import connect as connect_asyncio
from websockets.sync.client import connect

from benchmarks.callers import PLAIN, echo_through
from benchmarks.endless import CHANNELS, Endless
from benchmarks.launch import SERVE, launched
from benchmarks.report import table
from natgrad_client import AsyncClient, Client
from natgrad_client.blocking import finish
from natgrad_client.blocking_transport import BlockingLink
from natgrad_client.stream import WINDOW
from natgrad_client.transport import Endpoint

SMALL, LARGE = 32, 4096
TURNS = 30
TRIPS_A_TURN = 200
CHUNKS_A_TURN = 48


def timed(trip):
    """A contender: from chunks to the seconds that each took."""

    def contender(batch):
        seconds = []
        for chunk in batch:
            began = perf_counter()
            trip(chunk)
            seconds.append(perf_counter() - began)
        return seconds

    return contender


def timed_on(runner, trip):
    async def contender(batch):
        seconds = []
        for chunk in batch:
            began = perf_counter()
            await trip(chunk)
            seconds.append(perf_counter() - began)
        return seconds

    return lambda batch: runner.run(contender(batch))


def race(signal, contenders, count, rows):
    """The seconds that each contender took, over all turns but the first, which warms up."""
    seconds = {name: [] for name in contenders}
    for turn in range(TURNS + 1):
        batch = signal.chunks(count, rows)
        for name in signal.random.permutation(list(contenders)):
            taken = contenders[name](batch)
            seconds[name] += taken if turn else []
    return seconds


class Rig:
    """Both servers, and connections to them. Every learner starts as a copy of one converged ICA."""

    def __init__(self, stack, seed):
        self.stack = stack
        self.signal = Endless(seed)
        self.ica = self.signal.converged()
        self.snapshot = self.ica.snapshot()
        self.url = stack.enter_context(launched(*SERVE)).url
        self.echo = Endpoint(stack.enter_context(launched("benchmarks.echo")).url, 60, None, None)
        self.client = stack.enter_context(Client(self.url))
        self.runner = stack.enter_context(asyncio.Runner())
        self.link = BlockingLink(self.echo, "/echo")
        stack.callback(lambda: finish(self.link.close()))

    def learner(self, name):
        return self.client.restore(name, self.snapshot)

    def stream(self, name):
        return self.stack.enter_context(self.learner(name).stream())

    def opened(self, awaitable):
        async def wait():
            return await awaitable

        return self.closed_later(self.runner.run(wait()))

    def closed_later(self, resource):
        self.stack.callback(lambda: self.runner.run(resource.close()))
        return resource


def round_trips(rig):
    echo_url = rig.echo.socket_url("/echo")
    threaded = rig.stack.enter_context(connect(echo_url, **PLAIN))
    looped = rig.opened(connect_asyncio(echo_url, **PLAIN))
    async_client = rig.closed_later(AsyncClient(rig.url))
    async_stream = rig.opened(async_client.learner(rig.learner("asyncio").id).stream())
    text_url = f"ws{rig.url.removeprefix('http')}/v1/learners/{rig.learner('text').id}/stream"
    text = rig.stack.enter_context(connect(text_url, **PLAIN))
    text.recv()

    def threaded_echo(chunk):
        threaded.send(chunk.tobytes())
        return threaded.recv()

    async def looped_echo(chunk):
        await looped.send(chunk.tobytes())
        return await looped.recv()

    def as_json(chunk):
        text.send(json.dumps({"samples": chunk.tolist()}))
        return json.loads(text.recv())["signals"]

    contenders = {
        "echo, plain socket": timed(echo_through(rig.link)),
        "echo, websockets.sync": timed(threaded_echo),
        "echo, websockets.asyncio": timed_on(rig.runner, looped_echo),
        "Client": timed(rig.stream("blocking").process),
        "AsyncClient": timed_on(rig.runner, async_stream.process),
        "JSON, websockets.sync": timed(as_json),
        "library, no wire": timed(rig.ica.process),
    }
    seconds = race(rig.signal, contenders, TRIPS_A_TURN, SMALL)
    medians = {name: np.median(taken) for name, taken in seconds.items()}
    fastest = min(median for name, median in medians.items() if name.startswith("echo"))
    table(
        f"Round trip of {SMALL} × {CHANNELS} float32",
        ["Path", "Median, µs", "p99, µs", "÷ fastest echo"],
        (
            (
                name,
                f"{median * 1e6:,.0f}",
                f"{np.percentile(seconds[name], 99) * 1e6:,.0f}",
                f"{median / fastest:.2f}",
            )
            for name, median in medians.items()
        ),
    )
    return medians["Client"] / fastest


def throughput(rig):
    link, stream = rig.link, rig.stream("pipelined")

    def echo(batch):
        for index, chunk in enumerate(batch, start=1):
            finish(link.send(chunk.tobytes()))
            if index >= WINDOW:
                finish(link.receive())
        for _ in range(WINDOW - 1):
            finish(link.receive())

    def whole(trip):
        return lambda batch: timed(trip)([batch])

    contenders = {
        "echo, plain socket": whole(echo),
        "library, no wire": whole(lambda batch: sum(len(rig.ica.process(chunk).eta) for chunk in batch)),
        "Client, stream.map": whole(lambda batch: sum(len(out.eta) for out in stream.map(batch))),
    }
    seconds = race(rig.signal, contenders, CHUNKS_A_TURN, LARGE)
    rates = {name: CHUNKS_A_TURN * LARGE / np.median(taken) for name, taken in seconds.items()}
    limit = min(rates["echo, plain socket"], rates["library, no wire"])
    table(
        f"Pipelined chunks of {LARGE:,} × {CHANNELS} float32",
        ["Path", "Million rows/s", "÷ slower of echo and library"],
        ((name, f"{rate / 1e6:.2f}", f"{rate / limit:.2f}") for name, rate in rates.items()),
    )
    return rates["Client, stream.map"] / limit


def run(seed, _):
    with ExitStack() as stack:
        rig = Rig(stack, seed)
        print(f"\nAfter {rig.ica.position:,} rows the learner is {rig.ica.status}.")
        ratios = {"round_trip": round_trips(rig), "pipelined": throughput(rig)}
        print(f"\nThe served learner ended as {rig.client.learner('blocking').info().status}.")
    return ratios
