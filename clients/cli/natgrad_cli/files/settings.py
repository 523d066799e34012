"""A learner's settings, from the recording and from `--set`."""

import json
from collections.abc import Sequence
from typing import Any

import natgrad
from natgrad_cli.problems import Problem


def configured(fixed: dict[str, Any], defaults: dict[str, Any], assignments: Sequence[str]) -> dict[str, Any]:
    """Checked settings. An assignment may replace any of the `defaults`, and none of the `fixed`."""
    settings = defaults | fixed
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise Problem(f"--set takes name=value, got {assignment!r}")
        if name in fixed:
            raise Problem(f"--set cannot change {name}: it follows from the file and the other flags")
        try:
            settings[name] = json.loads(text)
        except ValueError:
            settings[name] = text
    try:
        return natgrad.parse_config(settings).model_dump(mode="json", exclude_none=True)
    except natgrad.ConfigError as error:
        raise Problem(f"the {fixed['kind']} learner refuses these settings: {error}") from None
