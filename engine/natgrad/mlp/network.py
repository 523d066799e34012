"""Eq. 6.12 with biases, y = Σᵢ vᵢ f(wᵢ · x + bᵢ) + c, and its gradient."""

import math
from typing import NamedTuple

import numpy as np

from natgrad.jit import jit
from natgrad.mlp.config import MLPConfig
from natgrad.result import Array
from natgrad.simd import padded, zeros


class Scratch(NamedTuple):
    jacobian: Array


class Network(NamedTuple):
    theta: Array  # w₀, b₀, w₁, b₁, …, then v, then c, then padding
    grid: Array  # empty; its first two axes count the hidden units and the parameters of each
    scratch: Scratch


def new_network(config: MLPConfig) -> Network:
    theta, jacobian = zeros((2, padded(config.parameters)), np.float64)
    return Network(theta, np.zeros((config.hidden, config.features + 1, 0)), Scratch(jacobian))


def layers(network: Network, vector: Array) -> tuple[Array, Array]:
    """Views of a vector shaped like θ: the hidden and the output layer, each with its bias last."""
    hidden, width, _ = network.grid.shape
    return vector[: hidden * width].reshape(hidden, width), vector[hidden * width :][: hidden + 1]


@jit
def unit_sum(vector: Array, unit: int, x: Array, width: int) -> float:
    """A hidden unit's part of a vector shaped like θ, times features that end in a 1."""
    u = 0.0
    for j in range(width):
        u += vector[unit * width + j] * x[j]
    return u


@jit
def forward(network: Network, x: Array) -> float:
    """Gives y, and leaves J = ∂y/∂θ in `jacobian`. f(u) = (1 − e⁻ᵘ) / (1 + e⁻ᵘ) = tanh(u/2) is eq. 6.2."""
    theta, jacobian = network.theta, network.scratch.jacobian
    hidden, width, _ = network.grid.shape
    outer = hidden * width
    y, jacobian[outer + hidden] = theta[outer + hidden], 1.0
    for i in range(hidden):
        f = math.tanh(unit_sum(theta, i, x, width) / 2)
        y += theta[outer + i] * f
        jacobian[outer + i], slope = f, theta[outer + i] * (1 - f * f) / 2
        for j in range(width):
            jacobian[i * width + j] = slope * x[j]
    return float(y)
