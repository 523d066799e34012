"""Starts the demo's server, and shows its scenes on the dashboard or as text."""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from rich.console import Console

import natgrad
from natgrad_cli.demo import live, text
from natgrad_cli.demo.scenes import live_scenes, scenes
from natgrad_service.server import Server
from natgrad_service.settings import Settings

_SEED = 1998


def run(as_text: bool) -> None:
    console = Console(highlight=False)
    console.print("Preparing the kernels (compiled on the first run, cached after it)")
    with console.status("compiling", spinner="line"):
        for kind in natgrad.kinds:
            natgrad.compile_kernels(kind)
    random = np.random.default_rng(_SEED)
    with TemporaryDirectory() as folder:
        server = Server(Settings(data_dir=Path(folder)))
        if not as_text and _has_terminal() and _has_screen():
            live.show(server, live_scenes(random), console)
        else:
            text.show(server, scenes(random), console)
    console.print(
        "\nFor your own signals, run [bold]natgrad serve[/] and connect with natgrad_client.Client."
    )


def _has_terminal() -> bool:
    """Without one, nobody is there to press Ctrl-C."""
    return os.isatty(0) and os.isatty(1)


def _has_screen() -> bool:
    if os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        return True
    return sys.platform in ("darwin", "win32") and "SSH_CONNECTION" not in os.environ
