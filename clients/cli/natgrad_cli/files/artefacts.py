"""Which components of each stretch are artefacts, judged under its final weights."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from natgrad.ica.artefacts import HISTORY_RATE, blink_evidence, reference_evidence
from natgrad.ica.choices import matching_component
from natgrad.ica.config import Clean
from natgrad.result import Array
from natgrad_cli.files.applying import Piece, apply
from natgrad_cli.files.learning import Lessons

# The engine's thresholds are set for windows of two minutes, and of no less than ten seconds.
_WINDOW_ROWS, LEAST_ROWS = 4096, 320
# A long recording gives chance many tries, so a choice takes this share of the windows.
_SHARE = 0.1
# From this much evidence on, a component goes if the stream took it for an artefact too.
_DOUBTFUL = 0.5

# For each component that is to go, the reasons: "blinks", "asked", or the index of a reference channel.
Reasons = dict[int, list[str | int]]


def stride_of(rate: float | None) -> int:
    """The rows that are averaged into one for judging."""
    return max(round((rate or 0) / HISTORY_RATE), 1)


def choose(lessons: Lessons, pieces: list[Piece], clean: Clean) -> list[Reasons]:
    """The choice for each piece. Those of one regime and the same channels share their evidence."""
    groups = defaultdict(list)
    for piece in pieces:
        groups[piece.regime, *piece.model.health["set_aside"]].append(piece)
    lessons.bar.stage("Looking for artefacts", lessons.recording.rows)
    found = {key: _judged(lessons, group, clean) for key, group in groups.items()}
    judged = [(groups[key][-1], reasons) for key, reasons in found.items() if reasons is not None]
    asked: Reasons = {component: ["asked"] for component in clean.components}
    first, *_ = groups.values()
    choices = []
    for piece in pieces:
        key = (piece.regime, *piece.model.health["set_aside"])
        own = found[key]
        # A stretch too short to judge loses the patterns that the others do.
        lenders = judged if own is None else []
        reasons = {component: list(why) for component, why in (own or {}).items()}
        for lender, theirs in [*lenders, (first[-1], asked)]:
            for component, why in theirs.items():
                pattern, weights = lender.model.weights["mixing"][:, component], piece.model.weights
                same = lender is groups[key][-1] and pattern.any()
                match = (
                    component if same else matching_component(pattern, weights["unmixing"], weights["mixing"])
                )
                if match is not None:
                    reasons[match] = list(dict.fromkeys([*reasons.get(match, []), *why]))
        choices.append(reasons)
    return choices


def _judged(lessons: Lessons, pieces: list[Piece], clean: Clean) -> Reasons | None:
    """None if the pieces are too short to tell."""
    if not (clean.blinks or clean.references):
        return {}
    rate, weights = lessons.settings.get("sample_rate"), pieces[-1].model.weights
    if not (rank := pieces[-1].model.health["rank"]):
        return None
    mixing, scores = weights["mixing"][:, :rank], []
    causes: list[str | int] = [*clean.references, *["blinks"] * clean.blinks]
    for window in _windows(lessons, pieces, stride_of(rate)):
        components = window[:, :rank]
        channels = components @ mixing.T
        evidence = [reference_evidence(components, channels[:, [int(lead)]]) for lead in clean.references]
        if clean.blinks and rate:
            evidence.append(blink_evidence(components, channels, mixing, rate / stride_of(rate)))
        scores.append(evidence)
    if not scores:
        return None
    chosen, doubtful = (np.mean(np.array(scores) >= least, axis=0) >= _SHARE for least in (1, _DOUBTFUL))
    if doubtful.any() and not chosen.any():
        chosen = doubtful & np.isin(np.arange(rank), _streams_choice(lessons, clean, pieces[-1].model.row))
    return {
        int(component): [causes[cause] for cause in np.flatnonzero(chosen[:, component])]
        for component in np.flatnonzero(chosen.any(axis=0))
    }


def _streams_choice(lessons: Lessons, clean: Clean, row: int) -> list[int]:
    """With few channels, later artefacts crowd into the blinks' component and blur what once was plain."""
    automatic = {"references": clean.references, "blinks": clean.blinks}
    settings = lessons.settings | {"clean": automatic}
    again = Lessons(lessons.host, settings, lessons.recording, lessons.bar, lessons.scratch)
    return list(again.models_at([row])(row).health["removed"])


def _windows(lessons: Lessons, pieces: list[Piece], stride: int) -> Iterator[Array]:
    """The components at about HISTORY_RATE, in windows of equal length."""
    total = sum(piece.stop - piece.start for piece in pieces) // stride
    if total < LEAST_ROWS:
        return
    rows = total // -(-total // _WINDOW_ROWS)
    left = means = np.empty((0, len(pieces[0].model.weights["unmixing"])), np.float32)
    for piece in pieces:
        for signals in apply(lessons, piece):
            lessons.bar.advance(len(signals))
            left = np.concatenate([left, signals])
            whole = len(left) - len(left) % stride
            fresh = np.nan_to_num(left[:whole].reshape(-1, stride, left.shape[1]).mean(axis=1))
            means, left = np.concatenate([means, fresh]), left[whole:]
            while len(means) >= rows:
                yield means[:rows]
                means = means[rows:]
