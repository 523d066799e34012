"""Splits a stretch whose mixing drifts: the weights at its end would not fit its start."""

import numpy as np

from natgrad_cli.files.applying import Piece, applied
from natgrad_cli.files.learning import Lessons, Model

# IVA remembers no more than this.
_IVA_SECONDS = 60
_SHORTEST_ROWS = 512
# A link's last filters are compared with its earlier ones at these shares of the stretch. They are uneven,
# so that a clock that drifts by whole symbols cannot slip between them.
_PROBES, _PROBE_SYMBOLS = (0.0, 0.38, 0.77), 512
# Two models may differ by this many times their expected error, or by this share of the power.
_ERRORS, _NEGLIGIBLE = 4, 1e-3


def follow_drift(lessons: Lessons, piece: Piece) -> list[Piece]:
    kind = lessons.settings["kind"]
    if kind == "deconvolution":
        return _follow_link(lessons, piece)
    if kind == "iva":
        return _in_steps(lessons, piece, int(_IVA_SECONDS * lessons.settings["sample_rate"]), 0, 0)
    return _follow_mixing(lessons, piece)


def _follow_mixing(lessons: Lessons, piece: Piece) -> list[Piece]:
    history = lessons.history
    rates = [eta for eta in history.eta[piece.start // history.step : piece.stop // history.step] if eta]
    forgets = lessons.settings["eta"]["rule"] == "constant"
    if not (rates and (forgets or history.rows_of("drift_detected", piece.start, piece.stop))):
        return [piece]
    memory = round(1 / float(np.median(rates[len(rates) // 2 :])))
    # Until the change that began this stretch was detected, the weights were those from before it.
    fresh = memory + max([piece.start, *history.rows_of("change_detected", piece.start, piece.stop)])
    # Weights stand for the rows that they remember, which lie behind them.
    steps = _in_steps(lessons, piece, max(memory // 2, _SHORTEST_ROWS), memory // 2, fresh)
    return [piece] if all(_same_mixing(step.model, piece.model) for step in steps) else steps


def _in_steps(lessons: Lessons, piece: Piece, rows: int, ahead: int, earliest: int) -> list[Piece]:
    """Pieces of so many rows, each with the weights from `ahead` rows after its end, or from `earliest`."""
    stops = range(piece.start + rows, piece.stop - ahead, rows)
    taken = {stop: min(max(stop + ahead, earliest), piece.stop) for stop in stops}
    model_at = lessons.models_at(taken.values())
    steps = [piece._replace(start=stop - rows, stop=stop, model=model_at(row)) for stop, row in taken.items()]
    return [*steps, piece._replace(start=piece.start + rows * len(steps))]


def _same_mixing(early: Model, late: Model) -> bool:
    """Whether two ICA models differ by no more than their own errors explain."""
    powers = (early.weights["unmixing"] @ late.weights["mixing"]) ** 2
    cross_talk = np.median(powers.sum(axis=1) / (powers.diagonal() + 1e-30) - 1)
    expected = sum(10 ** (model.health["cross_talk_db"] / 10) for model in (early, late))
    return bool(cross_talk < _ERRORS * expected)


def _follow_link(lessons: Lessons, piece: Piece) -> list[Piece]:
    """No one filter fits a drifting clock. The learner then tracks it, from the row of acquisition on."""
    acquired = lessons.history.rows_of("acquired", piece.start, piece.stop - 1)
    if not acquired:
        return [piece]
    first = acquired[-1]
    probes = [first + int(share * (piece.stop - first)) for share in _PROBES]
    model_at = lessons.models_at(probes)
    if all(_agree(lessons, model_at(row), piece.model) for row in probes):
        return [piece]
    early = piece._replace(model=model_at(first))
    return [early._replace(stop=first), early._replace(start=first, live=True)]


def _agree(lessons: Lessons, early: Model, late: Model) -> bool:
    start = max(early.row - _PROBE_SYMBOLS * lessons.settings["samples_per_symbol"], 0)
    a, b = (applied(lessons, model, start, early.row)[:, early.health["acquired"]] for model in (early, late))
    powers = (np.abs(a) ** 2).sum(axis=0) * (np.abs(b) ** 2).sum(axis=0)
    unexplained = 1 - np.abs((a * b.conj()).sum(axis=0)) ** 2 / (powers + 1e-30)
    # The estimate is a poor guide while it is large.
    expected = 10 ** (min(early.health["excess_isi_db"], -18) / 10)
    return bool((unexplained < max(_ERRORS * expected, _NEGLIGIBLE)).all())
