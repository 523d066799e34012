"""The updates of the weights: from a replayed batch, and from a new block."""

from natgrad.eta import AUTO, next_eta
from natgrad.ica.drift import energies_of, weigh_drift
from natgrad.ica.highpass import settle_mean
from natgrad.ica.monitor import (
    inverse_sizes,
    is_burst,
    is_stray,
    is_surprising,
    normalise,
    weigh_suspicion,
)
from natgrad.ica.newton import invert_hessian, newton_step, rescale
from natgrad.ica.past import RECENT_ROWS, Past, remember
from natgrad.ica.routine import is_check_due
from natgrad.ica.score import apply_score, count_distinct, fit_score, hides_light_tails, tame
from natgrad.ica.state import LARGEST_WEIGHT, ONLINE, REPLAYING, WARMING, Core, Model, Scratch, Solver
from natgrad.jit import jit
from natgrad.matmul import matmul
from natgrad.result import Array
from natgrad.simd import LANES, any_lane, fma, load, splat, store

# The iterate moves as if it remembered 1/4 of the reservoir. Averaging over a pass removes the noise.
_REPLAY_GAIN = 4.0
# Once an ideal stream is separated, the Hessian blocks are exact, and fewer and smaller steps do.
_SETTLED_STEPS, _SETTLED_GAIN = 20.0, 2.0
# It never moves as if it remembered fewer than this many rows for each component.
_STEADY_ROWS = 25.0
_LARGEST_RATE = 0.3
_SHARP = 2.5
# The score, the Hessian and the scales change slowly, so they are refitted at one step in so many.
_REFIT_STEPS = 4
_SCORE_ROWS = 16384.0
# A restart begins with thousands of rows and weights that only whiten them. At the usual pace of a few
# components, they would trail their data for long enough to look like a drift.
_FIRST_STEPS, _FIRST_QUOTA = 256, 64.0
# The change may also be still under way, and the scale follows it only so far in a pass.
_LATER_QUOTA = 12.0
# η never falls below 1 / this, so even a drift too slow to be detected is followed.
_LONGEST_MEMORY = 2.0**22


@jit
def plan_block(model: Model, solver: Solver, past: Past) -> None:
    """Set η and the number of replay steps for the next block."""
    fit, plan, schedule, capacity = model.fit, solver.plan, solver.schedule, len(past.reservoir)
    separated = fit.ideal > 0 and count_distinct(model.score.curvature, fit.rank) == fit.rank
    # Components that still look Gaussian after this many rows each are taken to be so.
    settled = separated or (fit.ideal > 0 and fit.age >= 1024 * fit.rank)
    # The widest streams are still being searched when their reservoir is full: see `handover`.
    done = settled and fit.age >= capacity >= fit.rank**2
    if fit.phase == REPLAYING and (schedule.rule != AUTO or done):
        fit.phase = ONLINE
    plan.holding &= fit.phase != ONLINE
    learning = fit.phase != WARMING and not schedule.frozen
    plan.eta = next_eta(schedule, float(fit.age), 1 / max(fit.memory, 1.0), 0.0) if learning else 0.0
    plan.done, plan.quota, plan.gain = 0, 0, _REPLAY_GAIN
    if learning and fit.phase == REPLAYING:
        # More components need more passes. Past 64, the cost of a pass sets the limit.
        quota = min(0.7 * fit.rank**2, 6.0 * fit.rank, max(96.0, 4.0 * fit.rank - 32), 2**14 / fit.rank)
        if separated and fit.memory > 256 * fit.rank:
            quota, plan.gain = min(quota, _SETTLED_STEPS), _SETTLED_GAIN
        if past.counts.usable_from > 0:  # It has restarted.
            first = model.score.counts.fits * _REFIT_STEPS < _FIRST_STEPS
            quota = max(quota, _FIRST_QUOTA if first else _LATER_QUOTA)
        plan.quota = int(quota * min(1.0, capacity / fit.memory)) + 1


@jit
def _gradient(model: Model, scratch: Scratch, y: Array) -> None:
    """Σ φ(y) yᵀ over a block (eq. 7.11, less its identity)."""
    apply_score(model.score.theta, y, scratch.phi)
    matmul(y.T, scratch.phi, scratch.gradient)


@jit
def _refit(model: Model, scratch: Scratch, y: Array, memory: float) -> None:
    weight = min(0.5, _REFIT_STEPS * len(y) / memory)
    pull = 0.0007 + 2 * model.fit.rank / model.fit.memory
    shuffled = model.fit.phase == REPLAYING  # The rows of a new block may be too alike to tell.
    hidden = shuffled and hides_light_tails(model.score, y, model.fit.rank, scratch.scales)
    fit_score(model.score, y, weight, pull, hidden, scratch.levels, scratch.system)
    invert_hessian(model.score, model.own, model.other)


@jit
def _descend(model: Model, scratch: Scratch, weights: Array, rate: float, scale_rate: float) -> None:
    """The change that eq. 7.11 takes from W: rate × D W."""
    newton_step(scratch.gradient, model.own, model.other, rate / len(scratch.y), scratch.step)
    if scale_rate:
        rescale(scratch.step, scratch.levels, min(scale_rate, _LARGEST_RATE))
    matmul(weights, scratch.step, scratch.change)


@jit
def _blend(target: Array, keep: float, source: Array, add: float) -> None:
    for c in range(len(target)):
        for i in range(0, target.shape[1], LANES):
            store(target, (c, i), fma(add, load(source, (c, i)), load(target, (c, i)) * keep))


@jit
def replay(past: Past, model: Model, solver: Solver, scratch: Scratch) -> None:
    """One step of the iterate on the next batch of the reservoir."""
    counts, plan, rows = past.counts, solver.plan, len(scratch.y)
    if counts.stored < rows:
        return
    if counts.cursor + rows > counts.stored:
        counts.cursor = 0
    matmul(past.reservoir[counts.cursor : counts.cursor + rows, : plan.channels], solver.fast, scratch.y)
    counts.cursor += rows
    tame(scratch.y, model.fit.rank)
    refit = plan.steps % _REFIT_STEPS == 0 or model.score.counts.fits == 0
    plan.steps += 1
    share = min(1.0, _REFIT_STEPS * rows / counts.stored) if refit else 0.0
    if refit:
        _refit(model, scratch, scratch.y, float(counts.stored))
    _gradient(model, scratch, scratch.y)
    rate = min(_LARGEST_RATE, rows / max(counts.stored / plan.gain, _STEADY_ROWS * model.fit.rank))
    _descend(model, scratch, solver.fast, rate, 2 * share)
    _blend(solver.fast, 1.0, scratch.change, -1.0)
    if refit:
        _blend(model.weights, 1 - share, solver.fast, share)


@jit
def learn_block(core: Core) -> None:
    """Judge the block that has just been filled, learn from it unless it is a burst, and publish."""
    past, model, solver, scratch = core.past, core.model, core.solver, core.scratch
    fit, plan, y = model.fit, solver.plan, solver.y
    rows, clock = len(y), past.counts.clock
    if not solver.schedule.frozen and is_check_due(fit, clock + rows, y[0], len(past.reservoir)):
        plan.review_at = clock + rows
    tame(y, fit.rank)
    _gradient(model, scratch, y)
    burst = solver.schedule.rule == AUTO and not plan.holding and _judge(core)
    settle_mean(core.highpass, burst and not solver.schedule.frozen)
    if burst or solver.schedule.frozen:
        return
    fit.age += rows
    fit.memory = min(fit.memory + rows, _LONGEST_MEMORY)
    if fit.phase == REPLAYING:
        remember(past, clock, rows, int(fit.memory))
    else:
        refit = plan.steps % _REFIT_STEPS == 0 or model.score.counts.fits < _REFIT_STEPS
        plan.steps += 1
        if refit:
            _refit(model, scratch, y, min(max(1 / plan.eta, 2048.0), _SCORE_ROWS))
        rate = min(_LARGEST_RATE, rows * plan.eta)
        _descend(model, scratch, solver.published, rate, _REFIT_STEPS * rate if refit else 0.0)
        _blend(model.weights, 1.0, scratch.change, -1.0)
    if not _is_sound(model.weights):
        plan.failed = 1
    elif not plan.holding:
        _blend(solver.published, 0.0, model.weights, 1.0)


@jit
def _judge(core: Core) -> bool:
    """Show the block to the monitors. True if it is a burst that would only do harm."""
    fit, monitor, scratch, y = core.model.fit, core.monitor, core.scratch, core.solver.y
    rows, rank, clock = len(y), fit.rank, core.past.counts.clock
    power, largest_share = inverse_sizes(y, rank, scratch.levels)
    inverse_sizes(scratch.phi, rank, scratch.scales)
    heeded = 1e-9
    for i in range(rank):
        # A very sharp score sees errors far too small to matter.
        weight = min(1.0, _SHARP / max(core.model.score.curvature[i], 1.0))
        scratch.scales[i] *= weight
        heeded += weight * weight * (scratch.levels[i] > 0)
    shape, sounding = normalise(scratch.gradient, scratch.levels, scratch.scales, rows, scratch.step)
    energies = energies_of(scratch.step)
    dispersion = (energies[0] + energies[1]) / (heeded * max(sounding - 1, 1))
    surprising = is_surprising(monitor, fit, dispersion, shape, power)
    stray = is_stray(core.past.recent[clock % RECENT_ROWS :][:rows], core.model.probe)
    weigh_suspicion(monitor, clock, rows, surprising, stray, power)
    burst = is_burst(monitor, fit, core.model.score.curvature, surprising, largest_share)
    # One very loud source shows up errors in the weights that are too small to count as lag.
    lopsided = largest_share * (rank - 1) > 8 * (1 - largest_share)
    if not (surprising or burst or lopsided or core.solver.schedule.frozen):
        weigh_drift(core.drift, fit, scratch.step, energies, rows, monitor.patience)
    return burst


@jit
def _is_sound(weights: Array) -> bool:
    broken = splat(False)
    for c in range(len(weights)):
        for i in range(0, weights.shape[1], LANES):
            broken |= ~(abs(load(weights, (c, i))) < LARGEST_WEIGHT)
    return not any_lane(broken)
