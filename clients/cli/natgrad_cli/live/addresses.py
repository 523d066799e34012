"""From the text of `--from` and `--to` to a source and a sink."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from natgrad_cli.live import audio, lsl, raw, replay
from natgrad_cli.live.ends import Description, Sink, Source
from natgrad_cli.problems import Problem


def source(
    address: str, channels: str | None, rate: float | None, columns: int | None, speed: float
) -> Source:
    scheme, rest = _split(address)
    if scheme == "lsl":
        return lsl.open_source(rest, channels, rate)
    if scheme == "audio":
        return audio.open_source(rest, channels, rate, columns)
    if scheme == "raw":
        return raw.open_source(rest, channels, rate, columns)
    return replay.open_source(Path(rest if scheme == "file" else address), channels, rate, speed)


def sink(address: str | None, origin: str) -> Callable[[Description], Sink]:
    """A mistake in the address shows now, before a learner is made for it."""
    if address is None:
        return lambda _: Sink()
    scheme, rest = _split(address)
    if scheme == "lsl":
        if address == origin:
            raise Problem(f"the output needs a name of its own, such as {address}-clean")
        return partial(lsl.LslSink, rest)
    if scheme == "audio":
        return partial(audio.AudioSink, rest)
    if scheme == "raw":
        return partial(raw.RawSink, raw.output_encoding(rest))
    raise Problem(f"--to takes lsl:NAME, audio[:DEVICE] or raw[:TYPE], not {address}")


def _split(address: str) -> tuple[str, str]:
    scheme, _, rest = ("raw" if address == "-" else address).partition(":")
    if scheme == "lsl" and not rest:
        raise Problem("an LSL stream needs its name, as in lsl:EEG")
    return scheme, rest
