"""The paper's metrics and natural gradients in plain NumPy, which the kernels are tested against.

A steep perceptron's rows say more about the direction of its weights than about their length:

>>> import numpy as np
>>> w = np.array([3.0, 0.0])
>>> perceptron_fisher(w, sigma=0.1).diagonal().round(2)
array([1.01, 8.3 ])
>>> np.allclose(perceptron_fisher(w) @ perceptron_inverse_fisher(w), np.eye(2))
True
"""

from natgrad.geometry.filters import filter_inner, filter_natural_gradient
from natgrad.geometry.jeffreys import jeffreys_density, perceptron_volume
from natgrad.geometry.matrices import is_stable, matrix_inner, matrix_natural_gradient, separation_hessian
from natgrad.geometry.mlp import mlp_fisher
from natgrad.geometry.perceptron import perceptron_fisher, perceptron_inverse_fisher

__all__ = [
    "filter_inner",
    "filter_natural_gradient",
    "is_stable",
    "jeffreys_density",
    "matrix_inner",
    "matrix_natural_gradient",
    "mlp_fisher",
    "perceptron_fisher",
    "perceptron_inverse_fisher",
    "perceptron_volume",
    "separation_hessian",
]
