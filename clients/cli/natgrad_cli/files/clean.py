"""`natgrad clean`."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from natgrad.ica.artefacts import HISTORY_RATE
from natgrad.ica.config import Clean
from natgrad.result import Array
from natgrad_cli.files import verdicts
from natgrad_cli.files.applying import Piece
from natgrad_cli.files.artefacts import LEAST_ROWS, Reasons, choose, stride_of
from natgrad_cli.files.glance import Glance
from natgrad_cli.files.job import Job
from natgrad_cli.files.learning import Lessons
from natgrad_cli.files.removing import without
from natgrad_cli.files.separate import learn_stretches
from natgrad_cli.formats.columns import pick
from natgrad_cli.formats.recording import Block, Recording
from natgrad_cli.problems import Problem
from natgrad_cli.settings import configured

_LEAD_NAME = re.compile(r"eog|(?<![a-z])e[ck]g", re.IGNORECASE)


class Cleaning:
    def __init__(
        self, job: Job, references: str | None, blinks: bool | None, components: str | None, causal: bool
    ) -> None:
        self._job, self._causal, recording = job, causal, job.recording
        if recording.is_complex:
            raise Problem("clean takes real signals, such as EEG; for I/Q, use natgrad separate")
        # Whoever names components has looked at them, and wants no others taken.
        automatic = components is None
        leads = _found_leads(recording) if references is None and automatic else _given_leads(job, references)
        # Leads help to tell the components apart, and are left as they are to show what was there.
        self._cleaned = [column for column in recording.signals if column not in leads]
        self._columns = list(dict.fromkeys([*recording.signals, *leads]))
        self._clean = Clean(
            components=_indices(components),
            references=tuple(map(self._columns.index, leads)),
            blinks=automatic if blinks is None else blinks,
        )
        job.say_columns(self._cleaned, "Kept as they are")
        if leads:
            job.say(f"Reference leads: {job.listed(leads)}. --references chooses others.")
        self._check_choice()
        fixed: dict[str, Any] = {"kind": "ica", "channels": len(self._columns), "sample_rate": recording.rate}
        fixed |= {"clean": self._clean, "passthrough": ()}
        self._settings = configured(fixed, {}, job.request.assignments)
        if not causal:
            del self._settings["clean"]
        verdicts.check_size(self._settings, recording.rows)
        self._before = Glance(recording.rows, recording.rate)
        self._pieces: list[Piece] = []
        self._choices: list[Reasons] = []

    def run(self) -> None:
        job = self._job
        after = job.write(self._blocks(), job.recording.columns)
        if job.request.report:
            from natgrad_cli.files.plots import cleaning_figures

            removals = list(zip(self._pieces, map(sorted, self._choices), strict=True))
            job.figures = cleaning_figures(job, self._lessons, removals, self._columns, self._before, after)

    def _check_choice(self) -> None:
        clean, recording = self._clean, self._job.recording
        if not self._cleaned:
            raise Problem("every signal is a reference lead, so there is none to clean")
        if not (clean.blinks or clean.references or clean.components):
            raise Problem("nothing is chosen for removal; give --blinks, --references or --components")
        if (clean.blinks or clean.references) and recording.rows < LEAST_ROWS * stride_of(recording.rate):
            least = f"about {LEAST_ROWS / HISTORY_RATE:.0f} s" if recording.rate else f"{LEAST_ROWS} rows"
            raise Problem(f"the recording is too short to recognise artefacts in: that takes {least}")
        if clean.blinks and not recording.rate:
            raise Problem("finding blinks needs the sample rate; add --rate, or --no-blinks")

    def _blocks(self) -> Iterator[Block]:
        job = self._job
        lessons = self._lessons = job.lessons(self._settings, self._columns)
        chunks = self._as_streamed(lessons) if self._causal else self._by_stretch(lessons)
        places = [self._columns.index(column) for column in self._cleaned]
        # If nothing else is to be kept, the file need not be read again.
        alone, row = self._cleaned == list(range(len(job.recording.columns))), 0
        for rows, cleaned in chunks:
            if alone:
                self._note(rows)
                yield Block(cleaned, job.recording.gap_at(row))
            else:
                yield from self._among_the_others(cleaned[:, places], row)
            row += len(rows)

    def _among_the_others(self, cleaned: Array, start: int) -> Iterator[Block]:
        for block in self._job.recording.blocks(start, start + len(cleaned)):
            self._note(block.values)
            block.values[:, self._cleaned], cleaned = np.split(cleaned, [len(block.values)])
            yield block

    def _note(self, values: Array) -> None:
        if self._job.request.report:
            self._before.add(values)

    def _as_streamed(self, lessons: Lessons) -> Iterator[tuple[Array, Array]]:
        for rows, result in lessons.stream("Cleaning"):
            # One missing sample makes the learner's whole row NaN.
            yield rows, np.where(np.isfinite(result.cleaned), result.cleaned, rows)
        verdicts.check_mixture(lessons, [lessons.final])
        self._job.say_events(lessons.history, self._columns)
        self._pieces = [Piece(0, lessons.recording.rows, lessons.final)]
        self._choices = [{component: [] for component in lessons.final.health["removed"]}]
        if chosen := lessons.history.rows_of("clean_chosen"):
            self._job.say(f"Artefacts were first recognised at {self._job.place(chosen[0])}.")
        self._say_choices()

    def _by_stretch(self, lessons: Lessons) -> Iterator[tuple[Array, Array]]:
        job = self._job
        self._pieces = learn_stretches(job, lessons)
        verdicts.check_mixture(lessons, [piece.model for piece in self._pieces])
        job.say_events(lessons.history, self._columns)
        self._choices = choose(lessons, self._pieces, self._clean)
        self._say_choices()
        job.bar.stage("Cleaning", lessons.recording.rows)
        for piece, reasons in zip(self._pieces, self._choices, strict=True):
            for rows, cleaned in without(lessons, piece, sorted(reasons)):
                job.bar.advance(len(rows))
                yield rows, cleaned

    def _say_choices(self) -> None:
        job, last = self._job, None
        for piece, reasons in zip(self._pieces, self._choices, strict=True):
            if reasons == last:
                continue
            last, when = reasons, f" from {job.place(piece.start)} on" if piece.start else ""
            when = " at the end" if self._causal else when
            if not reasons:
                job.say(f"Removed nothing{when}: no component looks like what was sought.")
            for component, causes in sorted(reasons.items()):
                pattern = np.abs(piece.model.weights["mixing"][:, component])
                largest = max(self._cleaned, key=lambda column: pattern[self._columns.index(column)])
                facts = [
                    *map(self._in_words, causes),
                    f"largest at {job.listed([largest])}",
                    f"{piece.model.weights['variance_share'][component]:.1%} of the variance",
                ]
                job.say(f"Removed component {component}{when}: {', '.join(facts)}.")

    def _in_words(self, cause: str | int) -> str:
        if isinstance(cause, int):
            return f"follows {self._job.listed([self._columns[cause]])}"
        return {"blinks": "shaped like blinks", "asked": "as asked"}[cause]


def _found_leads(recording: Recording) -> list[int]:
    leads = [
        index
        for index, column in enumerate(recording.columns)
        if column.role in ("signal", "other")
        and (column.sensor in ("eog", "ecg") or _LEAD_NAME.search(column.name))
    ]
    # If there is nothing else, they are the subject of the recording.
    return leads if set(recording.signals) - set(leads) else []


def _given_leads(job: Job, text: str | None) -> list[int]:
    return [] if text in (None, "", "none") else pick(job.recording.columns, str(text))


def _indices(text: str | None) -> tuple[int, ...]:
    parts = [part.strip() for part in text.split(",")] if text else []
    if not all(part.isdecimal() for part in parts) or len(parts) > 512:
        raise Problem(f"--components takes numbers from 0, as in 0,3; got {text!r}")
    return tuple(map(int, parts))
