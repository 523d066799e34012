"""Many live 32-channel, 256 Hz streams, each sending its chunks on the clock."""

import asyncio
from collections import defaultdict
from time import monotonic

import numpy as np

from benchmarks.endless import CHANNELS, Endless

RATE, ROWS = 256, 32
PERIOD = ROWS / RATE
CONFIG = {"kind": "ica", "channels": CHANNELS, "sample_rate": RATE}


class Pool(Endless):
    """Over half an hour of chunks, in which each stream starts at a place of its own."""

    def __init__(self, seed=None):
        super().__init__(seed)
        self.live = self.chunks(2**14, ROWS)
        self.bulk = self.live.reshape(-1, 4096, CHANNELS)

    def converged_snapshot(self):
        return self.converged(sample_rate=RATE).snapshot()


class Crowd:
    """A latency counts from when the chunk was due, so a backlog shows in it."""

    def __init__(self, url, pool):
        self.url = url
        self._pool = pool
        self.phase = "arriving"
        self.latencies = defaultdict(list)
        # The most seconds of input that were processed and not yet durable.
        self.behind = defaultdict(float)
        self._tasks = []
        self.going = True

    async def join(self, learner):
        self._tasks.append(asyncio.create_task(self._feed(await learner.stream())))

    async def measure(self, phase, seconds):
        """Its median, p99 and worst latency in ms."""
        self.phase = phase
        await asyncio.sleep(seconds)
        self.phase = "between"
        return np.percentile(self.latencies.pop(phase), [50, 99, 100]) * 1e3

    async def leave(self):
        self.going = False
        await asyncio.gather(*self._tasks)

    def random_start(self):
        """When a stream's first chunk is due, and where in the pool it is."""
        random = self._pool.random
        return monotonic() + random.uniform(0, PERIOD), int(random.integers(len(self._pool.live)))

    def chunk(self, index):
        return self._pool.live[index % len(self._pool.live)]

    def note(self, due, out):
        self.latencies[self.phase].append(monotonic() - due)
        self.behind[self.phase] = max(self.behind[self.phase], (out.position - out.durable) / RATE)

    async def _feed(self, stream):
        due, index = self.random_start()
        async with stream:
            while self.going:
                await asyncio.sleep(due - monotonic())
                self.note(due, await stream.process(self.chunk(index)))
                due, index = due + PERIOD, index + 1
