"""Runs a model over any rows of the recording: aligned with them, and with no transient at their start."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

import natgrad
from natgrad.ica.highpass import MEAN_ROWS
from natgrad.result import Array
from natgrad_cli.files.hosts import Running
from natgrad_cli.files.learning import Lessons, Model
from natgrad_cli.formats.recording import Recording

# The high-pass rings for about this many periods of its cut-off.
_RINGING_PERIODS = 5
_LONGEST_LEAD = 2**20
# A filter spans twice its delay, and IVA's frames reach back two and a half times theirs.
_LEAD_DELAYS = 3


class Piece(NamedTuple):
    """Rows that one model serves."""

    start: int
    stop: int
    model: Model
    # Pieces of one regime have the same sources on the same outputs.
    regime: int = 0
    # The model goes on learning, from `start`, where it was taken.
    live: bool = False


def apply(lessons: Lessons, piece: Piece) -> Iterator[Array]:
    """The `signals` of a piece's rows."""
    return (_unmixed if lessons.settings["kind"] == "ica" else _filtered)(lessons, piece)


def applied(lessons: Lessons, model: Model, start: int, stop: int) -> Array:
    return np.concatenate(list(apply(lessons, Piece(start, stop, model))))


def between(arrays: Iterable[Array], first: int, count: int) -> Iterator[Array]:
    """`count` rows of a run of arrays, from row `first` on."""
    for array in arrays:
        if len(part := array[max(first, 0) : max(first + count, 0)]):
            yield part
        first -= len(array)


def primed(
    learner: Running, recording: Recording, piece: Piece, lead: int, prepare: Callable[[Array], Array]
) -> Iterator[tuple[Array, Array, Any]]:
    """Each chunk, as it is and prepared, with the result of a learner whose filters have settled before it.

    The rows before a piece may belong to another mixing, or be missing. So the filters settle on the mirror
    image of its own first `lead` rows, turned so that an electrode's drift runs straight on.
    """
    for start, stop in recording.unbroken(piece.start, piece.stop):
        if (end := min(start + lead, stop)) > start + 1:
            head = prepare(recording.read(start, end))
            mirrored = head - 2 * np.arange(len(head))[:, None] * _slope(head)
            learner.process(mirrored[:0:-1], gap=True)
        for block in recording.blocks(start, stop):
            rows = prepare(block.values)
            yield block.values, rows, learner.process(rows)


def _slope(rows: Array) -> Array:
    """Of each column, from the medians of its halves, which artefacts do not move."""
    halves = np.array_split(np.where(np.isfinite(rows), rows, np.nan), 2)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # A half may be all missing.
        first, second = (np.nanmedian(half, axis=0) for half in halves)
    return np.asarray(np.nan_to_num((second - first) / (len(rows) / 2)))


def _unmixed(lessons: Lessons, piece: Piece) -> Iterator[Array]:
    unmixing = piece.model.weights["unmixing"]
    if not unmixing.any():
        for block in lessons.recording.blocks(piece.start, piece.stop):
            yield np.zeros((len(block.values), len(unmixing)), np.float32)
        return
    # A channel that has no weight is passed through, so that its missing samples spoil no row.
    unused = ~unmixing.any(axis=0)
    live = np.trim_zeros(unmixing, "b", axis=0)
    settings = lessons.settings | {
        "initial_unmixing": live,
        "components": len(live),
        "passthrough": np.flatnonzero(unused).tolist(),
        "frozen": True,
        "clean": None,
    }
    config: Any = natgrad.parse_config(settings)
    lead = min(round(_RINGING_PERIODS / config.cutoff), _LONGEST_LEAD) if config.cutoff else MEAN_ROWS
    with lessons.host.run(settings) as learner:
        for _, _, result in primed(learner, lessons.recording, piece, lead, lambda rows: rows):
            yield np.pad(result.signals, ((0, 0), (0, len(unmixing) - len(live))))


def _filtered(lessons: Lessons, piece: Piece) -> Iterator[Array]:
    recording, stride = lessons.recording, lessons.settings.get("samples_per_symbol", 1)
    with lessons.host.run(piece.model.snapshot.read_bytes()) as learner:
        begin, silenced = piece.start, []
        if not piece.live:
            learner.update(frozen=True)
            begin -= _LEAD_DELAYS * learner.delay
            begin -= (begin - learner.position) % stride  # Symbols must fall on the same rows as before.
            # If these moved, they would rejoin, under filters that were not learned here.
            silenced = piece.model.health["set_aside"]

        def signals() -> Iterator[Array]:
            end = piece.stop + learner.delay
            yield learner.process(np.zeros((max(-begin, 0), len(recording.columns)))).signals
            for block in recording.blocks(max(begin, 0), min(end, recording.rows)):
                block.values[:, silenced] = 0
                yield learner.process(block.values, gap=block.gap).signals
            if end > recording.rows:
                yield learner.flush().signals

        given, first, last = (-(-row // stride) for row in (begin, piece.start, piece.stop))
        yield from between(signals(), first - given + learner.delay // stride, last - first)
