"""`--set name=value`."""

import json
from collections.abc import Collection, Iterable
from copy import deepcopy
from typing import Any

from natgrad_cli.problems import Problem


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
