"""Theorem 4's inverse metric, for inputs that are standardised as they come."""

import math
from typing import NamedTuple

import numpy as np

from natgrad.jit import jit
from natgrad.perceptron.activation import LINEAR, LOGISTIC, slopes
from natgrad.result import Array
from natgrad.simd import LANES, fma, load, splat, store, total, where, zeros
from natgrad.state import Record, record

_MEMORY = 8192
_REFRESH_ROWS = 16
_POINTS = 48


class ClosedForm(NamedTuple):
    means: Array
    variances: Array  # 0 for the bias
    terms: Record  # across, along: the metric at right angles to w and along it


def new_closed_form(width: int) -> ClosedForm:
    return ClosedForm(
        zeros(width, np.float64), zeros(width, np.float64), record(rows=0, across=1.0, along=1.0)
    )


@jit
def coefficients(activation: int, length: float, floor: float) -> tuple[float, float]:
    """A = E f′(‖w‖ε)² and B = E ε² f′(‖w‖ε)² for ε ~ N(0, 1), by the midpoint rule."""
    if activation == LINEAR:
        return 1.0, 1.0
    # Beyond |u| = 16 the slope is at its floor, which is summed in closed form.
    step = min(6.0, 16 / (length + 1e-9)) / _POINTS
    least = slopes(activation, 1.0, floor)[1]
    across = along = least
    for point in range(_POINTS):
        epsilon = (point + 0.5) * step
        y = math.tanh(length * epsilon / 2)
        power = slopes(activation, (y + 1) / 2 if activation == LOGISTIC else y, floor)[1] - least
        mass = power * step * math.sqrt(2 / math.pi) * math.exp(-epsilon * epsilon / 2)
        across, along = across + mass, along + mass * epsilon * epsilon
    return across, along


@jit
def solve_closed(
    form: ClosedForm, activation: int, floor: float, w: Array, x: Array, size: int, d: Array
) -> float:
    """d = G⁻¹ x, where G⁻¹ z = z / A + (1/B − 1/A) (w · z) w / ‖w‖² for standardised z. Gives x · d."""
    terms, means, variances = form.terms, form.means, form.variances
    terms.rows += 1
    rate = 1 / max(min(terms.rows, _MEMORY), 1)
    squares = projections = splat(0.0)
    for j in range(0, x.size, LANES):
        error = load(x, j) - load(means, j)
        mean, variance = (
            fma(rate, error, load(means, j)),
            fma(rate * error, error, load(variances, j)) * (1 - rate),
        )
        store(means, j, mean)
        store(variances, j, variance)
        squares = fma(load(w, j) * load(w, j), variance, squares)
        projections = fma(load(w, j), load(x, j) - mean, projections)
    if terms.rows % _REFRESH_ROWS == 1:
        terms.across, terms.along = coefficients(activation, math.sqrt(total(squares)), floor)
    radial = (1 / terms.along - 1 / terms.across) * total(projections) / (total(squares) + 1e-300)
    shifts = products = splat(0.0)
    for j in range(0, x.size, LANES):
        centred, variance = load(x, j) - load(means, j), load(variances, j)
        step = where(variance > 1e-200, fma(radial, load(w, j), centred / (variance * terms.across)), 0.0)
        store(d, j, step)
        shifts, products = fma(step, load(means, j), shifts), fma(step, centred, products)
    d[size] = 1 / terms.across - total(shifts)
    return float(1 / terms.across + total(products))
