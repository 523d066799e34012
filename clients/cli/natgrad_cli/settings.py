"""A learner's settings, from its input and from `--set name=value`.

The engine is imported only where it is needed: to continue a served learner, it is not.
"""

import json
from collections.abc import Collection, Iterable
from copy import deepcopy
from typing import Any

from natgrad_cli.problems import Problem


def fitted(kind: str, **facts: Any) -> dict[str, Any]:
    """As many of these facts about the input as the kind has settings for."""
    import natgrad

    if kind not in natgrad.kinds:
        # Only a server knows it. It gets the one setting that most have.
        return {"kind": kind, "channels": facts["channels"]}
    known = natgrad.kinds[kind].config_type.model_fields
    if facts["iq"] and "iq" not in known:
        raise Problem(f"{kind} takes no complex (I/Q) samples; use --kind deconvolution")
    return {"kind": kind} | {name: value for name, value in facts.items() if name in known}


def configured(fixed: dict[str, Any], defaults: dict[str, Any], assignments: Iterable[str]) -> dict[str, Any]:
    """Checked settings. An assignment may replace any of the `defaults`, and none of the `fixed`."""
    import natgrad

    settings = assigned(defaults | fixed, assignments, fixed)
    try:
        return natgrad.parse_config(settings).model_dump(mode="json", exclude_none=True)
    except natgrad.ConfigError as error:
        raise Problem(f"the {fixed['kind']} learner refuses these settings: {error}") from None


def assigned(
    settings: dict[str, Any], assignments: Iterable[str], fixed: Collection[str] = ()
) -> dict[str, Any]:
    """A changed copy. A name may have dots, as in eta.rule, and a value is JSON or else text."""
    settings = deepcopy(settings)
    for assignment in assignments:
        path, equals, text = assignment.partition("=")
        if not equals:
            raise Problem(f"--set takes name=value, got {assignment!r}")
        *groups, name = names = path.split(".")
        if names[0] in fixed:
            raise Problem(f"--set cannot change {path}: it follows from the file and the other flags")
        group = settings
        for each in groups:
            if not isinstance(group.get(each), dict):
                group[each] = {}
            group = group[each]
        try:
            group[name] = json.loads(text)
        except ValueError:
            group[name] = text
    return settings
