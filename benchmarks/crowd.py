"""Many live 32-channel, 256 Hz streams, each sending its chunks on the clock."""

import asyncio
from collections import defaultdict
from time import monotonic

import numpy as np

import natgrad

CHANNELS, RATE, ROWS = 32, 256, 32
PERIOD = ROWS / RATE
CONFIG = {"kind": "ica", "channels": CHANNELS, "sample_rate": RATE}

_random = np.random.default_rng(0)
_MIXING = _random.normal(size=(CHANNELS, CHANNELS))
# Over half an hour, from which each stream starts at a place of its own.
POOL = (_random.laplace(size=(2**14, ROWS, CHANNELS)) @ _MIXING.T).astype(np.float32)


def converged_snapshot():
    ica = natgrad.create(CONFIG)
    ica.process(_random.laplace(size=(1_000_000, CHANNELS)) @ _MIXING.T)
    return ica.snapshot()


class Crowd:
    """A latency counts from when the chunk was due, so a backlog shows in it."""

    def __init__(self, url):
        self.url = url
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
        return monotonic() + _random.uniform(0, PERIOD), int(_random.integers(len(POOL)))

    def note(self, due, out):
        self.latencies[self.phase].append(monotonic() - due)
        self.behind[self.phase] = max(self.behind[self.phase], (out.position - out.durable) / RATE)

    async def _feed(self, stream):
        due, index = self.random_start()
        async with stream:
            while self.going:
                await asyncio.sleep(due - monotonic())
                self.note(due, await stream.process(POOL[index % len(POOL)]))
                due, index = due + PERIOD, index + 1
