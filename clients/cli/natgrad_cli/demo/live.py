"""The demo on the dashboard: every scene streams at once, until Ctrl-C."""

import signal
import threading
import time
import webbrowser
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from fastapi import APIRouter
from rich.console import Console

from natgrad_cli.demo.scenes import LiveScene
from natgrad_client import Client
from natgrad_service.protocol.errors import Code, Refusal
from natgrad_service.server import Server

_CHUNKS_A_SECOND = 20


def show(server: Server, scenes: Mapping[str, LiveScene], console: Console) -> None:
    # Closing the terminal must remove the server's folder too.
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.default_int_handler)
    with suppress(KeyboardInterrupt), streaming(server, scenes) as url:
        console.print(f"The dashboard is at [bold]{url}/[/]\nPress Ctrl-C to stop.")
        # Some browsers do not return until they are closed.
        threading.Thread(target=webbrowser.open, args=[f"{url}/"], daemon=True).start()
        while True:
            time.sleep(1)


@contextmanager
def streaming(server: Server, scenes: Mapping[str, LiveScene]) -> Iterator[str]:
    """Serves and feeds a learner for each scene, for the length of a `with` block, which gets the URL."""
    players = {learner_id: _Player(learner_id, scene) for learner_id, scene in scenes.items()}
    server.app.include_router(_routes(players))
    stopping = threading.Event()
    with server.in_background() as url, Client(url) as client, ThreadPoolExecutor(len(players)) as threads:
        for learner_id, scene in scenes.items():
            client.create(learner_id, **scene.settings)
        playing = [threads.submit(player.play, client, stopping) for player in players.values()]
        try:
            yield url
        finally:
            stopping.set()
            for future in playing:
                future.result()


class _Player:
    """Sends a scene at its own pace."""

    def __init__(self, learner_id: str, scene: LiveScene) -> None:
        self.scene = scene
        self.remix_wanted = threading.Event()
        self._learner_id = learner_id

    def play(self, client: Client, stopping: threading.Event) -> None:
        while not stopping.is_set():
            try:
                self._stream(client, stopping)
            except Refusal as refusal:
                # A reset from the dashboard ends the stream, and the scene goes on with the new learner.
                if refusal.code in (Code.DISPLACED, Code.WRONG_INCARNATION):
                    continue
                if refusal.code == Code.NOT_FOUND:
                    return
                raise

    def _stream(self, client: Client, stopping: threading.Event) -> None:
        with client.learner(self._learner_id).stream(outputs=[]) as stream:
            due = time.monotonic()
            while not stopping.wait(due - time.monotonic()):
                if self.remix_wanted.is_set():
                    self.remix_wanted.clear()
                    self.scene.remix()
                stream.process(self.scene.rows(self.scene.pace // _CHUNKS_A_SECOND))
                # After the computer has slept, it does not race to catch up.
                due = max(due + 1 / _CHUNKS_A_SECOND, time.monotonic() - 1)


def _routes(players: Mapping[str, _Player]) -> APIRouter:
    """The dashboard offers to change the mixing on a server that has these."""
    router = APIRouter(prefix="/demo", tags=["demo"])

    @router.get("")
    async def list_scenes() -> dict[str, str]:
        """The title of each scene, by the id of its learner."""
        return {learner_id: player.scene.title for learner_id, player in players.items()}

    @router.post("/{id}/remix", status_code=204)
    async def remix_scene(id: str) -> None:
        """Change the scene's mixing, and tell its learner nothing."""
        if id not in players:
            raise Refusal(Code.NOT_FOUND, f"no scene {id!r:.80}")
        players[id].remix_wanted.set()

    return router
