"""Checks a restored state: the kernel trusts every index in it."""

import numpy as np

from natgrad.errors import SnapshotError
from natgrad.ica.choices import FOLLOWING, MATCHED, UNBOUND, Choices
from natgrad.ica.revision import Reviser
from natgrad.ica.state import ONLINE, WARMING
from natgrad.state import require_range

_MOST_REPLAY_STEPS = 1024


def check_state(reviser: Reviser, choices: Choices, position: int) -> None:
    config, core, records, plan = reviser.config, reviser.core, reviser.records, reviser.plan
    block, counts, clock = reviser.block, core.past.counts, reviser.clock
    require_range("the clock", [clock, core.sensors.counts["rows"]], 0, position)
    require_range("the place in a block", [clock % block, counts["stored"] % block, plan["adopt"]], 0, 0)
    require_range("the block's fill", counts["fill"], 0, block - 1)
    require_range("a past row", [counts["usable_from"], choices.marks["copied_to"]], 0, clock)
    require_range("a past row", [counts["usable_from"] % block, choices.marks["copied_to"] % block], 0, 0)
    require_range("the reservoir's fill", [counts["stored"], counts["cursor"]], 0, len(core.past.reservoir))
    require_range("the channel count", plan["channels"], config.channels, config.channels)
    require_range("the replay steps", [plan["quota"], plan["done"]], 0, _MOST_REPLAY_STEPS)
    require_range("the removed components", core.removal.counts["chosen"], 0, config.outputs)
    require_range("the choices", choices.stages, 0, FOLLOWING)
    require_range("the choices", choices.stages[config.outputs :] == UNBOUND, 0, 0)
    require_range("the choices", choices.components[choices.stages >= MATCHED], 0, reviser.fit["rank"] - 1)
    require_range("the history", choices.marks["kept"], 0, position)
    for mask in (core.sensors.unmixed, core.sensors.active, records.fallback_active):
        require_range("the channels in use", mask[config.channels :], 0, 0)
    for model in (core.model, records.fallback):
        started = int(model.fit["phase"] != WARMING)
        require_range("the phase", model.fit["phase"], WARMING, ONLINE)
        require_range("the rank", model.fit["rank"], started, config.outputs)
        require_range("the memory", model.fit["memory"], started * block, 2**31)
        require_range("the weights", np.abs([model.weights, model.basis]), 0, 1e38)
    require_range("the weights", np.abs(core.solver.published), 0, 1e38)
    try:
        reviser.mixing()
    except np.linalg.LinAlgError:
        raise SnapshotError("damaged snapshot: its weights are singular") from None
