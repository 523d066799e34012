"""The demo as text: one scene after another, each scored against its known truth."""

import time
from collections import deque

import numpy as np
from rich.console import Console

from natgrad_cli.demo.scenes import Scene
from natgrad_client import Client
from natgrad_service.server import Server

_CHUNK_ROWS = 32
_REPORTS = 18
# A person needs longer to read a line than the learner does to earn it.
_PAUSE_SECONDS = 0.2
# The bar shows what is left above this.
_FLOOR_DB = -50
_DB_A_MARK = 2


def show(server: Server, scenes: list[Scene], console: Console) -> None:
    with server.in_background() as url, Client(url) as client:
        console.print(f"Serving at {url}")
        for number, scene in enumerate(scenes):
            _play(scene, client, f"demo-{number}", console)


def _play(scene: Scene, client: Client, learner_id: str, console: Console) -> None:
    learner = client.create(learner_id, **scene.settings)
    console.print(f"\n[bold]{scene.title}[/]\nSent over a WebSocket, {_CHUNK_ROWS} rows at a time.\n")
    console.print(f"{'rows':>9}  {'status':<11} {'η':>8}  {scene.measure:>11}", style="bold")
    scores = []
    with learner.stream() as stream:
        for total in _checkpoints(scene.length):
            chunks = (scene.rows(_CHUNK_ROWS) for _ in range(stream.position, total, _CHUNK_ROWS))
            (latest,) = deque(stream.map(chunks), maxlen=1)
            info, score = learner.info(), scene.score(learner.weights(), latest)
            line = f"{info.position:>9,}  {info.status:<11} {info.eta:>8.1e}"
            if score is not None:
                scores.append(score)
                line += f"  {score:>8.1f} dB  [green]{'#' * round((score - _FLOOR_DB) / _DB_A_MARK)}[/]"
            console.print(line)
            if console.is_terminal:
                time.sleep(_PAUSE_SECONDS)
    console.print(f"\nIn one pass, {scene.measure} went from {scores[0]:.1f} dB to {scores[-1]:.1f} dB.")


def _checkpoints(length: int) -> list[int]:
    """Evenly spaced on a log axis, on which an error that falls as 1/t is a straight line."""
    chunks = np.geomspace(2, length // _CHUNK_ROWS, _REPORTS).round().astype(int)
    return [int(count) * _CHUNK_ROWS for count in np.unique(chunks)]
