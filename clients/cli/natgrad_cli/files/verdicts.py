"""Refuses recordings from which a blind learner would give only garbage."""

import math
from typing import Any

import numpy as np

import natgrad
from natgrad.ica.past import RECENT_ROWS
from natgrad_cli.files.learning import Lessons, Model
from natgrad_cli.problems import Problem

_LEAST_ROWS, _LEAST_SPEECH_SECONDS = 512, 2
# A kurtosis within this many standard errors of zero may be a Gaussian's. A search for the least Gaussian
# directions finds more than chance alone would give.
_STANDARD_ERRORS = 5


def check_size(settings: dict[str, Any], rows: int) -> None:
    config: Any = natgrad.parse_config(settings)
    if config.kind != "deconvolution" and config.channels < 2:
        raise Problem("there is nothing to separate in one channel: it takes one for each source")
    least = _LEAST_SPEECH_SECONDS * config.sample_rate if config.kind == "iva" else _LEAST_ROWS
    if rows < least:
        raise Problem(
            f"the recording is too short to learn from: {rows:,} rows, where {least:,.0f} are needed"
        )
    # With fewer rows than weights, each component fits a few samples and no source.
    if config.kind == "ica" and rows < config.outputs**2:
        raise Problem(
            f"the recording is too short for {config.outputs} components: {rows:,} rows, where "
            f"{config.outputs**2:,} are needed; choose fewer with --channels or "
            f"--set components={math.isqrt(rows // 4)}"
        )


def check_mixture(lessons: Lessons, models: list[Model]) -> None:
    """There must have been several signals, or for a link one, at some time."""
    settings = lessons.settings

    def signals_in(model: Model) -> int:
        return int(model.health.get("rank", settings["channels"] - len(model.health["set_aside"])))

    if settings["kind"] == "deconvolution":
        if not lessons.history.rows_of("acquired"):
            raise Problem(
                "no source was found: it takes about 3,000 symbols, at one sample a symbol or, with "
                "--samples-per-symbol 2, at two"
            )
    elif all(model.status == "warming_up" for model in models):
        raise Problem("there is nothing to separate: the channels are flat or missing, or seldom change")
    elif max(map(signals_in, models)) < min(2, settings.get("components", 2)):
        raise Problem("there is nothing to separate: the channels hold one signal between them")


def check_not_gaussian(lessons: Lessons, models: list[Model]) -> None:
    limit = _STANDARD_ERRORS * math.sqrt(24 / min(lessons.recording.rows, RECENT_ROWS))
    if all(model.weights and np.abs(model.weights["kurtosis"]).max() < limit for model in models):
        raise Problem(
            "there is nothing to separate: every component is like Gaussian noise, "
            "so any rotation of them would fit as well"
        )
