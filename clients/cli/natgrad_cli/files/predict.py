"""`natgrad predict`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

import natgrad
from natgrad.result import Array
from natgrad_cli.files.glance import Glance
from natgrad_cli.files.job import Job
from natgrad_cli.files.learning import History
from natgrad_cli.formats.columns import pick
from natgrad_cli.formats.recording import Block, Column
from natgrad_cli.problems import Problem
from natgrad_cli.settings import configured

_HIDDEN_UNITS = 8


@dataclass
class Errors:
    """Sums over the rows that have both a target and a prediction."""

    rows: int = 0
    squares: float = 0.0
    sizes: float = 0.0
    # Of the simplest rival, which repeats the last known target.
    repeat_squares: float = 0.0
    last: float = math.nan

    def add(self, targets: Array, predictions: Array) -> None:
        known = np.isfinite(targets)
        targets, errors = targets[known], (targets - predictions)[known]
        steps = np.diff(targets, prepend=self.last)
        # The first target is not scored: nothing was known before it.
        scored = np.isfinite(errors) & np.isfinite(steps)
        self.rows += int(scored.sum())
        self.squares += float(np.sum(errors[scored] ** 2))
        self.sizes += float(np.abs(errors[scored]).sum())
        self.repeat_squares += float(np.sum(steps[scored] ** 2))
        self.last = targets[-1] if len(targets) else self.last

    def __str__(self) -> str:
        return (
            f"Error over {self.rows:,} rows, each predicted before it was learned from: "
            f"RMSE {math.sqrt(self.squares / self.rows):.4g}, MAE {self.sizes / self.rows:.4g}. "
            f"Repeating the last target gives RMSE {math.sqrt(self.repeat_squares / self.rows):.4g}."
        )


class Prediction:
    def __init__(self, job: Job, target: str, kind: str) -> None:
        self._job, recording = job, job.recording
        if recording.is_complex:
            raise Problem("predict takes real numbers, and this file holds complex ones")
        picked = pick(recording.columns, target)
        if len(picked) != 1 or recording.columns[picked[0]].role == "text":
            raise Problem(f"--target must be one column of numbers, and {target!r} is not")
        (self._target,) = picked
        self._inputs = [column for column in recording.signals if column != self._target]
        if not self._inputs:
            raise Problem("there is no column to predict from besides the target; name some with --channels")
        labels = [
            index
            for index, column in enumerate(recording.columns)
            if column.role in ("time", "counter", "marker", "text") and index != self._target
        ]
        self._kept = [*labels, self._target]
        job.say(
            f"Predicting {job.listed(picked)} from {job.listed(self._inputs)}. --channels chooses others."
        )
        defaults = {"hidden": _HIDDEN_UNITS} if kind == "mlp" else {}
        self._settings = configured(
            {"kind": kind, "inputs": len(self._inputs)}, defaults, job.request.assignments
        )
        self._history = History.of(recording.rows)
        self._misses = Glance(recording.rows, recording.rate)

    def run(self) -> None:
        job = self._job
        kept = [job.recording.columns[column] for column in self._kept]
        target = kept[-1]
        glance = job.write(self._blocks(), [*kept, Column(f"{target.name}_predicted", unit=target.unit)])
        if job.request.report:
            from natgrad_cli.files.plots import prediction_figures

            job.figures = prediction_figures(self._history, glance, self._misses, target)

    def _blocks(self) -> Iterator[Block]:
        job, errors, unknown = self._job, Errors(), 0
        job.bar.stage("Compiling kernels, unless they are cached")
        with job.host.run(self._settings) as learner:
            learner.process(np.empty((0, len(self._inputs) + 1)))
            job.bar.stage("Predicting", job.recording.rows)
            for block in job.recording.blocks():
                rows = block.values[:, [*self._inputs, self._target]]
                try:
                    result = learner.process(rows, gap=block.gap)
                except natgrad.ChunkError as error:
                    raise Problem(str(error)) from None
                self._history.add(result)
                errors.add(rows[:, -1], result.signals[:, 0])
                if job.request.report:
                    self._misses.add(rows[:, -1:] - result.signals)
                unknown += int(np.isnan(rows[:, -1]).sum())
                cells = block.text or {}
                text = {place: cells[column] for place, column in enumerate(self._kept) if column in cells}
                values = np.column_stack([block.values[:, self._kept], result.signals])
                yield Block(values, block.gap, text or None)
                job.bar.advance(len(rows))
            if learner.status == "warming_up" or not errors.rows:
                raise Problem(
                    f"the recording is too short to learn from: {job.recording.rows - unknown:,} rows have a "
                    "target, and it takes more complete ones than the learner has weights"
                )
            bad = learner.health()["bad_rows"]
        job.say_events(self._history, self._inputs)
        if unknown:
            job.say(f"{unknown:,} rows have no target, and were only predicted.")
        if bad:
            job.say(f"{bad:,} rows have a missing or infinite value, and were not learned from.")
        job.say(str(errors))
