"""The file commands and their flags. Each imports what it needs when it runs."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import typer

from natgrad_cli.flags import Channels, Rate, Settings, Token

# Python collects after every 700.
_OBJECTS_A_COLLECTION = 200_000

Input = Annotated[Path, typer.Argument(metavar="IN", help="The recording.")]
Output = Annotated[
    Path, typer.Option("--output", "-o", help="The file to write. Its ending gives the format.")
]
Report = Annotated[Path | None, typer.Option(metavar="PAGE.html", help="Also write a page of plots.")]
Causal = Annotated[
    bool, typer.Option("--causal", help="Give the stream's own output, which starts out unlearned.")
]
# With no environment variable: a recording leaves this machine only when that is asked for.
Server = Annotated[str, typer.Option(metavar="URL", help="Learn on this server instead of in process.")]


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    """Numba and a table's rows are many objects and no garbage, to be walked again and again, and at exit."""
    usual = gc.get_threshold()
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@_seldom_collecting()
def separate(
    input: Input,
    output: Output,
    kind: Annotated[
        Literal["ica", "iva", "deconvolution"] | None,
        typer.Option(help="By default iva for sound, deconvolution for I/Q, and otherwise ica."),
    ] = None,
    samples_per_symbol: Annotated[
        int, typer.Option(min=1, max=2, help="For deconvolution. The output has one row a symbol.")
    ] = 1,
    causal: Causal = False,
    channels: Channels = None,
    rate: Rate = None,
    settings: Settings = None,
    report: Report = None,
    server: Server = "",
    token: Token = None,
) -> None:
    """Separate a recording into its sources."""
    from natgrad_cli.files.job import Request, started
    from natgrad_cli.files.separate import Separation

    request = Request(input, output, channels, rate, settings or [], report, server, token)
    with started("separate", request) as job:
        Separation(job, kind, samples_per_symbol, causal).run()


@_seldom_collecting()
def clean(
    input: Input,
    output: Output,
    references: Annotated[
        str | None,
        typer.Option(help="Remove what follows these columns, or none. By default, the EOG and ECG leads."),
    ] = None,
    blinks: Annotated[
        bool | None, typer.Option("--blinks/--no-blinks", help="Remove what is shaped like blinks.")
    ] = None,
    components: Annotated[
        str | None, typer.Option(help="Remove these components, as in 0,3, and by default no others.")
    ] = None,
    causal: Causal = False,
    channels: Channels = None,
    rate: Rate = None,
    settings: Settings = None,
    report: Report = None,
    server: Server = "",
    token: Token = None,
) -> None:
    """Take blinks, eye movements and heartbeats out of EEG."""
    from natgrad_cli.files.clean import Cleaning
    from natgrad_cli.files.job import Request, started

    request = Request(input, output, channels, rate, settings or [], report, server, token)
    with started("clean", request) as job:
        Cleaning(job, references, blinks, components, causal).run()


@_seldom_collecting()
def predict(
    input: Input,
    output: Output,
    target: Annotated[str, typer.Option(help="The column to predict. Rows where it is empty only predict.")],
    kind: Annotated[Literal["perceptron", "mlp"], typer.Option(help="The learner.")] = "perceptron",
    channels: Channels = None,
    rate: Rate = None,
    settings: Settings = None,
    report: Report = None,
    server: Server = "",
    token: Token = None,
) -> None:
    """Predict a column from the others, each row before learning from it."""
    from natgrad_cli.files.job import Request, started
    from natgrad_cli.files.predict import Prediction

    request = Request(input, output, channels, rate, settings or [], report, server, token)
    with started("predict", request) as job:
        Prediction(job, target, kind).run()
