"""The frames that the weights answer to: taking them in, replaying them, and letting them go."""

from natgrad.eta import next_eta
from natgrad.iva.contrast import add_agreement, add_covariances, weigh
from natgrad.iva.state import PRESENT, STORED, State
from natgrad.jit import kernel
from natgrad.result import Array


@kernel
def rate(state: State, hop: int) -> float:
    """η for each row, under the rule in force."""
    counts = state.past.counts
    return next_eta(state.schedule, float((counts.stored + 1) * hop), 1 / (max(counts.age, 1.0) * hop), 0.0)


def remember(state: State, weight: float, share: float) -> None:
    """Store the present frame. It gets `share` of the memory, times `weight`."""
    past, counts = state.past, state.past.counts
    for sums in (past.masses, past.archive, *state.tally):
        sums *= 1 - share
    slot = counts["stored"] % STORED
    past.frames[slot], past.masses[slot] = past.frames[PRESENT], weight * share
    counts["stored"] += 1


@kernel
def replay(state: State, most: int) -> int:
    """Add up to `most` frames to the tally, stopping at the end of a pass. Returns how many."""
    counts = state.past.counts
    if counts.stored - counts.first == STORED:  # The next frame needs the oldest one's slot.
        weigh(state, counts.first % STORED)
        add_covariances(state, counts.first % STORED, state.past.archive)
        counts.first += 1
        counts.cursor = max(counts.cursor, counts.first)
    count = min(most, counts.stored - counts.cursor)
    for n in range(counts.cursor, counts.cursor + count):
        weigh(state, n % STORED)
        add_covariances(state, n % STORED, state.tally.covariances)
        add_agreement(state, n % STORED)
    counts.cursor += count
    return int(count)


def begin_pass(state: State) -> None:
    for sums in state.tally:
        sums.fill(0)
    state.past.counts["cursor"] = state.past.counts["first"]


def forget(state: State, keep: int, covariances: Array, worth: float) -> None:
    """Keep only the latest `keep` frames, and `covariances` as if they came from `worth` frames."""
    past, counts = state.past, state.past.counts
    keep = min(keep, counts["stored"] - counts["first"])
    counts["first"], counts["age"] = counts["stored"] - keep, keep + worth
    share = 1 / max(keep + worth, 1)
    past.masses.fill(share)
    past.archive[:] = covariances * float(worth * share)
    begin_pass(state)
