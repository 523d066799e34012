"""The kernel: carries the state through a chunk.

Everything is tied to the count of rows and nothing to the ends of a chunk, so chunking cannot matter.
"""

import numpy as np

from natgrad.ica.highpass import filter_row, prime
from natgrad.ica.learning import learn_block, plan_block, replay
from natgrad.ica.past import RECENT_ROWS, remember
from natgrad.ica.removal import clean_row
from natgrad.ica.screening import BAD, GOOD, WILD, screen, stage
from natgrad.ica.state import REPLAYING, WARMING, Core
from natgrad.inputs import PATIENCE
from natgrad.jit import jit, kernel
from natgrad.matmul import matmul
from natgrad.result import Array
from natgrad.simd import LANES, load, maximum, minimum, store

_LOUDEST = float(np.finfo(np.float32).max)


@kernel
def step(
    core: Core, singles: Array, doubles: Array, t: int, signals: Array, eta: Array, cleaned: Array
) -> int:
    """Process rows from `t` on. The chunk is `singles` or `doubles`, and the other is empty.

    Gives −1 at the end of the chunk, or the next row if the supervisor is needed first.
    """
    past, model, solver, monitor, scratch = core.past, core.model, core.solver, core.monitor, core.scratch
    counts, plan, block = past.counts, solver.plan, len(solver.y)
    if plan.revised:
        remember(past, counts.clock - plan.adopt, plan.adopt, plan.adopt)
        plan_block(model, solver, past)
        plan.done = counts.fill * plan.quota // block
        plan.revised = plan.adopt = 0
    while t < len(eta):
        first = counts.clock % RECENT_ROWS + counts.fill
        room = past.recent[first : first + min(block - counts.fill, len(eta) - t)]
        rows, verdict = _gather(core, singles, doubles, t, room, cleaned)
        y = solver.y[counts.fill : counts.fill + rows]
        matmul(room[:rows, : plan.channels], solver.published, y)
        _saturate(y)
        _emit(y, verdict, plan.eta, signals[t : t + rows], eta[t : t + rows])
        t += rows
        counts.fill += rows - (verdict != GOOD)
        # Replay is spread over the rows of a block, so that no call has much more to do than another.
        while plan.done < counts.fill * plan.quota // block and model.fit.phase == REPLAYING:
            replay(past, model, solver, scratch)
            plan.done += 1
        if counts.fill == block:
            if model.fit.phase != WARMING:
                learn_block(core)
            counts.clock += block
            counts.fill = 0
            plan_block(model, solver, past)
            alarmed = core.drift.counts.factor > 0 or monitor.suspicion >= monitor.alarm
            if counts.clock >= plan.review_at or plan.failed or (alarmed and plan.eta > 0):
                return t
        if core.sensors.counts.switch_due:
            return t
    return -1


@jit
def _gather(
    core: Core, singles: Array, doubles: Array, t: int, room: Array, cleaned: Array
) -> tuple[int, int]:
    """Screen, filter and clean rows into `room`, up to the first that is not good or switches a channel.

    Gives their number, and the verdict on the last.
    """
    sensors, highpass, removal = core.sensors, core.highpass, core.removal
    counts, verdict = sensors.counts, GOOD
    for taken in range(len(room)):
        slot = counts.rows % PATIENCE
        if len(singles):
            stage(singles, t + taken, sensors.raw, slot)
        else:
            stage(doubles, t + taken, sensors.raw, slot)
        row = sensors.raw[slot]
        if len(cleaned):
            for j in range(cleaned.shape[1]):
                cleaned[t + taken, j] = row[j]
        verdict = screen(sensors, slot)
        if not counts.primed and verdict != BAD:
            prime(highpass, row)
            removal.counts.seen = 0
            counts.primed = verdict == GOOD
        advance = verdict not in (BAD, WILD)
        filter_row(highpass, row, room[taken], advance)
        if advance:
            for j in range(0, row.size, LANES):
                store(sensors.held, j, load(row, j))
        if len(cleaned):
            clean_row(removal, row, advance)
            for j in range(cleaned.shape[1] if removal.counts.chosen else 0):
                if sensors.active[j]:
                    cleaned[t + taken, j] = np.nan if verdict == BAD else removal.row[j]
        if verdict != GOOD or counts.switch_due:
            return taken + 1, verdict
    return len(room), verdict


@jit
def _saturate(y: Array) -> None:
    """Weights that suit a faint signal overflow on a loud one, and its outputs must stay finite."""
    for t in range(len(y)):
        for i in range(0, y.shape[1], LANES):
            store(y, (t, i), maximum(minimum(load(y, (t, i)), _LOUDEST), -_LOUDEST))


@jit
def _emit(y: Array, verdict: int, rate: float, signals: Array, eta: Array) -> None:
    outputs = signals.shape[1]
    whole = outputs - outputs % LANES
    for t in range(len(y)):
        for i in range(0, whole, LANES):
            store(signals, (t, i), load(y, (t, i)))
        for i in range(whole, outputs):
            signals[t, i] = y[t, i]
        eta[t] = rate
    if verdict == BAD:
        for i in range(outputs):
            signals[len(y) - 1, i] = np.nan
