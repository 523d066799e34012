"""`natgrad learners`: the learners on a server."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from natgrad_cli.flags import LOCAL_SERVER, Server, Token
from natgrad_cli.problems import Problem, reported
from natgrad_cli.terminal import printable

if TYPE_CHECKING:
    from natgrad_client import Client

app = typer.Typer(no_args_is_help=True, help="List, show, export, import and delete a server's learners.")

Id = Annotated[str, typer.Argument(metavar="ID", help="The learner's id.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]


@app.command("list")
def list_(as_json: Json = False, server: Server = LOCAL_SERVER, token: Token = None) -> None:
    """One line for each learner."""
    with _client(server, token) as client:
        found = client.learners()
    if as_json:
        typer.echo(json.dumps([each.model_dump() for each in found], indent=2))
        return
    rows = [
        [each.id, each.kind, each.status, str(each.position), "yes" if each.streaming else "no"]
        for each in found
    ]
    _print_table([["ID", "KIND", "STATUS", "ROWS", "STREAMING"], *rows])


@app.command()
def show(learner: Id, as_json: Json = False, server: Server = LOCAL_SERVER, token: Token = None) -> None:
    """A learner's settings, position and health."""
    with _client(server, token) as client:
        fields = client.learner(learner).info().model_dump(mode="json")
    if as_json:
        typer.echo(json.dumps(fields, indent=2))
    else:
        _print_table(list(_flattened(fields)))


@app.command()
def export(
    learner: Id,
    file: Annotated[Path, typer.Argument(dir_okay=False, help="Where to write the snapshot.")],
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    server: Server = LOCAL_SERVER,
    token: Token = None,
) -> None:
    """Save a learner's snapshot. The file is written whole or not at all."""
    from natgrad_cli.atomic import write_whole

    with _client(server, token) as client:
        if not file.parent.is_dir() or (file.exists() and not file.is_file()):
            raise Problem(f"{file} is no place for a file")
        if file.exists() and not force:
            raise Problem(f"{file} exists; --force replaces it")
        write_whole(file.resolve(), client.learner(learner).snapshot())


@app.command("import")
def import_(
    learner: Id,
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A snapshot.")],
    force: Annotated[
        bool, typer.Option("--force", help="Replace the learner if it exists, and end its stream.")
    ] = False,
    server: Server = LOCAL_SERVER,
    token: Token = None,
) -> None:
    """Create a learner from a snapshot."""
    with _client(server, token) as client:
        if not force and any(each.id == learner for each in client.learners()):
            raise Problem(f"there is already a learner {learner}; --force replaces it")
        client.restore(learner, file.read_bytes(), force=force)


@app.command()
def delete(
    learner: Id,
    force: Annotated[bool, typer.Option("--force", help="End its stream, if it has one.")] = False,
    server: Server = LOCAL_SERVER,
    token: Token = None,
) -> None:
    """Remove a learner and all that it has learned."""
    with _client(server, token) as client:
        client.learner(learner).delete(force=force)


@contextmanager
def _client(server: str, token: str | None) -> Iterator["Client"]:
    from natgrad_cli.connection import connected

    with reported(), connected(server, token) as client:
        yield client


def _flattened(fields: dict[str, Any], prefix: str = "") -> Iterator[list[str]]:
    for name, value in fields.items():
        if isinstance(value, dict) and value:
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield [prefix + name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)]


def _print_table(rows: list[list[str]]) -> None:
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        typer.echo("  ".join(map(str.ljust, row, widths)).rstrip())
