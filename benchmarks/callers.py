"""The ways to reach a served learner. Each gives its median call and an echo's, for each chunk size."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import httpx
import numpy as np
import orjson
from websockets.sync.client import connect

from benchmarks.cases import CHUNKS, Case
from benchmarks.launch import NODE
from benchmarks.timing import TURNS, median_seconds
from natgrad_client import Client
from natgrad_client.blocking import finish
from natgrad_client.blocking_transport import BlockingLink
from natgrad_client.transport import Endpoint

_PATIENCE = 60
PLAIN = {"compression": None, "proxy": None, "max_size": None}


class Served(NamedTuple):
    """A case's learner under `id` at `url`, and the echo server."""

    case: Case
    id: str
    url: str
    echo_url: str
    seconds: float

    def race(self, call, echo, encode=lambda chunk: chunk):
        """Encoding is not timed."""
        return [
            median_seconds((call, echo), map(encode, cycle(self.case.chunks(size))), self.seconds)
            for size in CHUNKS
        ]


def binary(served):
    with (
        Client(served.url) as client,
        client.learner(served.id).stream(force=True) as stream,
        _binary_echo(served) as echo,
    ):
        return served.race(stream.process, echo)


def javascript(served):
    with tempfile.NamedTemporaryFile() as rows:
        served.case.rows.tofile(rows.name)
        plan = served._asdict() | {"file": rows.name, "sizes": CHUNKS, "turns": TURNS}
        script = Path(__file__).with_name("caller.mjs")
        return json.loads(subprocess.check_output([*NODE, "--no-warnings", script, json.dumps(plan)]))


def json_stream(served):
    with (
        connect(f"ws{served.url[4:]}/v1/learners/{served.id}/stream?force=true", **PLAIN) as stream,
        connect(f"ws{served.echo_url[4:]}/text", **PLAIN) as echoing,
    ):
        stream.recv()

        def call(message):
            stream.send(message)
            if not (reply := stream.recv()).startswith('{"type":"result"'):
                raise RuntimeError(reply)

        def echo(message):
            echoing.send(message)
            echoing.recv()

        return served.race(call, echo, lambda chunk: _as_json(chunk).decode())


def rest(served):
    options = {"trust_env": False, "timeout": _PATIENCE, "headers": {"Content-Type": "application/json"}}
    with httpx.Client(**options) as http:

        def posting(url):
            parsed = httpx.URL(url)
            return lambda body: http.post(parsed, content=body).raise_for_status()

        call = posting(f"{served.url}/v1/learners/{served.id}/process?force=true")
        return served.race(call, posting(f"{served.echo_url}/http"), _as_json)


def pipe(served):
    """`natgrad stream`, from writing a chunk to having read as many rows. Its start is not timed."""
    learner, rows = served.case.learner(), served.case.rows
    is_complex = np.iscomplexobj(rows)
    command = [sys.executable, "-m", "natgrad_cli", "stream", served.id, "--force", "--server", served.url]
    command += [
        "--from",
        "raw:cf32" if is_complex else "raw:f32",
        "--to",
        "raw",
        "--columns",
        str(rows.shape[1]),
    ]
    if rate := served.case.config.get("sample_rate"):
        command += ["--rate", str(rate)]
    row_bytes = learner.process(rows[:1]).signals.size * rows.itemsize
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log) as process,
        _binary_echo(served) as echo,
    ):

        def call(chunk, held=0):
            os.write(process.stdin.fileno(), chunk)
            if len(process.stdout.read(due := (len(chunk) - held) * row_bytes)) < due:
                log.seek(0)
                raise RuntimeError(log.read())

        call(rows[: learner.delay + 1], held=learner.delay)
        times = served.race(call, echo)
        process.communicate(timeout=_PATIENCE)
        return times


@contextmanager
def _binary_echo(served):
    """Through the transport that `Client` uses."""
    link = BlockingLink(Endpoint(served.echo_url, _PATIENCE, None, None), "/echo")

    try:
        yield echo_through(link)
    finally:
        finish(link.close())


def echo_through(link):
    def echo(chunk):
        finish(link.send(chunk.tobytes()))
        finish(link.receive())

    return echo


def _as_json(chunk):
    samples = chunk.view(np.float32).reshape(*chunk.shape, 2) if np.iscomplexobj(chunk) else chunk
    return orjson.dumps({"samples": samples, "dtype": chunk.dtype.name}, option=orjson.OPT_SERIALIZE_NUMPY)
