"""`natgrad demo`: each scene goes through a real server, which lasts as long as the demo."""

import sys
import time
from collections import deque
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from rich.console import Console

import natgrad
from natgrad_cli.scenes import Scene, scenes
from natgrad_client import Client
from natgrad_service.server import Server
from natgrad_service.settings import Settings

_SEED = 1998
_CHUNK_ROWS = 32
_REPORTS = 18
# A person needs longer to read a line than the learner does to earn it.
_PAUSE_SECONDS = 0.2
# The bar shows what is left above this.
_FLOOR_DB = -50
_DB_A_MARK = 2


def run() -> None:
    console = Console(highlight=False)
    # Where the terminal cannot show η, it gets a "?" rather than an error.
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    console.print("Preparing the kernels (compiled on the first run, cached after it)")
    with console.status("compiling", spinner="line"):
        for kind in natgrad.kinds:
            natgrad.compile_kernels(kind)
    with (
        TemporaryDirectory() as folder,
        Server(Settings(data_dir=Path(folder))).in_background() as url,
        Client(url) as client,
    ):
        console.print(f"Serving at {url}")
        for number, scene in enumerate(scenes(np.random.default_rng(_SEED))):
            _play(scene, client, f"demo-{number}", console)
    console.print(
        "\nFor your own signals, run [bold]natgrad serve[/] and connect with natgrad_client.Client."
    )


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
