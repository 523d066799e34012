"""The commands and their flags. Each imports what it needs when it runs, so that `--help` is quick."""

from typing import Annotated

import typer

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


@app.command()
def serve(
    host: Annotated[str, typer.Option(envvar="NATGRAD_HOST", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(envvar="NATGRAD_PORT", min=0, max=65535, help="0 takes a free port.")
    ] = 8000,
) -> None:
    """Serve learners over HTTP and WebSocket."""
    from natgrad_cli.serve import run

    run(host, port)


@app.command()
def demo() -> None:
    """Start a server and watch it unmix a generated stream."""
    from natgrad_cli.demo import run

    run()
