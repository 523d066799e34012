"""The ways in which weights are replaced from outside the kernel: a restart, or a return to earlier ones."""

from typing import Any, NamedTuple

import numpy as np

from natgrad.eta import AUTO
from natgrad.ica.config import ICAConfig
from natgrad.ica.drift import clear_windows
from natgrad.ica.monitor import ALARM_ROWS
from natgrad.ica.past import RECENT_ROWS, keep_only, latest
from natgrad.ica.score import forget_score
from natgrad.ica.state import (
    LARGEST_WEIGHT,
    ONLINE,
    REPLAYING,
    WARMING,
    Core,
    Model,
    block_rows,
    new_model,
    warm_up_rows,
)
from natgrad.ica.subspace import Subspace, align, find_subspace, mixing_of
from natgrad.result import Array, Event
from natgrad.simd import zeros
from natgrad.state import NEVER, Record, copy_state, record


class Records(NamedTuple):
    """What is remembered for the sake of rare events."""

    fallback: Model  # the model before the last change or loss of a channel
    fallback_active: Array  # its channels; none if there is no fallback
    anchor: Array  # the weights at the time when a change was first suspected
    # epoch counts the events after which an index may mean another component. The others are clocks.
    marks: Record


def new_records(config: ICAConfig) -> Records:
    marks = record(
        epoch=0, retried=0, start_at=warm_up_rows(config), saved_at=0, changed_at=0,
        onset=0, verdict_at=0, subspace_at=NEVER, trial_at=NEVER,
    )  # fmt: skip
    fallback = new_model(config)
    return Records(
        fallback, np.zeros(len(fallback.weights)), zeros(fallback.weights.shape, np.float64), marks
    )


class Reviser:
    """Reads and revises a state between calls of the kernel. It has no state of its own but `events`."""

    def __init__(self, config: ICAConfig, core: Core, records: Records) -> None:
        self.config, self.core, self.records = config, core, records
        self.block, self.warm_up = block_rows(config), warm_up_rows(config)
        self.fit, self.plan, self.marks = core.model.fit, core.solver.plan, records.marks
        self.row = 0
        self.events: list[Event] = []

    @property
    def clock(self) -> int:
        return int(self.core.past.counts["clock"])

    @property
    def active(self) -> Array:
        return np.flatnonzero(self.core.sensors.active)

    def in_use(self, matrix: Array) -> Array:
        """The (channels, rank) corner of a padded matrix."""
        return matrix[: self.config.channels, : self.fit["rank"]]

    def unmixing(self) -> Array:
        """The weights in force: (rank, channels)."""
        return self.in_use(self.core.solver.published).T.astype(np.float64)

    def mixing(self) -> Array:
        return mixing_of(self.unmixing(), self.in_use(self.core.model.basis))

    def latest(self, rows: int) -> Array:
        return latest(self.core.past, rows, self.block)[:, : self.config.channels]

    def sample(self) -> Array:
        """High-passed rows that stand for the data in memory."""
        past = self.core.past
        if self.fit["phase"] == REPLAYING and past.counts["stored"]:
            return past.reservoir[: min(past.counts["stored"], RECENT_ROWS), : self.config.channels]
        return self.latest(RECENT_ROWS)

    def subspace(self, rows: Array) -> Subspace | None:
        """That of the active channels, unless the rows are too few, too faint, overflowed or empty."""
        active = self.active
        if len(rows) < self.warm_up or not len(active) or not np.isfinite(rows).all():
            return None
        found = find_subspace(rows[:, active], self.core.sensors.raw[:, active], self.config.outputs)
        # A rotation of the whitening, and the learning that follows, need room to grow.
        return found if 0 < np.abs(found.whitening).max(initial=0) < LARGEST_WEIGHT / 100 else None

    def is_worth_keeping(self) -> bool:
        """Whether online steps from these weights will beat a fresh start with replay."""
        enough = 256 * self.fit["rank"] if self.fit["ideal"] else 32768
        return bool(self.fit["rank"] and self.fit["memory"] >= enough)

    def report(self, code: str, message: str, **data: Any) -> None:
        self.events.append(Event(self.row, code, message, data))

    def begin_with(self, unmixing: Array) -> None:
        unmixing = np.trim_zeros(unmixing, "b", axis=0)
        used = np.flatnonzero(unmixing.any(axis=0))
        sizes = np.abs(unmixing[:, used]).max(axis=0)
        self.install(unmixing[:, used], np.linalg.pinv(unmixing[:, used] / sizes) / sizes[:, None], used)
        self.plan["holding"] = 1
        self.events.clear()

    def install(self, unmixing: Array, basis: Array, channels: Array, probe: Array | float = 0.0) -> None:
        """Put weights for these channels in force."""
        model, solver, rank = self.core.model, self.core.solver, self.fit["rank"]
        model.weights[:] = model.basis[:] = model.probe[:] = 0
        model.weights[channels, : len(unmixing)] = unmixing.T.clip(-LARGEST_WEIGHT, LARGEST_WEIGHT)
        model.basis[channels, : len(unmixing)] = basis
        model.probe[channels] = probe
        solver.published[:] = solver.fast[:] = model.weights
        self.fit["rank"] = len(unmixing)
        self._report_rank(rank or self.config.outputs)
        self.calm()

    def restart(self, rows: int) -> None:
        """Whiten the latest rows as near as possible to the present weights, and learn from those alone."""
        core, active, recent = self.core, self.active, self.latest(max(rows, self.warm_up))
        if (subspace := self.subspace(recent)) is None:
            self.warm_up_again()
            return
        before = self.unmixing()
        # From nothing, the start is the symmetric whitening, whose components are nearest the channels.
        unmixing = align(before[:, active] if len(before) else np.eye(len(active)), subspace)
        given = self.plan["holding"] and len(unmixing) == len(before)
        self.plan["holding"] = given and core.solver.schedule["rule"] == AUTO
        if given and not self.plan["holding"]:  # With no replay to catch up, go on from the given weights.
            seen = before[:, active] @ subspace.basis
            unmixing = before[:, active] / (np.linalg.norm(seen, axis=1, keepdims=True) + 1e-30)
        self.install(unmixing, subspace.basis, active, subspace.probe)
        forget_score(core.model.score)
        self.fit["phase"] = REPLAYING
        self.fit["memory"] = self.fit["age"] = self.plan["adopt"] = len(recent)
        self.fit["judged"] = self.fit["ideal"] = core.drift.counts["ceiling"] = 0
        core.past.counts["stored"] = core.past.counts["cursor"] = 0
        core.past.counts["usable_from"] = self.clock - len(recent)
        self.marks["subspace_at"] = self.clock + len(recent)
        if self.plan["holding"]:
            self.in_use(core.solver.published)[:] = before.T
            self.marks["trial_at"] = self.clock + 1
        else:
            self.marks["epoch"] += 1

    def warm_up_again(self) -> None:
        """Keep the weights in force, and gather fresh rows to restart from."""
        self.fit["phase"] = WARMING
        self.core.sensors.counts["primed"] = 0
        self.core.past.counts["usable_from"] = self.clock
        self.marks["start_at"] = self.clock + self.warm_up
        self.calm()

    def save_fallback(self) -> None:
        records, active = self.records, self.core.sensors.active
        # A model of more channels is kept for their return.
        if records.fallback_active.sum() <= active.sum():
            copy_state(self.core.model, records.fallback)
            records.fallback.weights[:] = self.core.solver.published
            records.fallback_active[:] = active
            self.marks["saved_at"] = self.clock

    def revert(self) -> None:
        """Put the fallback in force, and forget the rows that came since it was saved."""
        core, records, rank = self.core, self.records, self.fit["rank"]
        copy_state(records.fallback, core.model)
        core.solver.published[:] = core.solver.fast[:] = core.model.weights
        if (records.fallback_active == core.sensors.active).all():
            records.fallback_active[:] = 0
        self.marks["epoch"] += 1
        self.fit["judged"] = self.marks["changed_at"] = core.sensors.counts["primed"] = 0
        self._report_rank(rank)
        keep_only(core.past, 0, self.marks["saved_at"], self.block)
        enough = max(self.warm_up, min(self.fit["memory"], len(core.past.reservoir)) / 2)
        if self.fit["phase"] == REPLAYING and core.past.counts["stored"] < enough:
            self.fit["phase"] = ONLINE if self.is_worth_keeping() else WARMING
        if self.fit["phase"] == WARMING:
            self.warm_up_again()
        self.calm()

    def calm(self) -> None:
        """Forget all evidence of a change."""
        monitor = self.core.monitor
        monitor["alarm"], monitor["suspicion"], monitor["cooling"] = ALARM_ROWS, 0, 0
        clear_windows(self.core.drift)

    def _report_rank(self, before: int) -> None:
        if (rank := int(self.fit["rank"])) != before:
            self.report("rank_changed", f"The channels hold {rank} independent signals.", rank=rank)
