"""The flags of `natgrad stream`."""

from typing import Annotated, Literal

import typer

from natgrad_cli.flags import LOCAL_SERVER, Channels, Rate, Server, Settings, Token


def stream(
    learner: Annotated[str, typer.Argument(metavar="ID", help="The learner to continue, or to create.")],
    origin: Annotated[
        str,
        typer.Option(
            "--from",
            metavar="SOURCE",
            help="lsl:NAME, audio[:DEVICE], raw:TYPE (stdin), or a file to replay.",
        ),
    ],
    to: Annotated[
        str | None,
        typer.Option(
            metavar="SINK", help="lsl:NAME, audio[:DEVICE] or raw[:TYPE] (stdout). None only learns."
        ),
    ] = None,
    kind: Annotated[str | None, typer.Option(help="The kind of a new learner. By default, ica.")] = None,
    settings: Settings = None,
    blinks: Annotated[bool, typer.Option("--blinks", help="Take eye blinks out of the channels.")] = False,
    output: Annotated[
        Literal["signals", "cleaned"] | None,
        typer.Option(help="What to pass on. By default, cleaned if the learner cleans."),
    ] = None,
    channels: Channels = None,
    rate: Rate = None,
    columns: Annotated[
        int | None, typer.Option(min=1, help="Channels of raw input or of a sound card. An I/Q pair is one.")
    ] = None,
    speed: Annotated[float, typer.Option(min=0.001, help="Replay a file this many times as fast.")] = 1,
    gain: Annotated[float | None, typer.Option(help="Multiply the learner's output by this.")] = None,
    buffer: Annotated[float, typer.Option(min=0, help="Seconds of input to keep during an outage.")] = 300,
    timeout: Annotated[
        float | None, typer.Option(min=0.1, help="Give up after an outage of this many seconds.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Take over from another stream.")] = False,
    server: Server = LOCAL_SERVER,
    token: Token = None,
) -> None:
    """Send a live source through a served learner and on to a sink."""
    from contextlib import closing

    from natgrad_cli.connection import connected
    from natgrad_cli.live import addresses, fitting
    from natgrad_cli.live.backlog import Backlog
    from natgrad_cli.live.bridge import Bridge
    from natgrad_cli.live.status import following, log_to_stderr
    from natgrad_cli.problems import reported

    log_to_stderr()
    with reported(), connected(server, token, timeout) as client:
        wishes = fitting.Wishes(kind, [*(settings or ()), *["clean.blinks=true"] * blinks], output, channels)
        open_sink = addresses.sink(to, origin)
        # Before the source, which may take long to appear.
        existing = fitting.look_up(client, learner)
        source = addresses.source(origin, channels, rate, columns, speed)
        with (
            fitting.attached(client, learner, existing, source, wishes, force) as (writer, route),
            closing(open_sink(route.product)) as sink,
            following(server, token, learner),
        ):
            Bridge(writer, route, sink, gain).run(source, Backlog.holding(buffer, source))
