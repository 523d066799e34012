"""`natgrad separate`."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import natgrad
from natgrad.result import Array
from natgrad_cli.files import verdicts
from natgrad_cli.files.applying import Piece, apply, between
from natgrad_cli.files.job import Job
from natgrad_cli.files.learning import Lessons
from natgrad_cli.files.stretches import plan
from natgrad_cli.formats.reading import READERS
from natgrad_cli.formats.recording import Block, Column
from natgrad_cli.problems import Problem
from natgrad_cli.settings import configured, fitted

_AUDIO = READERS["audio_reader"]
# Below this a sound file is a container for something else, such as an ECG.
_LEAST_AUDIO_RATE = 4000
# The learner's estimate of cross-talk holds only if its model does, so it is told only when it is bad.
_ROUGH_DB = -15
_OUTPUT_NAMES = {"ica": "IC", "iva": "talker", "deconvolution": "source"}


class Separation:
    def __init__(self, job: Job, kind: str | None, samples_per_symbol: int, causal: bool) -> None:
        self._job, self._causal, self._stride = job, causal, samples_per_symbol
        job.say_columns(job.recording.signals, "Left out")
        self._kind = kind or _default_kind(job, samples_per_symbol)
        self._settings = _settings(job, self._kind, samples_per_symbol)
        verdicts.check_size(self._settings, job.recording.rows)
        self._pieces: list[Piece] = []

    def run(self) -> None:
        job = self._job
        config: Any = natgrad.parse_config(self._settings)
        names = [f"{_OUTPUT_NAMES[self._kind]}{number}" for number in range(config.outputs)]
        glance = job.write(map(Block, self._signals()), [Column(name) for name in names], self._stride)
        if job.request.report:
            from natgrad_cli.files.plots import separation_figures

            job.figures = separation_figures(job, self._lessons, self._pieces, glance, names)

    def _signals(self) -> Iterator[Array]:
        job = self._job
        lessons = self._lessons = job.lessons(self._settings, job.recording.signals)
        if self._causal:
            delay = natgrad.create(self._settings).delay if self._kind != "ica" else 0
            signals = (result.signals for _, result in lessons.stream("Separating"))
            yield from between(signals, delay // self._stride, -(-lessons.recording.rows // self._stride))
            self._pieces = [Piece(0, lessons.recording.rows, lessons.final)]
        else:
            self._pieces = learn_stretches(job, lessons)
        models = [piece.model for piece in self._pieces]
        verdicts.check_mixture(lessons, models)
        verdicts.check_not_gaussian(lessons, models)
        job.say_events(lessons.history, job.recording.signals)
        _say_quality(job, lessons)
        if not self._causal:
            job.bar.stage("Separating", lessons.recording.rows // self._stride)
            for piece in self._pieces:
                for part in apply(lessons, piece):
                    job.bar.advance(len(part))
                    yield part


def learn_stretches(job: Job, lessons: Lessons) -> list[Piece]:
    for _ in lessons.stream("Learning"):
        pass
    pieces = plan(lessons)
    for before, after in pairwise(pieces):
        if before.regime != after.regime:
            job.say(f"The mixing changes at {job.place(after.start)}; each side has its own weights.")
        if after.live:
            job.say(f"The link drifts, so the filters follow it from {job.place(after.start)} on.")
    return pieces


def _default_kind(job: Job, samples_per_symbol: int) -> str:
    recording = job.recording
    kind, reason = "ica", "the signals are neither sound nor I/Q"
    if recording.is_complex or samples_per_symbol > 1:
        kind, reason = (
            "deconvolution",
            f"the samples are {'complex' if recording.is_complex else 'of symbols'}",
        )
    elif recording.path.suffix.lower() in _AUDIO and (recording.rate or 0) >= _LEAST_AUDIO_RATE:
        kind, reason = "iva", "this is sound"
    job.say(f"Separating with {kind}, since {reason}. --kind chooses another.")
    return kind


def _settings(job: Job, kind: str, samples_per_symbol: int) -> dict[str, Any]:
    recording = job.recording
    if kind != "deconvolution" and samples_per_symbol > 1:
        raise Problem(f"{kind} takes no symbols; use --kind deconvolution")
    fixed = fitted(
        kind,
        channels=len(recording.signals),
        iq=recording.is_complex,
        sample_rate=recording.rate,
        samples_per_symbol=samples_per_symbol,
    )
    if kind == "iva" and not recording.rate:
        raise Problem("iva needs the sample rate, which this file does not give; add --rate")
    return configured(fixed, {}, job.request.assignments)


def _say_quality(job: Job, lessons: Lessons) -> None:
    settings, health = lessons.settings, lessons.final.health
    if settings["kind"] == "ica":
        width = len(lessons.final.weights["unmixing"])
        if health["rank"] < width:
            job.say(f"The channels hold {health['rank']} independent signals; the other components are zero.")
        if (cross_talk := health["cross_talk_db"]) > _ROUGH_DB:
            job.say(
                f"The weaker components are rough: expect {cross_talk:.0f} dB of cross-talk in half of all."
            )
    elif settings["kind"] == "deconvolution":
        found, width = len(health["acquired"]), len(health["scores"])
        if found < width:
            job.say(f"At the end {found} of {width} outputs have a source: {health['acquired']}.")
    if bad := health["bad_rows"]:
        job.say(f"{bad:,} rows have missing samples, and were not learned from.")
