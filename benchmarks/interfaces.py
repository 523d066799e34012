"""Every kind through every interface, and the service's start and its use of a second core."""

import json
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import httpx
import numpy as np
from websockets.sync.client import connect

import natgrad
from benchmarks.launch import NODE, ROOT, SERVE, launched
from benchmarks.report import table
from natgrad_client import Client

SECONDS = 0.25
SIZES = {
    "ica": [{"channels": n} for n in (4, 32, 320)],
    "deconvolution": [{"channels": n} for n in (1, 2, 8)],
    "iva": [{"channels": n, "sample_rate": 16_000} for n in (2, 3, 8)],
    "perceptron": [{"inputs": n} for n in (2, 8, 80)],
    "mlp": [{"inputs": n, "hidden": 8} for n in (2, 8, 80)],
}
INTERFACES = ["Library", "Binary stream", "JavaScript", "JSON stream", "REST"]
_WARM_ROWS = 2**16
_IN_NODE = f"""
import {{ Client }} from "{(ROOT / "clients/web/natgrad.js").as_uri()}";
import {{ readFileSync }} from "node:fs";
const [url, id, file] = process.argv.slice(1);
const values = new Float32Array(new Uint8Array(readFileSync(file)).buffer);
const stream = await new Client(url).learner(id).stream();
for (const rows of [32, 1, 32, 4096]) {{  // The first warms up.
  const [size, times] = [rows * stream.ready.columns, []];
  for (let at = 0, until = performance.now() + {SECONDS * 1000}; performance.now() < until; at += size) {{
    const began = performance.now();
    await stream.process(values.subarray(at % values.length, (at % values.length) + size));
    times.push(performance.now() - began);
  }}
  console.log(times.sort((a, b) => a - b)[times.length >> 1] * 1000);
}}
await stream.close();
"""

random = np.random.default_rng(8)


def median_call(call, rows, size):
    """In microseconds, over successive chunks."""
    times, until = [], time.perf_counter() + SECONDS
    for chunk in rows.reshape(-1, size, rows.shape[1]):
        began = time.perf_counter()
        call(chunk)
        times.append(time.perf_counter() - began)
        if began > until:
            break
    return np.median(times) * 1e6


def calls(url, client, kind, settings, folder):
    learner = natgrad.create({"kind": kind, **settings})
    columns = learner.layout.columns
    warm, rows = (
        random.laplace(size=(2, _WARM_ROWS, columns)) @ random.normal(size=(columns, columns))
    ).astype("f4")
    learner.process(warm)
    served = {name: client.restore(name, learner.snapshot()) for name in ("binary", "node", "json", "rest")}
    rows.tofile(folder / "rows")
    command = [*NODE, "--no-warnings", "--input-type=module", "-e", _IN_NODE, url, "node", folder / "rows"]
    in_node = map(float, subprocess.check_output(command).split()[1:])
    with ExitStack() as stack:
        stream = stack.enter_context(served["binary"].stream())
        http = stack.enter_context(httpx.Client(base_url=url, trust_env=False, timeout=60))
        text = stack.enter_context(connect(f"ws{url[4:]}/v1/learners/json/stream", proxy=None, max_size=None))
        text.recv()

        def as_json(chunk):
            text.send(json.dumps({"samples": chunk.round(3).tolist(), "dtype": "float32"}))
            return json.loads(text.recv())["signals"]

        def over_http(chunk):
            return http.post("/v1/learners/rest/process", json={"samples": chunk.round(3).tolist()}).json()[
                "signals"
            ]

        for size in (1, 32, 4096):
            times = [median_call(call, rows, size) for call in (learner.process, stream.process)]
            times.append(next(in_node))
            fits = size * columns < 500_000  # As text, more would pass the limit of a message.
            times += [median_call(call, rows, size) if fits else None for call in (as_json, over_http)]
            yield kind, columns, size, *("" if each is None else f"{each:,.0f}" for each in times)


def rows_a_second(url, snapshot, chunk, streams):
    done = []

    def feed(name):
        with Client(url) as client, client.restore(name, snapshot).stream() as stream:
            barrier.wait()
            began = time.perf_counter()
            done.append(sum(len(out.eta) for out in stream.map([chunk] * 30)) / (time.perf_counter() - began))

    barrier = threading.Barrier(streams)
    threads = [threading.Thread(target=feed, args=(f"heavy-{n}",)) for n in range(streams)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return sum(done)


def two_heavy_streams(url):
    """Cold 64-channel ICA, whose replay takes far longer than the wire."""
    chunk = (random.laplace(size=(4096, 64)) @ random.normal(size=(64, 64))).astype("f4")
    snapshot = natgrad.ICA(64).snapshot()
    return np.median(
        [rows_a_second(url, snapshot, chunk, 2) / rows_a_second(url, snapshot, chunk, 1) for _ in range(3)]
    )


def seconds(work, repeats=3):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return f"{np.median(times):.2f}"


def starts(server, folder):
    def cold():
        with launched(*SERVE, NUMBA_CACHE_DIR=str(folder / "cache")):
            pass

    yield (
        "The command's help",
        seconds(lambda: subprocess.check_output([sys.executable, "-m", "natgrad_cli", "--help"])),
    )
    yield (
        "`import natgrad_client`",
        seconds(lambda: subprocess.check_call([sys.executable, "-c", "import natgrad_client"])),
    )
    yield "`natgrad serve`, kernels cached", seconds(server.restart)
    yield "`natgrad serve`, kernels to compile", seconds(cold, repeats=1)


def main():
    with launched(*SERVE) as server, Client(server.url) as client, tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = (
            row
            for kind, sizes in SIZES.items()
            for size in sizes
            for row in calls(server.url, client, kind, size, folder)
        )
        table("Median call, µs", ["Kind", "Columns", "Rows", *INTERFACES], rows)
        print(f"\nTwo heavy streams: {two_heavy_streams(server.url):.2f} times the rows of one.")
        table("Start", ["What", "Seconds"], starts(server, folder))


if __name__ == "__main__":
    main()
