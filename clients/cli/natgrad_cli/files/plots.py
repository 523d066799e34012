"""The figures of the reports."""

from itertools import pairwise
from typing import Any

import numpy as np

from natgrad.result import Array
from natgrad_cli.files.applying import Piece
from natgrad_cli.files.glance import Glance
from natgrad_cli.files.job import Job
from natgrad_cli.files.learning import History, Lessons
from natgrad_cli.formats.recording import Column
from natgrad_cli.problems import require

Figures = list[tuple[str, Any]]
_BLUE, _GREY, _RED = "#1f66b3", "#b4bac4", "#d1495b"
_MOST_TRACES, _MOST_LABELS = 8, 64


def separation_figures(
    job: Job, lessons: Lessons, pieces: list[Piece], glance: Glance, names: list[str]
) -> Figures:
    weights = pieces[-1].model.weights
    shown = list(range(len(names)))
    if weights:
        shown = np.argsort(-weights["variance_share"])[
            : min(_MOST_TRACES, pieces[-1].model.health["rank"] or 1)
        ].tolist()
    which = "The outputs" if len(shown) == len(names) else f"The {len(shown)} largest components"
    rate = job.recording.rate
    cuts = [after.start / (rate or 1) for before, after in pairwise(pieces) if before.regime != after.regime]
    labels = [names[column] for column in shown]
    figures = [(which, _traces([(glance, _BLUE, "")], shown, labels, cuts))]
    if np.iscomplexobj(glance.head):
        figures.append(("Constellations", _constellations(lessons, glance, names)))
    if weights:
        channels = job.names(job.recording.signals)
        figures.append(("Their patterns", _patterns(weights["mixing"][:, shown], channels, labels)))
    spectra = [(glance.power[:, column], None, names[column]) for column in shown]
    return [*figures, ("Spectra", _spectra(glance, spectra)), _learning_rate(lessons.history, rate)]


def cleaning_figures(
    job: Job,
    lessons: Lessons,
    removals: list[tuple[Piece, list[int]]],
    columns: list[int],
    before: Glance,
    after: Glance,
) -> Figures:
    change = np.nan_to_num(np.abs(before.high - after.high) + np.abs(before.low - after.low)).sum(axis=0)
    ranked = sorted(columns, key=lambda column: -change[column])
    ranked = [column for column in ranked if change[column]] or ranked
    shown = list(dict.fromkeys([*ranked[:4], ranked[-1]]))
    layers = [(before, _GREY, "before"), (after, _BLUE, "after")]
    figures = [("The channels that changed most, and least", _traces(layers, shown, job.names(shown), []))]
    piece, components = max(removals, key=lambda pair: (bool(pair[1]), pair[0].stop - pair[0].start))
    if components:
        labels = [f"IC{component}" for component in components]
        patterns = _patterns(piece.model.weights["mixing"][:, components], job.names(columns), labels)
        figures.append(("Patterns of the removed components", patterns))
    spectra = [(glance.power[:, ranked].mean(axis=1), colour, name) for glance, colour, name in layers]
    return [
        *figures,
        ("Mean spectrum of the channels", _spectra(after, spectra)),
        _learning_rate(lessons.history, job.recording.rate),
    ]


def prediction_figures(history: History, glance: Glance, misses: Glance, target: Column) -> Figures:
    label = _plain(f"{target.name} {target.unit}".strip())
    whole, (axis, below) = _figure(2, 1, 4.5, sharex=True, height_ratios=[2, 1])
    for column, colour, name in ((-2, _GREY, "target"), (-1, _BLUE, "prediction")):
        _band(axis, glance, column, colour, name)
    axis.set_ylabel(label)
    _band(below, misses, 0, _RED, "")
    below.set(xlabel=_time_label(glance.rate), ylabel="target − prediction")
    # The first guesses are wild, and would flatten the rest.
    if limit := 2 * np.percentile(np.abs(np.nan_to_num([misses.low, misses.high], posinf=0, neginf=0)), 99):
        below.set_ylim(-limit, limit)
    _legend(axis)
    end, (trace, scatter) = _figure(1, 2, 3.4, width_ratios=[2.4, 1])
    targets, predictions = glance.tail[:, -2:].T
    times = (glance.rows - len(targets) + np.arange(len(targets))) / (glance.rate or 1)
    trace.plot(times[-300:], targets[-300:], "o", color=_GREY, markersize=4, label="target")
    trace.plot(times[-300:], predictions[-300:], color=_BLUE, linewidth=1, label="prediction")
    trace.set(xlabel=_time_label(glance.rate), ylabel=label)
    _legend(trace)
    scatter.plot(targets, predictions, ".", color=_BLUE, markersize=2)
    middle = float(np.median(np.nan_to_num(predictions)))
    scatter.axline((middle, middle), slope=1, color=_GREY, linewidth=1)
    scatter.set(xlabel="target", ylabel="prediction")
    return [("Target and prediction", whole), ("The last rows", end), _learning_rate(history, glance.rate)]


def _figure(rows: int, columns: int, height: float, **options: Any) -> tuple[Any, list[Any]]:
    figure = require("matplotlib.figure", "report").Figure(figsize=(11, height), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **options).flat)
    for axis in axes:
        axis.spines[["top", "right"]].set_visible(False)
        axis.tick_params(labelsize=8)
    return figure, axes


def _plain(text: str) -> str:
    """Matplotlib would read dollar signs as mathematics."""
    return text[:24].replace("$", r"\$")


def _time_label(rate: float | None) -> str:
    return "seconds" if rate else "row"


def _legend(axis: Any) -> None:
    axis.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=_MOST_TRACES, frameon=False, fontsize=9)


def _band(axis: Any, glance: Glance, column: int, colour: str, label: str) -> None:
    low, high = glance.low[:, column], glance.high[:, column]
    axis.fill_between(glance.times, low, high, color=colour, linewidth=0.6, label=label)
    axis.margins(x=0)


def _traces(
    layers: list[tuple[Glance, str, str]], columns: list[int], names: list[str], cuts: list[float]
) -> Any:
    figure, axes = _figure(len(columns), 1, 0.8 + 0.9 * len(columns), sharex=True)
    for axis, column, name in zip(axes, columns, names, strict=True):
        for glance, colour, label in layers:
            _band(axis, glance, column, colour, label)
        for cut in cuts:
            axis.axvline(cut, color=_RED, linewidth=1)
        axis.set_ylabel(_plain(name))
    axes[-1].set_xlabel(_time_label(layers[0][0].rate))
    figure.align_ylabels()
    if len(layers) > 1:
        _legend(axes[0])
    return figure


def _patterns(mixing: Array, channels: list[str], names: list[str]) -> Any:
    figure, (axis,) = _figure(1, 1, 1.2 + 0.3 * len(names))
    scaled = mixing / (np.abs(mixing).max(axis=0) + 1e-300)
    image = axis.imshow(scaled.T, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto", interpolation="nearest")
    step = -(-len(channels) // _MOST_LABELS)
    axis.set_xticks(range(0, len(channels), step), [_plain(name) for name in channels[::step]], rotation=90)
    axis.set_yticks(range(len(names)), names)
    figure.colorbar(image, ticks=[-1, 0, 1], aspect=8, pad=0.01)
    return figure


def _spectra(glance: Glance, lines: list[tuple[Array, Any, str]]) -> Any:
    figure, (axis,) = _figure(1, 1, 3)
    order, both_sides = np.argsort(glance.frequencies), np.iscomplexobj(glance.head)
    order = order if both_sides else order[glance.frequencies[order] > 0]
    for power, colour, name in lines:
        decibels = 10 * np.log10(np.where(power > 0, power * (1 if both_sides else 2), np.nan))
        axis.plot(glance.frequencies[order], decibels[order], color=colour, linewidth=1.2, label=name)
    axis.set(xlabel="Hz" if glance.rate else "cycles a row", ylabel="power density, dB")
    axis.margins(x=0)
    _legend(axis)
    return figure


def _constellations(lessons: Lessons, glance: Glance, names: list[str]) -> Any:
    received = lessons.recording.read(0, min(len(glance.head), lessons.recording.rows))
    figure, axes = _figure(len(names), 3, 3.4 * len(names))
    for output, name in enumerate(names):
        views = [
            (received, _GREY, f"input {output}, first rows"),
            (glance.head, _BLUE, f"{name}, first symbols"),
            (glance.tail, _BLUE, f"{name}, last symbols"),
        ]
        for axis, (rows, colour, title) in zip(axes[3 * output :], views, strict=False):
            axis.plot(rows[:, output].real, rows[:, output].imag, ".", color=colour, markersize=2)
            axis.set_title(title, fontsize=10)
            axis.set_aspect("equal")
    return figure


def _learning_rate(history: History, rate: float | None) -> tuple[str, Any]:
    figure, (axis,) = _figure(1, 1, 2.2)
    eta = np.array(history.eta)
    axis.plot(np.arange(len(eta)) * history.step / (rate or 1), np.where(eta > 0, eta, np.nan), color=_BLUE)
    axis.set(xlabel=_time_label(rate), ylabel="η", yscale="log" if eta.any() else "linear")
    axis.margins(x=0)
    return "The learning rate, which falls while the stream is stationary", figure
