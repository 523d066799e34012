"""What durability costs in speed and in bytes written, and how long a failover takes."""

import itertools
import logging
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import psutil
import psycopg

from benchmarks import cluster, crowd
from benchmarks.crashes import feeds_of_every_kind
from benchmarks.launch import SERVE, launched
from benchmarks.report import table
from natgrad_client import Client

TURNS, TURN_SECONDS = 5, 3.3
STEADY_SECONDS = 25


def rows_a_second(stream, chunks):
    """For longer than the interval between two writes, and until all is durable."""
    began, first = time.perf_counter(), stream.position

    def source():
        for chunk in itertools.cycle(chunks):
            if time.perf_counter() - began > TURN_SECONDS:
                return
            yield chunk

    for _ in stream.map(source()):
        pass
    return (stream.sync() - first) / (time.perf_counter() - began)


def speed(pool):
    snapshot = pool.converged_snapshot()
    with ExitStack() as stack:
        servers = [
            stack.enter_context(launched(module, *SERVE[1:])) for module in ("benchmarks.volatile", SERVE[0])
        ]
        clients = [stack.enter_context(Client(server.url)) for server in servers]
        streams = [stack.enter_context(client.restore("fast", snapshot).stream()) for client in clients]
        for chunks in (pool.live, pool.bulk):
            turns = [[rows_a_second(stream, chunks) for stream in streams] for _ in range(TURNS + 1)][1:]
            without, durable = np.median(turns, axis=0)
            yield (
                chunks.shape[1],
                f"{without / 1e6:.2f}",
                f"{durable / 1e6:.2f}",
                f"{np.median([b / a for a, b in turns]):.2f}",
            )


def written(channels, bytes_so_far, **variables):
    """One float32 stream at 256 Hz, on the clock, in 32-row chunks."""
    chunks = np.random.default_rng(0).laplace(size=(8 * STEADY_SECONDS, 32, channels)).astype(np.float32)
    with launched(*SERVE, **variables) as server, Client(server.url) as client:
        learner = client.create(f"steady-{channels}", kind="ica", channels=channels, sample_rate=256)
        with learner.stream() as stream:
            before = bytes_so_far(server)
            for chunk in chunks:
                stream.process(chunk)
                time.sleep(crowd.PERIOD)
            stream.sync()
            return (bytes_so_far(server) - before) / chunks.nbytes


def amplification(database_url):
    def by_the_process(server):
        return psutil.Process(server.process.pid).io_counters().write_bytes

    def by_postgresql(_):
        with psycopg.connect(database_url, autocommit=True) as database:
            query = "SELECT pg_current_wal_lsn() - '0/0' + pg_database_size(current_database())"
            return int(database.execute(query).fetchone()[0])

    for channels in (8, 32):
        ratios = [
            written(channels, by_the_process),
            written(channels, by_postgresql, NATGRAD_DATABASE_URL=database_url),
        ]
        yield channels, *(f"{ratio:.2f}" for ratio in ratios)


def failover(database_url):
    for seed, number in enumerate((signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP)):
        with ExitStack() as stack:
            replicas = [
                stack.enter_context(launched(*SERVE, NATGRAD_DATABASE_URL=database_url)) for _ in "ab"
            ]
            url = stack.enter_context(cluster.nginx(replica.url for replica in replicas))
            client, done = stack.enter_context(Client(url)), threading.Event()
            feeds = feeds_of_every_kind(client, seed)
            with ThreadPoolExecutor(len(feeds)) as pool:
                running = [pool.submit(feed.run, url, done) for feed in feeds]
                time.sleep(5)
                replicas[0].process.send_signal(number)
                time.sleep(15)
                done.set()
                for run in running:
                    run.result()
            replicas[0].stop()
            for feed in feeds:
                feed.check(client.learner(feed.id).snapshot())
                client.learner(feed.id).delete()
            yield number.name, f"{max(feed.longest_wait for feed in feeds):.1f}"


if __name__ == "__main__":
    logging.getLogger("natgrad").setLevel(logging.ERROR)  # Every stream would report every fault.
    header = ["Rows in a chunk", "Not stored", "Durable", "Ratio"]
    table("Million rows a second, pipelined", header, speed(crowd.Pool()))
    with cluster.postgresql() as postgresql:
        header = ["Channels", "SQLite", "PostgreSQL"]
        table("Bytes of log written for each byte of input", header, amplification(postgresql.new_database()))
        header = ["One of two replicas gets", "Longest pause of a stream, s"]
        table("Failover", header, failover(postgresql.new_database()))
