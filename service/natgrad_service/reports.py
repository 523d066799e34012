"""A run as the protocol describes it, and the refusals that rest on such a description."""

from collections.abc import Mapping
from typing import Any

import natgrad
from natgrad_service.protocol.chunks import Outputs
from natgrad_service.protocol.errors import Code, Refusal
from natgrad_service.protocol.messages import Info, Summary, Updated
from natgrad_service.run import Run
from natgrad_service.storage.store import Row


def summary(learner_id: str, run: Run, streaming: bool) -> Summary:
    return Summary(
        id=learner_id,
        kind=run.learner.config.kind,
        incarnation=run.incarnation,
        position=run.learner.position,
        durable=run.durable,
        status=run.learner.status,
        streaming=streaming,
    )


def stored_summary(row: Row, held_elsewhere: bool) -> Summary:
    fields = {name: getattr(row, name) for name in ("id", "kind", "incarnation", "position", "status")}
    return Summary(**fields, durable=row.position, streaming=row.streaming and held_elsewhere)


def info(brief: Summary, run: Run, storage_problem: str | None) -> Info:
    learner, layout = run.learner, run.learner.layout
    return Info(
        **dict(brief),
        config=learner.config.model_dump(mode="json"),
        eta=learner.eta,
        health=learner.health(),
        columns=layout.columns,
        complex=layout.is_complex,
        outputs=list(layout.outputs),
        delay=learner.delay,
        decimation=layout.decimation,
        storage_problem=storage_problem,
    )


def update(run: Run, changes: Mapping[str, Any]) -> Updated:
    """Change settings, and say from where."""
    learner = run.learner
    learner.update(**changes)
    config = learner.config.model_dump(mode="json")
    return Updated(effective_at=learner.position, config=config, outputs=list(learner.layout.outputs))


def require_config(learner_id: str, run: Run, config: natgrad.Config) -> None:
    """Refuse a config unless it is the one that the learner began with, or has now."""
    current = run.learner.config
    if config not in (run.first_config, current):
        ours, theirs = current.model_dump(mode="json"), config.model_dump(mode="json")
        name = next(name for name in theirs if theirs[name] != ours.get(name))
        raise Refusal(
            Code.CONFIG_CONFLICT,
            f"learner {learner_id!r} exists with {name}={ours.get(name)!r:.80}, not {theirs[name]!r:.80}; "
            "delete it or choose another id",
        )


def require_outputs(run: Run, outputs: Outputs) -> None:
    offered = run.learner.layout.outputs
    for name in outputs or ():
        if name not in offered:
            message = f"no output {name!r:.80}; this learner gives {', '.join(offered)}"
            raise Refusal(Code.UNKNOWN_OUTPUT, message)
