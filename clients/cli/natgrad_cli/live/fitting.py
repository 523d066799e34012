"""A learner to suit a source: a new one, or an existing one that is checked against it."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from natgrad_cli.formats.columns import listed
from natgrad_cli.live.ends import Source
from natgrad_cli.live.route import Route, plan
from natgrad_cli.problems import Problem
from natgrad_cli.settings import assigned, fitted
from natgrad_client import Client, Code, Refusal, Stream
from natgrad_service.protocol.messages import Info

log = logging.getLogger("natgrad")

# A rate that was measured from a file's timestamps differs a little from run to run.
_RATE_TOLERANCE = 0.01


@dataclass(frozen=True)
class Wishes:
    """What the flags ask for."""

    kind: str | None
    assignments: list[str]
    output: str | None
    channels: str | None

    def applied_to(self, config: dict[str, Any]) -> dict[str, Any]:
        config = assigned(config, self.assignments)
        if self.output == "cleaned" and config.get("clean") is None:
            config["clean"] = {}
        return config


def look_up(client: Client, learner_id: str) -> Info | None:
    try:
        return client.learner(learner_id).info()
    except Refusal as refusal:
        if refusal.code != Code.NOT_FOUND:
            raise
        return None


@contextmanager
def attached(
    client: Client, learner_id: str, existing: Info | None, source: Source, wishes: Wishes, force: bool
) -> Iterator[tuple[Stream, Route]]:
    """The learner's stream, under the settings asked for, and the way of each column through it."""
    info = existing or client.create(learner_id, **wishes.applied_to(_config_for(source, wishes.kind))).info()
    fed, used = _fit(info, source, wishes)
    wanted = wishes.applied_to(info.config) if existing else info.config
    changes = {name: value for name, value in wanted.items() if (name, value) not in info.config.items()}
    output = wishes.output or ("signals" if wanted.get("clean") is None else "cleaned")
    # An output that a change is about to add cannot be asked for by name yet.
    outputs = [output] if output in info.outputs else None
    with client.learner(learner_id).stream(outputs=outputs, force=force) as stream:
        if changes:
            stream.update(**changes)
        route = plan(source.description, fed, used, output, stream.flush().arrays[output], info.decimation)
        log.info(
            "%s %s (%s) at row %d",
            "Continuing" if existing else "Created",
            info.id,
            info.kind,
            stream.position,
        )
        log.info("Using %s", _names(source, used))
        if route.passed:
            log.info("Passing through %s", _names(source, route.passed))
        yield stream, route


def _config_for(source: Source, kind: str | None) -> dict[str, Any]:
    kind, description, names = kind or "ica", source.description, source.description.names

    def feeding(fed: Sequence[int]) -> dict[str, Any]:
        return fitted(
            kind,
            channels=len(fed),
            inputs=len(fed) - 1,
            iq=description.dtype.kind == "c",
            sample_rate=description.rate,
            channel_names=names and [names[index] for index in fed],
            passthrough=[index for index in fed if index not in source.signals],
        )

    config = feeding(range(len(description.columns)))
    if "passthrough" not in config:
        config = feeding(source.signals)
    return {name: value for name, value in config.items() if value}


def _fit(info: Info, source: Source, wishes: Wishes) -> tuple[list[int], list[int]]:
    """The source's columns to send, in the learner's order, and those among them that it works on."""

    def misfit(reason: str) -> Problem:
        return Problem(f"{info.id} does not fit: {reason}; choose another id, or delete it")

    description, config = source.description, info.config
    if wishes.kind not in (None, info.kind):
        raise misfit(f"its kind is {info.kind}, not {wishes.kind}")
    if info.complex != (description.dtype.kind == "c"):
        raise misfit(f"it takes {'I/Q' if info.complex else 'real'} samples, unlike the source")
    rate = config.get("sample_rate")
    if rate and description.rate and not math.isclose(rate, description.rate, rel_tol=_RATE_TOLERANCE):
        raise misfit(f"it is for {rate:g} Hz, and the source has {description.rate:g}")

    names, present = config.get("channel_names") or [], description.names
    if names and present:
        if absent := [name for name in names if name not in present]:
            raise misfit(f"the source has no channel {listed(absent)}")
        fed = [present.index(name) for name in names]
    elif "passthrough" in config and info.columns == len(description.columns):
        fed = list(range(info.columns))
    elif info.columns == len(source.signals):
        fed = source.signals
    else:
        raise misfit(f"it takes {info.columns} channels, and the source has {len(source.signals)}")

    skipped = {names.index(each) if isinstance(each, str) else each for each in config.get("passthrough", ())}
    used = [index for place, index in enumerate(fed) if place not in skipped]
    if wishes.channels and set(used) != set(source.signals):
        raise misfit(f"it works on {_names(source, used)}, not on those of --channels")
    # A learner that knows its channels by name may have been told to use such a one. Any other has not.
    if not (names and present) and (unfit := [index for index in used if index not in source.signals]):
        raise misfit(f"it would unmix {_names(source, unfit)}")
    return fed, used


def _names(source: Source, indices: list[int]) -> str:
    return ", ".join(source.description.columns[index].name for index in indices)
