"""Decides the rare events at which the kernel stops: starts, changes, drifts, and channels that fail.

These come a few times in a stream and need LAPACK, so they are NumPy. All that they remember is in the
state, and each is tied to a row.
"""

from typing import Any, NamedTuple

import numpy as np

from natgrad.ica.config import ICAConfig
from natgrad.ica.drift import clear_windows
from natgrad.ica.monitor import ALARM_ROWS
from natgrad.ica.past import RECENT_ROWS, keep_only, latest
from natgrad.ica.score import forget_score
from natgrad.ica.screening import GRACE, PATIENCE, RECOVERY
from natgrad.ica.state import ONLINE, REPLAYING, WARMING, Core, Model, block_rows, new_model, warm_up_rows
from natgrad.ica.subspace import (
    Subspace,
    align,
    correlatedness,
    dependence,
    find_subspace,
    mixing_of,
    without_channels,
)
from natgrad.result import Array, Event
from natgrad.state import Record, copy_state, record

NEVER = 2**62
# After a change the old weights are tried on each so many new rows, for so long.
_TRIAL_ROWS = 1024
_TRIAL_PERIOD = 65536
# Given weights stay in force until the learner's own stand for this many rows, unless they fit worse.
_HOLD_ROWS = 16384
# A drift that would shorten the memory by this factor is a change.
_CHANGE_FACTOR = 8
_LEAST_ROWS_EACH = 48
# The sources of a real recording come and go. Only a memory this long averages over that.
_LEAST_REAL_ROWS = 65536
# Nats of correlation for each output, above which old weights no longer fit a real recording.
_CHANGE_NATS = 0.45
DEBUG = 0


class Records(NamedTuple):
    """What the supervisor remembers."""

    fallback: Model  # the model before the last change or loss of a channel
    fallback_active: Array  # its channels; none if there is no fallback
    anchor: Array  # the weights at the time when a change was first suspected
    marks: Record


def new_records(config: ICAConfig) -> Records:
    marks = record(
        epoch=0, retried=0, saved_at=0, start_at=warm_up_rows(config),
        onset=0, verdict_at=0, subspace_at=NEVER, trial_at=NEVER, recheck=0,
    )  # fmt: skip
    fallback = new_model(config)
    return Records(fallback, np.zeros(len(fallback.weights)), np.zeros_like(fallback.weights), marks)


class Supervisor:
    def __init__(self, config: ICAConfig, core: Core, records: Records) -> None:
        self._config, self._core, self._records = config, core, records
        self._block, self._warm_up = block_rows(config), warm_up_rows(config)
        self._fit, self._plan, self._marks = core.model.fit, core.solver.plan, records.marks
        self._row = 0
        self._events: list[Event] = []

    @property
    def due_at(self) -> int:
        """The clock of the next routine review."""
        if self._core.solver.schedule["frozen"]:
            return NEVER
        if self._fit["phase"] == WARMING:
            return int(self._marks["start_at"])
        verdict_at = self._marks["verdict_at"] if self._core.monitor["alarm"] == NEVER else NEVER
        return int(min(self._marks["subspace_at"], self._marks["trial_at"], verdict_at))

    @property
    def epoch(self) -> int:
        """Counts the events after which an index may mean another component."""
        return int(self._marks["epoch"])

    def unmixing(self) -> Array:
        """The weights in force: (rank, channels)."""
        return self._core.solver.published[: self._config.channels, : self._fit["rank"]].T.astype(np.float64)

    def mixing(self) -> Array:
        return mixing_of(
            self.unmixing(), self._core.model.basis[: self._config.channels, : self._fit["rank"]]
        )

    def sample(self) -> Array:
        """High-passed rows that stand for the data in memory."""
        past = self._core.past
        if self._fit["phase"] == REPLAYING and past.counts["stored"]:
            return past.reservoir[: min(past.counts["stored"], RECENT_ROWS), : self._config.channels]
        return self._latest(RECENT_ROWS)

    def begin_with(self, unmixing: Array) -> None:
        unmixing = np.trim_zeros(unmixing, "b", axis=0)
        sizes = np.abs(unmixing).max(axis=0) + 1e-300
        basis = np.where(unmixing.any(axis=0), 1 / sizes, 0)[:, None] * np.linalg.pinv(unmixing / sizes)
        self._install(unmixing, basis, np.arange(self._config.channels))
        self._plan["holding"] = 1

    def thaw(self) -> None:
        """Rows seen while frozen are not to be learned from."""
        self._core.past.counts["fill"] = 0
        if self._fit["phase"] == WARMING:
            self._core.past.counts["usable_from"] = self._clock
            self._marks["start_at"] = self._clock + self._warm_up

    def review(self, row: int) -> list[Event]:
        """Do what is due before `row`."""
        self._row, self._events = row, []
        monitor = self._core.monitor
        if self._core.sensors.counts["switch_due"]:
            self._switch_channels()
        if self._core.solver.schedule["frozen"] or self._core.past.counts["fill"]:
            return self._events
        if self._plan["failed"]:
            self._plan["failed"] = 0
            self._report("restarted", "The weights left the range of float32, so learning starts again.")
            self._restart(RECENT_ROWS)
        elif self._fit["phase"] == WARMING:
            if self._clock >= self._marks["start_at"]:
                self._start()
        elif monitor["suspicion"] >= monitor["alarm"]:
            self._records.anchor[:] = self._core.solver.published
            self._marks["verdict_at"] = self._clock + monitor["patience"] - monitor["suspicion"]
            self._marks["onset"], monitor["alarm"] = monitor["onset"], NEVER
        elif monitor["alarm"] == NEVER and self._clock >= self._marks["verdict_at"]:
            self._judge_suspicion()
        elif self._core.drift.counts["factor"]:
            self._drift()
        elif self._clock >= self._marks["trial_at"]:
            self._end_hold() if self._plan["holding"] else self._try_fallback()
        elif self._clock >= self._marks["subspace_at"]:
            self._refresh_subspace()
        return self._events

    def _start(self) -> None:
        """End a warm-up."""
        sensors, rows = self._core.sensors, self._latest(RECENT_ROWS)
        steps = np.sort(np.abs(np.diff(sensors.raw, axis=0)), axis=0)[PATIENCE * 7 // 8]
        spoiled = (sensors.envelope > 10 * steps) & (steps > 0)
        if spoiled[self._active].any() and not self._marks["retried"]:
            # A spike came before there was a scale to judge it by, and is ringing in the high-pass.
            self._marks["retried"] = 1
            sensors.counts["grace"] = GRACE
            self._warm_up_again()
            return
        for channel in self._active[~rows[:, self._active].any(axis=0)]:
            self._set_aside(channel)
        if self._plan["holding"] or not self._is_worth_keeping():
            self._restart(RECENT_ROWS)
            return
        subspace = self._subspace(rows)
        if len(subspace.whitening) == self._fit["rank"]:  # The channel that joined brought nothing new.
            self._install(self.unmixing()[:, self._active], subspace.basis, self._active, subspace.probe)
            self._fit["phase"] = ONLINE
            self._marks["subspace_at"] = self._clock + RECENT_ROWS
        else:
            self._restart(RECENT_ROWS)

    def _restart(self, rows: int) -> None:
        """Whiten the latest rows as near as possible to the present weights, and learn from those alone."""
        core, holding = self._core, self._plan["holding"]
        recent = self._latest(max(rows, self._warm_up))
        subspace = self._subspace(recent) if len(recent) >= self._warm_up and len(self._active) else None
        if subspace is None or not len(subspace.whitening):
            self._warm_up_again()
            return
        given = self.unmixing()
        # From nothing, the start is the symmetric whitening, whose components are nearest the channels.
        previous = given[:, self._active] if len(given) else np.eye(len(self._active))
        unmixing = align(previous, subspace)
        self._plan["holding"] = holding = holding and len(unmixing) == len(given)
        self._install(unmixing, subspace.basis, self._active, subspace.probe)
        forget_score(core.model.score)
        self._fit["phase"], self._fit["judged"], self._fit["ideal"] = REPLAYING, 0, 0
        self._fit["memory"] = self._fit["age"] = self._plan["adopt"] = len(recent)
        core.past.counts["stored"] = core.past.counts["cursor"] = 0
        core.past.counts["usable_from"] = self._clock - len(recent)
        self._marks["subspace_at"] = self._clock + len(recent)
        core.drift.counts["ceiling"] = 0
        if holding:
            core.solver.published[: given.shape[1], : len(given)] = given.T
            self._marks["trial_at"] = self._clock + _TRIAL_ROWS // 2
        else:
            self._marks["epoch"] += 1

    def _judge_suspicion(self) -> None:
        """A change is still there after the longest burst has ended."""
        monitor = self._core.monitor
        monitor["alarm"] = ALARM_ROWS
        lasting = monitor["suspicion"] >= 0.7 * monitor["patience"]
        if self._fit["ideal"] or monitor["stray"]:
            changed = lasting
        else:
            # The learner has been adapting to these rows, so it is the earlier weights that are judged.
            anchor = self._records.anchor[: self._config.channels, : self._fit["rank"]]
            parts = np.array_split(self._latest(min(monitor["patience"], RECENT_ROWS) - 2 * self._block), 3)
            worst = min(correlatedness(part @ anchor) for part in parts)
            if DEBUG:
                print("   verdict", self._row, lasting, round(worst, 2), round(self._fit["usual"], 1))
            changed = worst > _CHANGE_NATS
            if lasting and not changed:
                monitor["suspicion"] = self._fit["judged"] = 0  # The stream has a new usual.
        if changed:
            self._change(self._clock - max(self._marks["onset"], self._clock - RECENT_ROWS) - self._block)

    def _change(self, rows: int) -> None:
        self._report(
            "change_detected", "The mixing has changed, so learning starts again.", rows_ago=int(rows)
        )
        self._save_fallback()
        # The filters still hold the old mixing, as an offset here and perhaps as a false dimension.
        past = self._core.past
        places = (
            np.arange(self._clock - len(self._latest(max(rows, self._warm_up))), self._clock) % RECENT_ROWS
        )
        past.recent[places] -= past.recent[places].sum(axis=0) / max(len(places), 1)
        self._core.sensors.counts["primed"] = 0
        self._restart(rows)
        self._marks["trial_at"] = self._clock + _TRIAL_ROWS
        self._marks["recheck"] = self._clock
        self._marks["subspace_at"] = self._clock + max(self._warm_up, 2 * _TRIAL_ROWS)

    def _drift(self) -> None:
        """Shorten the memory to where the error of lag is no more than that of noise."""
        drift, memory = self._core.drift.counts, self._fit["memory"]
        ideal, factor, found, span = self._fit["ideal"], drift["factor"], drift["found"], drift["span"]
        drift["factor"] = drift["found"] = drift["span"] = drift["pressure"] = 0
        if ideal and span and factor > _CHANGE_FACTOR:
            self._change(span)
            return
        # Under a steady drift, lag outgrows noise as the cube of the memory.
        factor = min(factor, 1.5 * (factor / 1.5) ** (1 / 3))
        least = max(_LEAST_ROWS_EACH * self._fit["rank"], 2 * self._warm_up) if ideal else _LEAST_REAL_ROWS
        if (shorter := max(memory / factor, least)) >= memory:
            return
        if memory >= drift["ceiling"]:
            self._report("drift_detected", "The mixing is drifting, so η rises to follow it.")
        if self._fit["phase"] == REPLAYING:
            stamps = self._core.past.stamps[: self._core.past.counts["stored"]]
            dropped = min(int(len(stamps) * (1 - shorter / memory)), len(stamps) - self._block)
            keep_only(self._core.past, np.partition(stamps, dropped)[dropped], NEVER, self._block)
        self._fit["memory"] = shorter
        if found:
            drift["ceiling"] = 4 * shorter
        self._marks["subspace_at"] = min(self._marks["subspace_at"], self._clock + shorter)
        clear_windows(self._core.drift)

    def _refresh_subspace(self) -> None:
        """More rows may show a higher rank, or better principal components."""
        self._marks["subspace_at"] = self._clock + self._fit["memory"]
        if since := self._marks["recheck"]:
            self._marks["recheck"] = 0
            rows = self._latest(self._clock - since)
            if len(rows) >= self._warm_up and len(self._subspace(rows).whitening) < self._fit["rank"]:
                self._restart(len(rows))
        elif self._fit["rank"] < len(self._active) and not self._plan["holding"]:
            self._widen()

    def _widen(self) -> None:
        if len(self.sample()) < self._warm_up:
            return
        subspace, unmixing = self._subspace(self.sample()), self.unmixing()[:, self._active]
        if len(subspace.whitening) == len(unmixing):
            unmixing = unmixing @ subspace.basis @ subspace.whitening
            self._install(unmixing, subspace.basis, self._active, subspace.probe)
        elif len(subspace.whitening) > len(unmixing) and self._fit["phase"] == REPLAYING:
            self._install(align(unmixing, subspace), subspace.basis, self._active, subspace.probe)
            forget_score(self._core.model.score)
            self._fit["judged"] = 0
            self._marks["epoch"] += 1

    def _end_hold(self) -> None:
        self._marks["trial_at"] = self._clock + _TRIAL_ROWS // 2
        model, rank = self._core.model, self._fit["rank"]
        # The learner has seen the rows of the trial, which flatters it by rank² / (2 × memory).
        given_fits = self._advantage(self.unmixing().T) > -2 * rank**2 / min(self._fit["memory"], 2048) - 0.05
        if self._fit["memory"] >= _HOLD_ROWS or not given_fits:
            self._core.solver.published[:] = model.weights
            self._plan["holding"], self._marks["trial_at"] = 0, NEVER
            self._marks["epoch"] += 1

    def _try_fallback(self) -> None:
        """Go back to the old weights if they fit again: then the change was only a long burst."""
        records, rank = self._records, self._fit["rank"]
        comparable = (records.fallback_active == self._core.sensors.active).all()
        if not comparable or self._clock > self._marks["saved_at"] + _TRIAL_PERIOD:
            self._marks["trial_at"] = NEVER
            return
        self._marks["trial_at"] = self._clock + _TRIAL_ROWS
        weights = records.fallback.weights[: self._config.channels, :rank]
        if records.fallback.fit["rank"] == rank and self._advantage(weights) > 0:
            self._report("change_reverted", "The earlier weights fit again, and are back in force.")
            self._revert()

    def _advantage(self, weights: Array) -> float:
        """Nats by which (channels, rank) weights beat the learner's own on the latest rows."""
        model, rows = self._core.model, self._latest(_TRIAL_ROWS)
        if not len(rows):
            return 0.0
        own, basis = (matrix[: len(weights), : weights.shape[1]] for matrix in (model.weights, model.basis))
        return dependence(own.T, basis, rows) - dependence(weights.T, basis, rows)

    def _switch_channels(self) -> None:
        core, sensors = self._core, self._core.sensors
        before = sensors.active.copy()
        lost = np.flatnonzero((before > 0) & (sensors.stuck >= PATIENCE))
        back = np.flatnonzero((before == 0) & (sensors.healthy >= RECOVERY))
        sensors.counts["switch_due"] = core.past.counts["fill"] = 0
        self._marks["epoch"] += 1
        if len(lost) and self._fit["rank"]:
            self._save_fallback()
            # The rows in which the channel was already failing must not be replayed.
            self._marks["saved_at"] = min(self._marks["saved_at"], self._clock - PATIENCE)
            keep_only(core.past, 0, self._clock - PATIENCE, self._block)
        for channel in lost:
            self._set_aside(channel)
        for channel in back:
            sensors.active[channel], sensors.counts["aside"] = 1, sensors.counts["aside"] - 1
            name = self._config.label(channel)
            self._report("channel_rejoined", f"Channel {name} has recovered.", channel=int(channel))
        if len(back):
            # Its filter is still ringing from the fault, and all channels must be filtered alike.
            sensors.counts["primed"], sensors.counts["grace"] = 0, GRACE - 1
            core.past.counts["usable_from"] = self._clock
            if (self._records.fallback_active >= sensors.active).all():
                self._revert()
            else:
                self._warm_up_again()
        self._drop_inactive()
        self._calm()

    def _set_aside(self, channel: int) -> None:
        sensors = self._core.sensors
        sensors.active[channel] = sensors.healthy[channel] = 0
        sensors.counts["aside"] += 1
        message = f"Channel {self._config.label(channel)} is flat or missing, and is set aside."
        self._report("channel_set_aside", message, channel=int(channel))

    def _drop_inactive(self) -> None:
        """Make the weights do without the channels that are set aside."""
        model, active = self._core.model, self._active
        if not model.weights[self._core.sensors.active == 0].any():
            return
        mixing = self.mixing()
        used = active[mixing[active].any(axis=1)]
        if not len(used):
            self._install(np.zeros((0, 0)), np.zeros((0, 0)), used)
            self._plan["holding"] = 0
            self._warm_up_again()
            return
        unmixing, kept = without_channels(mixing, used)
        self._install(unmixing, mixing[used] @ mixing[used].T @ unmixing.T, used)
        for array in (model.score.theta, model.score.gram, model.score.slopes, model.score.curvature):
            array[..., : len(kept)] = array[..., kept]
        self._plan["steps"] = self._fit["judged"] = 0
        self._marks["subspace_at"] = self._clock + self._warm_up
        if self._fit["phase"] == REPLAYING and self._core.past.counts["stored"] < self._warm_up:
            self._warm_up_again()

    def _save_fallback(self) -> None:
        records, active = self._records, self._core.sensors.active
        # A model of more channels is kept for their return.
        if records.fallback_active.sum() <= active.sum():
            copy_state(self._core.model, records.fallback)
            records.fallback.weights[:] = self._core.solver.published
            records.fallback_active[:] = active
            self._marks["saved_at"], self._marks["trial_at"] = self._clock, NEVER
            if self._plan["holding"]:
                self._marks["trial_at"] = self._clock

    def _revert(self) -> None:
        core, records, rank = self._core, self._records, self._fit["rank"]
        copy_state(records.fallback, core.model)
        core.solver.published[:] = core.solver.fast[:] = core.model.weights
        if (records.fallback_active == core.sensors.active).all():
            records.fallback_active[:] = 0
        self._marks["epoch"] += 1
        self._marks["trial_at"] = self._clock if self._plan["holding"] else NEVER
        self._fit["judged"] = self._marks["recheck"] = core.sensors.counts["primed"] = 0
        self._report_rank(rank)
        keep_only(core.past, 0, self._marks["saved_at"], self._block)
        enough = max(self._warm_up, min(self._fit["memory"], len(core.past.reservoir)) / 2)
        if self._fit["phase"] == WARMING:
            self._warm_up_again()
        elif self._fit["phase"] == REPLAYING and core.past.counts["stored"] < enough:
            self._fit["phase"] = ONLINE
            if not self._is_worth_keeping():
                self._warm_up_again()
        self._calm()

    def _is_worth_keeping(self) -> bool:
        """Whether online steps from these weights will beat a fresh start with replay."""
        enough = 256 * self._fit["rank"] if self._fit["ideal"] else 32768
        return bool(self._fit["rank"] and self._fit["memory"] >= enough)

    def _warm_up_again(self) -> None:
        self._fit["phase"] = WARMING
        self._core.sensors.counts["primed"] = 0
        self._core.past.counts["usable_from"] = self._clock
        self._marks["start_at"] = self._clock + self._warm_up
        self._calm()

    def _install(self, unmixing: Array, basis: Array, channels: Array, probe: Array | float = 0.0) -> None:
        """Put weights for these channels in force."""
        model, solver, rank = self._core.model, self._core.solver, self._fit["rank"]
        model.weights[:] = model.basis[:] = model.probe[:] = 0
        model.weights[channels, : len(unmixing)] = unmixing.T
        model.basis[channels, : len(unmixing)] = basis
        model.probe[channels] = np.clip(probe, -1e36, 1e36)
        solver.published[:] = solver.fast[:] = model.weights
        self._fit["rank"] = len(unmixing)
        self._report_rank(rank or self._config.outputs)
        self._calm()

    def _calm(self) -> None:
        """Forget all evidence of a change."""
        monitor = self._core.monitor
        monitor["alarm"], monitor["suspicion"], monitor["cooling"] = ALARM_ROWS, 0, 0
        clear_windows(self._core.drift)

    def _subspace(self, rows: Array) -> Subspace:
        active = self._active
        return find_subspace(rows[:, active], self._core.sensors.raw[:, active], self._config.outputs)

    def _latest(self, rows: int) -> Array:
        return latest(self._core.past, rows, self._block)[:, : self._config.channels]

    @property
    def _active(self) -> Array:
        return np.flatnonzero(self._core.sensors.active)

    @property
    def _clock(self) -> int:
        return int(self._core.past.counts["clock"])

    def _report_rank(self, before: int) -> None:
        if (rank := int(self._fit["rank"])) != before:
            self._report("rank_changed", f"The channels hold {rank} independent signals.", rank=rank)

    def _report(self, code: str, message: str, **data: Any) -> None:
        self._events.append(Event(self._row, code, message, data))
