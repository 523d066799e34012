"""Decides the rare events at which the kernel stops: the end of a warm-up, a change, a drift.

These are thousands of rows apart and need LAPACK, so they are NumPy. Each is tied to a row.
"""

import numpy as np

from natgrad.eta import AUTO
from natgrad.ica import audit
from natgrad.ica.audit import PART_ROWS
from natgrad.ica.channels import set_aside, switch_channels
from natgrad.ica.drift import clear_windows
from natgrad.ica.handover import consider_hand_over
from natgrad.ica.monitor import ALARM_ROWS, IDEAL
from natgrad.ica.past import RECENT_ROWS, keep_only
from natgrad.ica.revision import Reviser
from natgrad.ica.routine import AUDIT_PERIOD, FEW, HAND_OVER_PERIOD
from natgrad.ica.score import forget_score
from natgrad.ica.screening import GRACE, SMALLEST
from natgrad.ica.state import ONLINE, REPLAYING, WARMING
from natgrad.ica.subspace import Subspace, align, correlatedness, dependence
from natgrad.inputs import PATIENCE
from natgrad.result import Array
from natgrad.state import NEVER

# After a change the old weights are tried on each so many new rows, for so long.
_TRIAL_ROWS, _TRIAL_PERIOD = 1024, 65536
# They fit only if their outputs are within this factor of the usual size.
_TRIAL_GAIN = 10.0
# Given weights stay in force until the learner's own stand for this many rows, unless they fit worse.
_HOLD_ROWS = 16384
# A sudden drift that would shorten the memory by this factor is a change.
_CHANGE_FACTOR = 8
# The shortest memory, for each component.
_LEAST_ROWS_EACH = 48
# The sources of a real recording come and go. It takes minutes to average over that in a biosignal, and
# seconds at the rates of sound.
_LEAST_REAL_ROWS, _LEAST_BIOSIGNAL_SECONDS, _LEAST_SOUND_SECONDS, _SOUND_RATE = 8192, 240, 4, 6000
# Nats of correlation for each output, above which old weights no longer fit a real recording.
_CHANGE_NATS = 0.45
# Rows whose steps are less than this share of their size hold little but a filter's memory of a louder past.
_DROWNED = 0.01
# Rows with less redundancy than this are not those of a real recording.
_WHITE = 1.2


def due_at(reviser: Reviser) -> int:
    """The clock of the next review that has been put off. The kernel calls for the routine ones."""
    marks = reviser.marks
    if reviser.core.solver.schedule["frozen"]:
        return NEVER
    if reviser.fit["phase"] == WARMING:
        return int(marks["start_at"])
    verdict_at = marks["verdict_at"] if reviser.core.monitor["alarm"] == NEVER else NEVER
    return int(min(marks["subspace_at"], marks["trial_at"], verdict_at))


def thaw(reviser: Reviser) -> None:
    """Rows seen while frozen are not to be learned from."""
    counts = reviser.core.past.counts
    counts["fill"] = 0
    if reviser.fit["phase"] == WARMING:
        counts["usable_from"], reviser.marks["start_at"] = reviser.clock, reviser.clock + reviser.warm_up


def review(reviser: Reviser) -> None:
    """Do the most urgent thing that is due, which any other waits a block for, and the routine checks."""
    core, marks, clock = reviser.core, reviser.marks, reviser.clock
    if core.sensors.counts["switch_due"]:
        switch_channels(reviser)
    if core.solver.schedule["frozen"] or core.past.counts["fill"]:
        return
    if reviser.plan["failed"]:
        reviser.plan["failed"] = reviser.plan["holding"] = 0
        reviser.report("restarted", "The weights diverged, so learning starts again.")
        core.model.weights[:] = core.solver.published
        reviser.restart(RECENT_ROWS)
    elif reviser.fit["phase"] == WARMING:
        if clock >= marks["start_at"]:
            _start(reviser)
    elif core.monitor["suspicion"] >= core.monitor["alarm"]:
        reviser.records.anchor[:] = core.solver.published
        marks["verdict_at"] = clock + core.monitor["patience"] - core.monitor["suspicion"]
        marks["onset"], core.monitor["alarm"] = core.monitor["onset"], NEVER
    elif core.monitor["alarm"] == NEVER and clock >= marks["verdict_at"]:
        _judge_suspicion(reviser)
    elif core.drift.counts["factor"]:
        _follow_drift(reviser)
    elif clock >= marks["trial_at"]:
        marks["trial_at"] = NEVER
        (_try_given if reviser.plan["holding"] else _try_fallback)(reviser)
    elif clock >= marks["subspace_at"]:
        _refresh_subspace(reviser)
    if clock % AUDIT_PERIOD == 0 and reviser.fit["phase"] != WARMING and not reviser.plan["holding"]:
        _audit(reviser)
    if clock % HAND_OVER_PERIOD == 0 and reviser.fit["phase"] == REPLAYING:
        consider_hand_over(reviser)


def _start(reviser: Reviser) -> None:
    """End a warm-up."""
    sensors, rows, active = reviser.core.sensors, reviser.latest(RECENT_ROWS), reviser.active
    steps = np.sort(np.abs(np.diff(sensors.raw, axis=0)), axis=0)[PATIENCE * 7 // 8]
    if not reviser.marks["retried"] and ((sensors.envelope > 10 * steps) & (steps > 0))[active].any():
        # A spike came before there was a scale to judge it by, and is ringing in the high-pass.
        reviser.marks["retried"], sensors.counts["grace"] = 1, GRACE
        reviser.warm_up_again()
        return
    faint = np.abs(rows[:, active]).max(axis=0, initial=0) < SMALLEST
    if not faint.all():  # What befalls all channels at once is no channel's fault.
        for channel in active[faint].tolist():
            set_aside(reviser, channel)
    keep = reviser.is_worth_keeping() and not audit.is_off_scale(rows @ reviser.unmixing().T)
    subspace = reviser.subspace(rows) if keep else None
    if subspace and len(subspace.whitening) == reviser.fit["rank"]:
        # The channel that has joined brought nothing new.
        reviser.install(reviser.unmixing()[:, reviser.active], subspace.basis, reviser.active, subspace.probe)
        reviser.fit["phase"], reviser.marks["subspace_at"] = ONLINE, reviser.clock + RECENT_ROWS
    else:
        reviser.restart(RECENT_ROWS)


def _judge_suspicion(reviser: Reviser) -> None:
    """A change is still there after the longest burst has ended."""
    monitor = reviser.core.monitor
    monitor["alarm"] = ALARM_ROWS
    changed = lasting = monitor["suspicion"] >= 0.7 * monitor["patience"]
    if not (reviser.fit["ideal"] or monitor["stray"]):
        # The learner has been adapting to these rows, so it is the earlier weights that are judged.
        rows = reviser.latest(min(monitor["patience"], RECENT_ROWS) - 2 * reviser.block)
        outputs = rows @ reviser.in_use(reviser.records.anchor)
        changed = min(map(correlatedness, np.array_split(outputs, 3))) > _CHANGE_NATS
        if lasting and not changed:
            monitor["suspicion"] = reviser.fit["judged"] = 0  # The stream has a new usual.
    if changed:
        _change(reviser, int(reviser.clock - reviser.marks["onset"]))


def _audit(reviser: Reviser) -> None:
    """Outputs that have been off scale, or mixed, for longer than a burst are a change."""

    def outputs(rows: int) -> Array:
        # Each output is contiguous, which makes sums over the rows several times faster.
        return np.asarray(reviser.unmixing() @ reviser.latest(rows).T).T

    fit, patience = reviser.fit, int(reviser.core.monitor["patience"])
    newest, longest_burst, span = outputs(PART_ROWS), min(patience, RECENT_ROWS - 2 * PART_ROWS), 0
    if len(newest) < PART_ROWS or reviser.core.solver.schedule["rule"] != AUTO:
        return
    # A fast stream may wait longer for a verdict, unless its dispersion hints at a change.
    period = AUDIT_PERIOD * max(patience // RECENT_ROWS, 1)
    due = fit["rank"] <= FEW and (reviser.clock % period == 0 or fit["usual"] >= IDEAL)
    if audit.is_off_scale(newest):
        if span := audit.rows_off_scale(outputs(RECENT_ROWS), longest_burst):
            # The filters may still ring from a far louder past, so only fresh rows will do.
            reviser.core.past.counts["usable_from"] = reviser.clock
    elif due and audit.look_dependent(newest) and (fit["ideal"] or audit.redundancy(newest) < _WHITE):
        # A real recording is left out, since other weights fit any few seconds of it better.
        span = audit.rows_unseparated(outputs(RECENT_ROWS), fit["memory"], longest_burst)
    if span:
        _change(reviser, span - PART_ROWS)  # The oldest part may begin before the change.


def _change(reviser: Reviser, rows_ago: int) -> None:
    core, clock = reviser.core, reviser.clock
    reviser.report("change_detected", "The mixing has changed, so learning starts again.", rows_ago=rows_ago)
    reviser.save_fallback()
    # The filters still hold the old mixing, as an offset here and perhaps as a false dimension.
    rows = reviser.latest(max(rows_ago - reviser.block, reviser.warm_up)).astype(np.float64)
    if np.abs(np.diff(rows, axis=0)).sum() <= _DROWNED * np.abs(rows).sum():
        reviser.fit["memory"] = reviser.block  # The weights are not worth keeping either.
        reviser.warm_up_again()
    else:
        places = np.arange(clock - len(rows), clock) % RECENT_ROWS
        core.past.recent[places] -= core.past.recent[places].mean(axis=0)
        core.sensors.counts["primed"] = 0
        reviser.restart(len(rows))
    reviser.marks["changed_at"], reviser.marks["trial_at"] = clock, clock + _TRIAL_ROWS
    reviser.marks["subspace_at"] = clock + max(reviser.warm_up, 2 * _TRIAL_ROWS)


def _follow_drift(reviser: Reviser) -> None:
    """Shorten the memory to where the error of lag is no more than that of noise."""
    fit, past, drift = reviser.fit, reviser.core.past, reviser.core.drift.counts
    memory, factor, found, span = fit["memory"], drift["factor"], drift["found"], int(drift["span"])
    drift["factor"] = drift["found"] = drift["span"] = drift["pressure"] = 0
    if fit["ideal"] and span and factor > _CHANGE_FACTOR:
        _change(reviser, span)
        return
    # Under a steady drift, lag outgrows noise as the cube of the memory.
    factor = min(factor, 1.5 * (factor / 1.5) ** (1 / 3))
    least = max(_LEAST_ROWS_EACH * fit["rank"], 2 * reviser.warm_up)
    if not fit["ideal"]:
        rate = reviser.config.sample_rate or 0
        seconds = _LEAST_BIOSIGNAL_SECONDS if rate < _SOUND_RATE else _LEAST_SOUND_SECONDS
        least = max(least, _LEAST_REAL_ROWS, min(seconds * rate, 2**20))
    if (shorter := max(memory / factor, least)) >= memory:
        return
    if memory >= drift["ceiling"]:
        reviser.report("drift_detected", "The mixing is drifting, so η rises to follow it.")
    if fit["phase"] == REPLAYING and (stored := past.counts["stored"]):
        dropped = min(int(stored * (1 - shorter / memory)), stored - reviser.block)
        keep_only(past, np.partition(past.stamps[:stored], dropped)[dropped], NEVER, reviser.block)
    fit["memory"] = shorter
    if found:
        drift["ceiling"] = 4 * shorter
    reviser.marks["subspace_at"] = min(reviser.marks["subspace_at"], reviser.clock + shorter)
    clear_windows(reviser.core.drift)


def _refresh_subspace(reviser: Reviser) -> None:
    """More rows may show another rank, or better principal components."""
    fit, marks, active = reviser.fit, reviser.marks, reviser.active
    marks["subspace_at"] = reviser.clock + fit["memory"]
    if changed_at := marks["changed_at"]:
        marks["changed_at"] = 0
        subspace = reviser.subspace(reviser.latest(reviser.clock - changed_at))
        if subspace and len(subspace.whitening) < fit["rank"]:
            stored = reviser.core.past.reservoir[: reviser.core.past.counts["stored"]]
            stored[:, active] = stored[:, active] @ subspace.whitening.T @ subspace.basis.T
            reviser.core.past.counts["usable_from"] = max(changed_at, reviser.core.past.counts["usable_from"])
            _change_rank(reviser, subspace)
        return
    after_burst = fit["phase"] == ONLINE and reviser.clock - reviser.core.monitor["latest"] < RECENT_ROWS
    if fit["rank"] == len(active) or reviser.plan["holding"] or after_burst:
        return
    if (subspace := reviser.subspace(reviser.sample())) is None:
        return
    unmixing = reviser.unmixing()[:, active]
    if len(subspace.whitening) == len(unmixing):
        reviser.install(
            unmixing @ subspace.basis @ subspace.whitening, subspace.basis, active, subspace.probe
        )
    elif len(subspace.whitening) > len(unmixing) and fit["phase"] == REPLAYING:
        _change_rank(reviser, subspace)


def _change_rank(reviser: Reviser, subspace: Subspace) -> None:
    """Keep the memory, from which replay refits the components."""
    unmixing = align(reviser.unmixing()[:, reviser.active], subspace)
    reviser.install(unmixing, subspace.basis, reviser.active, subspace.probe)
    forget_score(reviser.core.model.score)
    reviser.fit["judged"] = 0
    reviser.marks["epoch"] += 1


def _try_given(reviser: Reviser) -> None:
    """Let the learner's own weights take over from the given ones, once they are the better."""
    memory, rank = reviser.fit["memory"], reviser.fit["rank"]
    # Its own weights are judged as they were at the last trial, on the rows since. Rows that it has
    # learned from would flatter it, and a real recording, whose rows are correlated, by a great deal.
    earlier, rows = reviser.records.anchor, _TRIAL_ROWS // 2
    margin = 2 * rank**2 / min(memory, 2048) + 0.05
    fits = not earlier.any() or _advantage(reviser, reviser.core.solver.published, earlier, rows) > -margin
    earlier[:] = reviser.core.model.weights
    if fits and memory < _HOLD_ROWS:
        reviser.marks["trial_at"] = reviser.clock + rows
    else:
        reviser.core.solver.published[:] = reviser.core.model.weights
        reviser.plan["holding"] = 0
        reviser.marks["epoch"] += 1


def _try_fallback(reviser: Reviser) -> None:
    """Go back to the old weights if they fit again: then the change was only a long burst."""
    records = reviser.records
    comparable = (records.fallback_active == reviser.core.sensors.active).all()
    if not comparable or reviser.clock > reviser.marks["saved_at"] + _TRIAL_PERIOD:
        return
    if records.fallback.fit["rank"] == reviser.fit["rank"] and _fits_again(reviser, records.fallback.weights):
        reviser.report("change_reverted", "The earlier weights fit again, and are back in force.")
        reviser.revert()
    else:
        reviser.marks["trial_at"] = reviser.clock + _TRIAL_ROWS


def _fits_again(reviser: Reviser, weights: Array) -> bool:
    # Among few components wrong weights can win a short trial: by luck, or while one source sounds alone.
    few = reviser.fit["rank"] <= FEW
    rows = int(reviser.core.monitor["patience"]) // 4 if few else _TRIAL_ROWS
    if not _advantage(reviser, weights, reviser.core.model.weights, rows) > 0:
        return False
    outputs = reviser.latest(_TRIAL_ROWS) @ reviser.in_use(weights)
    return not (audit.is_off_scale(outputs, _TRIAL_GAIN) or (few and audit.look_dependent(outputs)))


def _advantage(reviser: Reviser, weights: Array, rival: Array, count: int) -> float:
    """Nats by which these weights beat their rival on so many of the latest rows."""
    rows = reviser.latest(count)
    if not len(rows):
        return 0.0
    basis = reviser.in_use(reviser.core.model.basis)
    theirs, ours = (
        dependence(reviser.in_use(each).T.astype(np.float64), basis, rows) for each in (rival, weights)
    )
    return theirs - ours
