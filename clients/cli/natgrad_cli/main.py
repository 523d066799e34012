"""The commands and their flags. Each imports what it needs when it runs, so that `--help` is quick."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from natgrad_cli import learners
from natgrad_cli.files import commands as files
from natgrad_cli.live.command import stream

app = typer.Typer(
    add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"natgrad {version('natgrad')}")
        raise typer.Exit


@app.callback()
def natgrad(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """Online natural-gradient learners for streaming signals."""
    # Where the output cannot hold η or a channel's name, it gets a "?" rather than an error.
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]


app.command()(files.separate)
app.command()(files.clean)
app.command()(files.predict)


def _setting(name: str, help: str, **more: Any) -> Any:
    return typer.Option(envvar=f"NATGRAD_{name}", help=help, **more)


@app.command()
def serve(
    host: Annotated[str, _setting("HOST", "The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, _setting("PORT", "0 takes a free port.", min=0, max=65535)] = 8000,
    data_dir: Annotated[
        Path | None, _setting("DATA_DIR", "Where learners are kept. By default, your data folder.")
    ] = None,
    database_url: Annotated[str | None, _setting("DATABASE_URL", "Keep them in PostgreSQL instead.")] = None,
    token: Annotated[
        str | None, _setting("TOKEN", "Required of clients. Off loopback, one is made if none is set.")
    ] = None,
    viewer_token: Annotated[str | None, _setting("VIEWER_TOKEN", "A second token, for reading only.")] = None,
    allow_host: Annotated[
        list[str] | None, _setting("ALLOW_HOST", "A name under which a proxy offers this loopback server.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None, _setting("ALLOW_ORIGIN", "Another site whose pages may use this server.")
    ] = None,
    memory_mb: Annotated[
        int | None, _setting("MEMORY_MB", "MiB for learners. By default, half of all memory.", min=1)
    ] = None,
    idle_seconds: Annotated[
        float, _setting("IDLE_SECONDS", "Unused for this long, a learner leaves memory.", min=0)
    ] = 300,
    ssl_certfile: Annotated[
        Path | None, _setting("SSL_CERTFILE", "A certificate, to serve TLS.", exists=True)
    ] = None,
    ssl_keyfile: Annotated[Path | None, _setting("SSL_KEYFILE", "Its key.", exists=True)] = None,
    log_json: Annotated[
        bool | None, _setting("LOG_JSON", "Log as JSON. By default, unless at a terminal.")
    ] = None,
) -> None:
    """Serve learners over HTTP and WebSocket."""
    from platformdirs import user_data_path

    from natgrad_cli.serve import run
    from natgrad_service.settings import Settings

    settings = Settings(
        host=host,
        port=port,
        data_dir=data_dir or user_data_path("natgrad", appauthor=False),
        database_url=database_url,
        token=token,
        viewer_token=viewer_token,
        allow_host=allow_host or (),
        allow_origin=allow_origin or (),
        memory_mb=memory_mb,
        idle_seconds=idle_seconds,
        ssl_certfile=ssl_certfile,
        ssl_keyfile=ssl_keyfile,
    )
    run(settings, log_json)


@app.command()
def demo(
    text: Annotated[bool, typer.Option("--text", help="Print scores, even where there is a screen.")] = False,
) -> None:
    """Start a server and watch it unmix generated streams."""
    from natgrad_cli.demo.command import run

    run(text)


app.command()(stream)
app.add_typer(learners.app, name="learners")
