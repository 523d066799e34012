"""Finds the row at which a change began, from how well the models on either side fit each row."""

import numpy as np

from natgrad.result import Array
from natgrad_cli.files.applying import applied
from natgrad_cli.files.learning import Lessons, Model

# Speech is judged in frames of this length.
_FRAME_SECONDS = 0.032
# Added to misfits, whose usual size is 1, so that one that is small by chance has no great say.
_FLOOR = 0.1
# A model seems better by about this much on the few frames that it was learned from.
_FLATTERY = 0.1


def find_onset(lessons: Lessons, before: Model, after: Model, start: int, stop: int) -> int:
    """The row between `start` and `stop` from which `after` is the better model."""
    models, settings = (before, after), lessons.settings
    old, new = outputs = [np.nan_to_num(applied(lessons, model, start, stop)) for model in models]
    if settings["kind"] == "iva":
        step: int = round(_FRAME_SECONDS * settings["sample_rate"])
        return start + step * _step_in(*_speech_advantage(old, new, step))
    step = int(settings.get("samples_per_symbol", 1))
    misfits = [_misfit(y, model) + _FLOOR for y, model in zip(outputs, models, strict=True)]
    return start + step * _step_in(
        np.log(misfits[0] / misfits[1]), np.asarray(old.any(axis=1) & new.any(axis=1))
    )


def serves_as_well(lessons: Lessons, own: Model, later: Model, start: int, stop: int) -> bool:
    """Whether a later model of a room separates these rows as well as their own does."""
    old, new = (applied(lessons, model, start, stop) for model in (own, later))
    advantages, weights = _speech_advantage(old, new, round(_FRAME_SECONDS * lessons.settings["sample_rate"]))
    return bool(advantages @ weights >= -_FLATTERY * weights.sum())


def _misfit(y: Array, model: Model) -> Array:
    """For each row, how unlike the model's sources its outputs are."""
    size = np.abs(y).astype(np.float64)
    if model.weights:
        # −log p(y) for a Laplace source, or for one that is nearly uniform.
        return np.asarray(np.where(model.weights["kurtosis"] > 0, size, size**4 / 2).mean(axis=1))
    peaked = np.array(model.health["scores"]) == "peaked"
    return np.asarray(np.where(peaked, size, (size**2 - 1) ** 2).mean(axis=1))


def _speech_advantage(old: Array, new: Array, frame: int) -> tuple[Array, Array]:
    """For each frame, how much less the new outputs overlap in frequency than the old; and its weight."""
    frames = len(old) // frame
    window = np.hanning(frame)[:, None]
    powers = [
        np.abs(np.fft.rfft(y[: frames * frame].reshape(frames, frame, y.shape[1]) * window, axis=1)) ** 2
        for y in (old, new)
    ]
    total = (powers[0] + powers[1]).sum(axis=2, keepdims=True) + 1e-30
    # Leakage 30 dB down is as good as none.
    overlaps = [np.log(power / total + 1e-3).sum(axis=2) for power in powers]
    # Bins that hold only the room's noise say nothing.
    heard = (total / (total + 0.1 * total.sum(axis=0) / max(frames, 1)))[..., 0]
    weights = heard.sum(axis=1)
    return ((overlaps[0] - overlaps[1]) * heard).sum(axis=1) / weights, weights


def _step_in(values: Array, weights: Array) -> int:
    """Where a step upwards fits the values best, by weighted least squares.

    Its two levels are fitted too, which makes up for the determinants that the misfits leave out.
    """
    if len(values) < 2 or not weights.any():
        return len(values) // 2
    share = np.cumsum(weights)[:-1] / weights.sum()
    shortfall = np.cumsum(weights * (np.average(values, weights=weights) - values))[:-1]
    return int(np.argmax(shortfall / np.sqrt(share * (1 - share) + 1e-3))) + 1
