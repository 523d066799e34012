"""Cuts a recording into stationary stretches, each with the weights learned by its end."""

from itertools import pairwise
from typing import NamedTuple

from natgrad.inputs import PATIENCE, RECOVERY
from natgrad.result import Event
from natgrad_cli.files.applying import Piece
from natgrad_cli.files.drifting import follow_drift
from natgrad_cli.files.learning import Lessons, Model
from natgrad_cli.files.onset import find_onset, serves_as_well

# How long before its event a channel failed or recovered.
_CHANNEL_LAGS = {"channel_set_aside": PATIENCE, "channel_rejoined": RECOVERY}
_CHANGES = ("change_detected", "change_reverted", "source_lost")
# How far before its event the onset of a change is sought.
_ICA_ROWS, _REVERTED_ROWS, _IVA_SECONDS, _LINK_SYMBOLS = 16384, 4096, 6, 4096


class Cut(NamedTuple):
    row: int
    # The last row at which the learner is known to be as it was before.
    learned_to: int
    code: str


def plan(lessons: Lessons) -> list[Piece]:
    """Pieces that cover the recording, after a first pass has found its events."""
    rows = lessons.recording.rows
    cuts = [Cut(0, 0, ""), *sorted([*_changes(lessons), *_channel_switches(lessons)]), Cut(rows, rows, "")]
    model_at = lessons.models_at(cut.learned_to for cut in cuts[1:])
    pieces, regimes = [], [0]
    for number, (first, last) in enumerate(pairwise(cuts)):
        if first.code == "change_reverted" and len(regimes) > 1:
            regimes.pop()
        elif first.code in _CHANGES:
            regimes.append(number)
        if first.row < last.row:
            pieces.append(Piece(first.row, last.row, model_at(last.learned_to), regimes[-1]))
    return [part for piece in _best_models(lessons, pieces) for part in follow_drift(lessons, piece)]


def _changes(lessons: Lessons) -> list[Cut]:
    """Each change of mixing, at its onset. A learner reports one only when it is sure, which is later."""
    events, searches, sure_from = lessons.history.events, [], 0
    for event in events:
        if event.code in _CHANGES and sure_from < event.row:
            earliest = event.row - _longest_lag(lessons, event)
            # Were it taken sooner, the model before this change would know too little since the last one.
            searches.append((event, earliest, max(earliest, (sure_from + event.row) // 2)))
            # More outputs may be lost to the same change, until one is found again.
            sure_from = lessons.recording.rows if event.code == "source_lost" else event.row
        elif event.code == "acquired":
            sure_from = event.row
    ends = [*(row for _, _, row in searches), lessons.recording.rows]
    model_at, cuts = lessons.models_at(ends), []
    onset = 0
    for (event, earliest, _), (before, after) in zip(searches, pairwise(map(model_at, ends)), strict=True):
        lessons.bar.stage("Finding where the mixing changed")
        found = find_onset(lessons, before, after, max(earliest, onset), event.row)
        # IVA also reports a change when it finds that it learned the last one badly.
        corrects = lessons.settings["kind"] == "iva" and earliest < onset < found
        if not (corrects and serves_as_well(lessons, before, after, onset, found)):
            onset = found
            cuts.append(Cut(onset, onset, event.code))
    return cuts


def _longest_lag(lessons: Lessons, event: Event) -> int:
    settings = lessons.settings
    if settings["kind"] == "ica":
        # The learner's own guess is late for a change that it first took for a drift.
        return int(2 * event.data["rows_ago"] + _ICA_ROWS) if event.data else _REVERTED_ROWS
    if settings["kind"] == "iva":
        return int(_IVA_SECONDS * settings["sample_rate"])
    return int(_LINK_SYMBOLS * settings["samples_per_symbol"])


def _channel_switches(lessons: Lessons) -> list[Cut]:
    """Weights that were learned without a channel would waste it where it works."""
    return [
        Cut(max(event.row - _CHANNEL_LAGS[event.code], 0), event.row - 1, event.code)
        for event in lessons.history.events
        if event.code in _CHANNEL_LAGS
    ]


def _best_models(lessons: Lessons, pieces: list[Piece]) -> list[Piece]:
    """After a burst or a channel's fault the earlier mixing returns, and is known better by the end."""

    def key(piece: Piece) -> tuple[int, ...]:
        return piece.regime, *piece.model.health["set_aside"]

    formed = [piece for piece in pieces if _is_formed(piece.model)] or pieces[-1:]
    latest = {key(piece): piece for piece in formed}
    # A link's outputs may come back with another delay, and what drifts does not come back.
    returns = lessons.settings["kind"] == "ica" and not lessons.history.rows_of("drift_detected")
    best: list[Piece] = []
    for piece in pieces:
        donor = piece
        if not _is_formed(piece.model):
            donor = next((other for other in formed if other.start > piece.start), formed[-1])
        donor = latest[key(donor)] if returns else donor
        if best and best[-1].model is donor.model:
            best[-1] = best[-1]._replace(stop=piece.stop)
        else:
            best.append(donor._replace(start=piece.start, stop=piece.stop))
    return best


def _is_formed(model: Model) -> bool:
    return model.status != "warming_up" and bool(model.health.get("acquired", True))
