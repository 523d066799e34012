"""Checks a restored state: the kernel trusts every index in it.

Weights, filters and stored rows may hold anything. A stream can overflow them, and the supervisor recovers.
"""

import math

import numpy as np

from natgrad.ica.choices import FOLLOWING, MATCHED, UNBOUND, UNUSED, Choices
from natgrad.ica.config import Clean
from natgrad.ica.monitor import ALARM_ROWS
from natgrad.ica.revision import Reviser
from natgrad.ica.screening import GRACE
from natgrad.ica.state import ONLINE, WARMING
from natgrad.inputs import LARGEST
from natgrad.state import NEVER, require_among, require_range

FIXED = (
    "core.sensors.unmixed",
    *(f"core.highpass.terms.{term}" for term in ("gain", "a1", "a2", "b1", "b2")),
    "core.removal.counts.baseline_rows",
    "core.solver.schedule.",
    "core.solver.plan.channels",
    "core.monitor.patience",
)
_MOST_REPLAY_STEPS = 1024


def check_state(reviser: Reviser, choices: Choices, position: int) -> None:
    _check_sensors(reviser, position)
    _check_past(reviser, choices, position)
    _check_learning(reviser, position)
    _check_choices(reviser, choices, position)


def _check_sensors(reviser: Reviser, position: int) -> None:
    sensors, fallback_active = reviser.core.sensors, reviser.records.fallback_active
    require_range("the rows screened", sensors.counts["rows"], 0, position)
    require_range("a recent sample", sensors.raw, -LARGEST, LARGEST)
    require_range("the rows of grace", sensors.counts["grace"], 0, GRACE)
    require_among("a channel's flag", [sensors.active, fallback_active], 0, 1)
    for values in (sensors.active, sensors.healthy, fallback_active):
        require_among("the use of a channel that is not unmixed", values[sensors.unmixed == 0], 0)
    require_among("the count set aside", sensors.counts["aside"], (sensors.unmixed > sensors.active).sum())


def _check_past(reviser: Reviser, choices: Choices, position: int) -> None:
    core, marks, counts, block = reviser.core, reviser.marks, reviser.core.past.counts, reviser.block
    clocks = [counts["usable_from"], marks["changed_at"], marks["onset"], core.monitor["onset"]]
    clocks += [choices.marks["copied_to"], reviser.clock]
    require_range("the clock", reviser.clock, 0, position)
    require_range("a past row", clocks, 0, reviser.clock)
    whole = np.array([*clocks, counts["stored"], core.drift.counts["span"]])
    require_among("the place in a block", whole % block, 0)
    require_range("the block's fill", counts["fill"], 0, block - 1)
    require_range("the reservoir's fill", [counts["stored"], counts["cursor"]], 0, len(core.past.reservoir))
    require_among("the count of rows to adopt", reviser.plan["adopt"], 0)


def _check_learning(reviser: Reviser, position: int) -> None:
    core, plan = reviser.core, reviser.plan
    for model in (core.model, reviser.records.fallback):
        started = int(model.fit["phase"] != WARMING)
        require_range("the phase", model.fit["phase"], WARMING, ONLINE)
        require_range("the rank", model.fit["rank"], started, reviser.config.outputs)
        require_range("the memory", model.fit["memory"], started * reviser.block, 2**31)
    require_range("η", plan["eta"], 0, 1)
    require_range("the replay steps", [plan["quota"], plan["done"]], 0, _MOST_REPLAY_STEPS)
    require_among("the alarm", core.monitor["alarm"], ALARM_ROWS, NEVER)
    require_range("the suspicion", core.monitor["suspicion"], 0, core.monitor["patience"])
    require_range("the drift", core.drift.counts["factor"], 0, math.inf)
    require_range("a streak of drift", core.drift.streaks, 0, position)


def _check_choices(reviser: Reviser, choices: Choices, position: int) -> None:
    outputs, clean = reviser.config.outputs, reviser.config.clean or Clean()
    given, automatic = choices.stages[:outputs], choices.stages[outputs:]
    require_range("the removed components", reviser.core.removal.counts["chosen"], 0, outputs)
    require_range("a choice's stage", choices.stages, UNUSED, FOLLOWING)
    unasked = (given != UNUSED) != np.isin(np.arange(outputs), clean.components)
    stray = automatic == UNBOUND if clean.references or clean.blinks else automatic != UNUSED
    require_among("the count of choices that disagree with `clean`", unasked.sum() + stray.sum(), 0)
    matched = choices.components[choices.stages >= MATCHED]
    require_range("a chosen component", matched, 0, reviser.fit["rank"] - 1)
    require_range("the history", choices.marks["kept"], 0, position)
