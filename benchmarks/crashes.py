"""Streams of every kind through a server that is killed, stopped and cut off, against unbroken runs.

`python -m benchmarks.crashes [faults] [seed]`. The tests run a short version.
"""

import hashlib
import itertools
import logging
import signal
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np

import natgrad
from benchmarks.cable import Cable
from benchmarks.launch import SERVE, launched
from natgrad_client import Client

FAULTS = ("SIGKILL", "SIGTERM", "cut")
_BURST = 6


def fingerprint(out):
    digest = hashlib.sha256(
        repr((out.start, out.output_start, [(e.row, e.code) for e in out.events])).encode()
    )
    for name, array in out.arrays.items():
        digest.update(repr((name, array.dtype, array.shape)).encode() + array.tobytes())
    return digest.digest()


class Feed:
    """One learner's stream. It notes what it did, so that the library can do the same."""

    def __init__(self, learner_id, config, seed, in_band=True):
        self.id, self.config, self.in_band = learner_id, config, in_band
        self.gaps, self.outputs = [], []
        self.changes = []  # the row, and the settings
        self.longest_wait = 0.0
        self._seed = seed
        self._layout = natgrad.create(config).layout

    def chunks(self):
        random, columns = np.random.default_rng(self._seed), self._layout.columns
        mixing = random.normal(size=(columns, columns))
        while True:
            rows = random.laplace(size=(random.choice([1, 7, 32, 250, 1500]), columns)) @ mixing
            if self._layout.is_complex:
                rows = rows + 1j * random.laplace(size=rows.shape) @ mixing
            rows[random.random(len(rows)) < 0.002] = np.nan
            yield rows.astype(self._layout.dtypes[random.integers(len(self._layout.dtypes))])

    def change(self, target, random):
        settings = {"frozen": bool(random.random() < 0.3)}
        if "clean" in self.config:
            settings["clean"] = {"components": [int(random.integers(3))]} if random.random() < 0.7 else None
        self.changes.append((target.update(**settings).effective_at, settings))

    def run(self, url, done):
        random, chunks = np.random.default_rng([self._seed, 1]), self.chunks()
        with Client(url) as client, client.learner(self.id).stream() as stream:
            while not done.wait(0.03):
                began, gap = time.monotonic(), bool(random.random() < 0.05)
                if gap or random.random() < 0.5:
                    outs, gaps = [stream.process(next(chunks), gap=gap)], [gap]
                else:
                    outs, gaps = list(stream.map(itertools.islice(chunks, _BURST))), [False] * _BURST
                self.outputs += map(fingerprint, outs)
                self.gaps += gaps
                self.longest_wait = max(self.longest_wait, time.monotonic() - began)
                if self.in_band and (not self.changes or random.random() < 0.02):
                    self.change(stream, random)

    def check(self, snapshot):
        """The number of rows, all of which gave the library's bytes."""
        local, changes = natgrad.create(self.config), list(self.changes)

        def catch_up():
            while changes and changes[0][0] == local.position:
                local.update(**changes.pop(0)[1])

        for chunk, gap, output in zip(self.chunks(), self.gaps, self.outputs, strict=False):
            catch_up()
            assert fingerprint(local.process(chunk, gap=gap)) == output, f"{self.id} at row {local.position}"
        catch_up()
        assert not changes, f"{self.id} changed settings between the rows of a chunk"
        assert snapshot == local.snapshot(), f"{self.id} ended in another state"
        return local.position


def feeds_of_every_kind(client, seed):
    """The settings of half of them are changed in band, and of the others over HTTP."""
    configs = [{"kind": kind, **example} for kind, cls in natgrad.kinds.items() for example in cls.examples]
    feeds = [
        Feed(f"{c['kind']}-{seed}-{n}", c, seed * 100 + n, (n + seed) % 2 == 0) for n, c in enumerate(configs)
    ]
    for feed in feeds:
        client.create(feed.id, **feed.config)
    return feeds


def survive(faults, seed):
    """Raises unless every output is right."""
    random, done = np.random.default_rng(seed), threading.Event()
    plan = random.permutation(np.resize(FAULTS, faults))
    with launched(*SERVE) as server, closing(Cable(server.url)) as cable, Client(server.url) as client:
        feeds = feeds_of_every_kind(client, seed)
        over_http = [feed for feed in feeds if not feed.in_band]
        with ThreadPoolExecutor(len(feeds)) as pool:
            running = [pool.submit(feed.run, cable.url, done) for feed in feeds]
            try:
                while not all(feed.outputs for feed in feeds) and not any(run.done() for run in running):
                    time.sleep(0.01)
                for fault in plan:
                    # Now and then long enough for the periodic write.
                    time.sleep(random.uniform(2.9, 3.4) if random.random() < 0.15 else random.uniform(0, 0.8))
                    if fault == "cut":
                        cable.cut()
                    else:
                        server.restart(signal.Signals[fault])
                    # At once, while its writer may not be back yet.
                    if random.random() < 0.7:
                        feed = over_http[random.integers(len(over_http))]
                        feed.change(client.learner(feed.id), random)
            finally:
                done.set()
            for run in running:
                run.result()
        server.restart()
        rows = sum(feed.check(client.learner(feed.id).snapshot()) for feed in feeds)
        assert "Traceback" not in server.log.read_text(), server.log.read_text()
    changes = sum(len(feed.changes) for feed in feeds)
    return {**Counter(map(str, plan)), "streams": len(feeds), "rows": rows, "changes of settings": changes}


if __name__ == "__main__":
    logging.getLogger("natgrad").setLevel(logging.ERROR)  # Every stream would report every fault.
    arguments = [*map(int, sys.argv[1:]), *(200, 0)[len(sys.argv) - 1 :]]
    print("Every output equals that of an unbroken run:", survive(*arguments))
