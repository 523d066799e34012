"""Flags that several commands share."""

import math
from typing import Annotated

import typer

LOCAL_SERVER = "http://127.0.0.1:8000"


def _checked_rate(rate: float | None) -> float | None:
    if rate is not None and not 0 < rate < math.inf:
        raise SystemExit(f"natgrad: --rate must be above 0, not {rate:g}")
    return rate


Server = Annotated[str, typer.Option(envvar="NATGRAD_SERVER", help="The server's URL.")]
Token = Annotated[str | None, typer.Option(envvar="NATGRAD_TOKEN", help="Its token, if it needs one.")]
Channels = Annotated[
    str | None, typer.Option(help="The columns to use: names, numbers from 0 or ranges, as in Fz,Cz or 1-8.")
]
Rate = Annotated[
    float | None, typer.Option(callback=_checked_rate, help="Rows a second, if the input does not say.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="NAME=VALUE",
        help="A setting of the learner, as in eta.rule=inverse_time. May be repeated.",
    ),
]
