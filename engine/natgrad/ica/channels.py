"""Sets failed channels aside, and takes them back."""

import numpy as np

from natgrad.ica.past import keep_only
from natgrad.ica.revision import Reviser
from natgrad.ica.screening import GRACE
from natgrad.ica.state import REPLAYING
from natgrad.ica.subspace import without_channels
from natgrad.inputs import PATIENCE, channel_event, due_to_switch


def switch_channels(reviser: Reviser) -> None:
    core, sensors = reviser.core, reviser.core.sensors
    due, active = due_to_switch(sensors), sensors.active > 0
    lost, back = np.flatnonzero(due & active).tolist(), np.flatnonzero(due & ~active).tolist()
    sensors.counts["switch_due"] = core.past.counts["fill"] = 0
    reviser.marks["epoch"] += 1
    if lost and reviser.fit["rank"]:
        reviser.save_fallback()
        # The rows in which the channel was already failing must not be replayed.
        keep_only(core.past, 0, reviser.clock - PATIENCE, reviser.block)
    for channel in lost:
        set_aside(reviser, channel)
    for channel in back:
        sensors.active[channel] = 1
        sensors.counts["aside"] -= 1
        reviser.events.append(channel_event(reviser.row, channel, reviser.config.label(channel), active=True))
    if back:
        # Its filter is still ringing from the fault, and all channels must be filtered alike.
        sensors.counts["primed"], sensors.counts["grace"] = 0, GRACE - 1
        core.past.counts["usable_from"] = reviser.clock
        # If nothing was lost with the channel, what was learned without it is the better.
        spare = reviser.records.fallback.fit["rank"] == reviser.fit["rank"] and reviser.is_worth_keeping()
        if (reviser.records.fallback_active >= sensors.active).all() and not spare:
            reviser.revert()
        else:
            reviser.warm_up_again()
    if core.model.weights[sensors.active == 0].any():
        _do_without(reviser)
    reviser.calm()


def set_aside(reviser: Reviser, channel: int) -> None:
    sensors = reviser.core.sensors
    sensors.active[channel] = sensors.healthy[channel] = 0
    sensors.counts["aside"] += 1
    reviser.events.append(channel_event(reviser.row, channel, reviser.config.label(channel), active=False))


def _do_without(reviser: Reviser) -> None:
    """Estimate the same components from the active channels alone."""
    score, active, mixing = reviser.core.model.score, reviser.active, reviser.mixing()
    used = active[mixing[active].any(axis=1)]
    if not len(used):
        reviser.install(np.zeros((0, 0)), np.zeros((0, 0)), used)
        reviser.plan["holding"] = 0
        reviser.warm_up_again()
        return
    unmixing, kept = without_channels(mixing, used)
    reviser.install(unmixing, mixing[used] @ (mixing[used].T @ unmixing.T), used)
    for array in (score.theta, score.gram, score.slopes, score.curvature):
        array[..., : len(kept)] = array[..., kept]
    reviser.plan["steps"] = reviser.fit["judged"] = 0
    reviser.marks["subspace_at"] = reviser.clock + reviser.warm_up
    if reviser.fit["phase"] == REPLAYING and reviser.core.past.counts["stored"] < reviser.warm_up:
        reviser.warm_up_again()
