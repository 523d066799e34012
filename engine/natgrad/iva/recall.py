"""After a change, finds what still holds of the model from before it.

An output's row of W is set by the talkers that it must cancel. So when one talker moves, that talker's own
row is still right. It says which output the talker belongs on, and its long memory can be taken back.
"""

import numpy as np

from natgrad.blas import one_thread
from natgrad.iva.lanes import joined
from natgrad.iva.state import Model, State
from natgrad.result import Array

# Rows this alike are the same row: one that holds scores about 0.8, and one that is stale up to 0.6.
_ALIKE = 0.65
# The weight of a recalled memory against that gathered since the change.
_RECALLED = 1.0


def likeness(now: Model, before: Model, bins: int) -> Array:
    """[k, p]: the mean over bins of |wₖ Vₖ uₚᴴ|² / (wₖ Vₖ wₖᴴ · uₚ Vₖ uₚᴴ); w is now, u before."""
    packed = np.moveaxis(now.covariances[..., :bins], -1, 0).astype(float)
    upper = np.triu(packed, 1) + 1j * np.triu(packed.swapaxes(-1, -2), 1)
    covariances = upper + upper.conj().swapaxes(-1, -2) + packed * np.eye(len(now.weights))
    w, u = joined(now.weights, bins), joined(before.weights, bins)
    steered = np.einsum("fka,fkab->fkb", w, covariances)
    own = np.einsum("fkb,fkb->fk", steered, w.conj()).real
    other = np.einsum("fkpb,fpb->fkp", u[:, None] @ covariances, u.conj()).real
    shared = np.abs(steered @ u.conj().swapaxes(-1, -2)) ** 2
    alike: Array = np.mean(shared / (np.abs(own[..., None] * other) + shared * 1e-6 + 1e-30), axis=0)
    return alike


@one_thread
def recall(state: State, restore: bool) -> None:
    """Put the output that best matches an earlier one back in its place and, if `restore`, its memory too."""
    model, previous, archive = state.model, state.previous, state.past.archive
    alike = likeness(model, previous, state.watch.curvature.shape[2] // 2)
    k, p = np.unravel_index(alike.argmax(), alike.shape)
    if alike[k, p] < _ALIKE:
        return
    for array in (model.weights, model.covariances, model.loudness, archive, alike):
        array[[k, p]] = array[[p, k]]
    if restore:
        same = alike.diagonal() >= _ALIKE
        archive[same] += _RECALLED * previous.covariances[same]
