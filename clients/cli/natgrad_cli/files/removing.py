"""Takes components out of a stretch: x − A_S (W_S x − baseline), with the engine's baseline."""

from collections.abc import Iterator

import numpy as np

from natgrad.ica.highpass import MEAN_ROWS
from natgrad.ica.removal import BASELINE_HZ
from natgrad.result import Array
from natgrad_cli.files.applying import Piece, primed
from natgrad_cli.files.learning import Lessons

_MOST_LEAD_VALUES = 2**21


def without(lessons: Lessons, piece: Piece, components: list[int]) -> Iterator[tuple[Array, Array]]:
    """Each chunk of the piece as it is, and cleaned."""
    recording, rate = lessons.recording, lessons.settings.get("sample_rate")
    if not components:
        yield from ((block.values, block.values) for block in recording.blocks(piece.start, piece.stop))
        return
    weights = piece.model.weights
    filters, patterns = weights["unmixing"][components], weights["mixing"][:, components].T
    # A learner that takes every one of its channels out of `cleaned` leaves their baseline there.
    settings = {
        "kind": "ica",
        "channels": len(components),
        "sample_rate": rate,
        "initial_unmixing": np.eye(len(components)),
        "clean": {"components": list(range(len(components)))},
        "frozen": True,
    }
    lead = min(round(rate / BASELINE_HZ) if rate else MEAN_ROWS, _MOST_LEAD_VALUES // len(recording.columns))
    with lessons.host.run(settings) as learner:
        for rows, sources, result in primed(learner, recording, piece, lead, lambda x: _sources(x, filters)):
            yield rows, rows - np.nan_to_num(sources - result.cleaned, posinf=0, neginf=0) @ patterns


def _sources(rows: Array, filters: Array) -> Array:
    """W_S x. A missing sample is bridged, so that the other channels of its row are still cleaned."""
    if not (good := np.isfinite(rows)).all():
        rows, times = np.where(filters.any(axis=0), rows, 0), np.arange(len(rows))
        for channel in np.flatnonzero(good.any(axis=0) & ~good.all(axis=0)):
            rows[:, channel] = np.interp(times, times[good[:, channel]], rows[good[:, channel], channel])
    return np.asarray(rows @ filters.T)
