"""A learner's settings, from the recording and from `--set`."""

from collections.abc import Sequence
from typing import Any

import natgrad
from natgrad_cli.assignments import assigned
from natgrad_cli.problems import Problem


def configured(fixed: dict[str, Any], defaults: dict[str, Any], assignments: Sequence[str]) -> dict[str, Any]:
    """Checked settings. An assignment may replace any of the `defaults`, and none of the `fixed`."""
    settings = assigned(defaults | fixed, assignments, fixed)
    try:
        return natgrad.parse_config(settings).model_dump(mode="json", exclude_none=True)
    except natgrad.ConfigError as error:
        raise Problem(f"the {fixed['kind']} learner refuses these settings: {error}") from None
