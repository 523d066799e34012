"""`auto`: eight weight vectors, one in each lane, race on their record of predictions.

Each η falls as 1/t to its own floor; the last floor is zero. The prediction weighs the racers by their
likelihood. A racer that falls far behind a faster one takes over its weights and η, and decays from there.
"""

from typing import NamedTuple

import numpy as np

from natgrad.jit import inline, jit
from natgrad.perceptron.activation import exp
from natgrad.result import Array
from natgrad.simd import LANES, Vector, any_lane, fma, load, maximum, minimum, store, total, where, zeros
from natgrad.state import Record, record

# Each floor is this much below the one before. The first is 2 / parameters.
_SPACING = 3.6
# Nats behind the leader: the most that a racer may be, and where one starts that has copied the leader.
_BEHIND, _RESTART = 12.0, 2.0
# The slowest floors differ so little from none that luck could put them in front. So each of these racers
# pays this many nats as it reaches its floor.
_TOLLS = np.array([0, 0, 0, 0, 0, 3, 5, 0], np.float64)


class Race(NamedTuple):
    weights: Array  # (parameters, LANES)
    etas: Array
    floors: Array
    scores: Array  # log-likelihoods, relative to the leader's
    shares: Array  # their softmax
    residuals: Array  # of the row before
    # The last racer's lag-one covariance and variance, where residuals are to be whitened.
    colour: Record


def new_race(parameters: int) -> Race:
    etas, floors, scores, shares, residuals = zeros((5, LANES), np.float64)
    etas[:], shares[:] = 1, 1 / LANES
    floors[:-1] = min(2 / parameters, 0.5) / _SPACING ** np.arange(LANES - 1)
    weights = zeros((parameters, LANES), np.float64)
    return Race(
        weights, etas, floors, scores, shares, residuals, record(lagged=0.0, variance=0.0, whitened=0.0)
    )


@inline
def whiten(race: Race, residuals: Vector, weight: float) -> tuple[Vector, float]:
    """Residuals less what the row before foretold, and their variance.

    In noise cancelling the residual is the wanted signal. A fast racer could win by predicting that.
    """
    colour, before = race.colour, race.residuals[LANES - 1]
    whitened = residuals - load(race.residuals, 0) * (colour.lagged / (colour.variance + 1e-300))
    store(race.residuals, 0, residuals * weight)
    now = race.residuals[LANES - 1]
    colour.lagged += (now * before - colour.lagged) / 256
    colour.variance += ((now * now + before * before) / 2 - colour.variance) / 256
    colour.whitened += (total(whitened * load(race.shares, 0)) ** 2 * weight - colour.whitened) / 64
    return whitened, colour.whitened


@inline
def judge(race: Race, losses: Vector, pace: float) -> None:
    """Charge each racer its loss in nats, and let every η fall."""
    etas = load(race.etas, 0)
    fallen, floors = etas / fma(etas, pace, 1.0), load(race.floors, 0)
    store(race.etas, 0, maximum(fallen, floors))
    tolls = where((etas > floors) & ~(fallen > floors), load(_TOLLS, 0), 0.0)
    scores = load(race.scores, 0) - minimum(losses, 1e6) - tolls
    store(race.scores, 0, scores)
    best = race.scores[0]
    for k in range(1, LANES):
        best = max(best, race.scores[k])
    scores = scores - best
    store(race.scores, 0, maximum(scores, -_BEHIND))
    if race.scores[LANES - 1] == -_BEHIND or any_lane(
        (scores < -_BEHIND) & (etas < total(etas * load(race.shares, 0)))
    ):
        _catch_up(race)
    likelihoods = exp(load(race.scores, 0))
    store(race.shares, 0, likelihoods * (1 / total(likelihoods)))


@jit
def _catch_up(race: Race) -> None:
    leader = 0
    for k in range(LANES):
        if race.scores[k] > race.scores[leader]:
            leader = k
    for k in range(leader + 1, LANES):
        if race.scores[k] == -_BEHIND:
            race.etas[k], race.scores[k] = race.etas[leader], -_RESTART
            for j in range(len(race.weights)):
                race.weights[j, k] = race.weights[j, leader]


def unite(race: Race, eta: float) -> None:
    """Make every racer what they were together, for a start or a change of rule."""
    race.weights[:] = (race.weights * race.shares).sum(axis=1, keepdims=True)
    race.etas[:], race.scores[:], race.shares[:] = eta, 0, 1 / LANES
