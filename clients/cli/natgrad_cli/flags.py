"""Flags that several commands share."""

from typing import Annotated

import typer

LOCAL_SERVER = "http://127.0.0.1:8000"

Server = Annotated[str, typer.Option(envvar="NATGRAD_SERVER", help="The server's URL.")]
Token = Annotated[str | None, typer.Option(envvar="NATGRAD_TOKEN", help="Its token, if it needs one.")]
Channels = Annotated[
    str | None, typer.Option(help="The columns to use: names, numbers from 0 or ranges, as in Fz,Cz or 1-8.")
]
Rate = Annotated[float | None, typer.Option(help="Rows a second, if the input does not say.")]
