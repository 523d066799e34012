"""Gives each output the level and phase that its talker has at the reference microphone."""

from natgrad.iva.state import State
from natgrad.jit import jit, kernel
from natgrad.result import Array

# Talkers as heard at a microphone sum to it, so a gain far above 1 means that W is close to singular.
_LARGEST_GAIN = 1e4


@jit
def _solve(system: Array) -> None:
    """Gauss-Jordan elimination with partial pivoting. The last column becomes the solution."""
    m = len(system)
    for c in range(m):
        best, size = c, 0.0
        for r in range(c, m):
            candidate = system[r, c].real * system[r, c].real + system[r, c].imag * system[r, c].imag
            if candidate > size:
                best, size = r, candidate
        inverse = system[best, c].conjugate() * (1 / size)
        for j in range(c, m + 1):
            pivot = system[best, j] * inverse
            system[best, j] = system[c, j]
            system[c, j] = pivot
        for r in range(m):
            for j in range(c + 1, m + 1 if r != c else 0):
                system[r, j] -= system[r, c] * system[c, j]


@kernel
def project(state: State) -> None:
    """filters = diag(a) W, where a W = e_reference. A bin whose W has failed starts again."""
    weights, filters, system = state.model.weights, state.output.filters, state.scratch.system
    m, reference = len(weights), state.output.plan.reference
    for f in range(weights.shape[3]):
        for j in range(m):
            for k in range(m):
                system[j, k] = complex(weights[k, j, 0, f], weights[k, j, 1, f])
            system[j, m] = j == reference
        _solve(system)
        sound = True
        for k in range(m):
            for j in range(m):
                gain = system[k, m] * complex(weights[k, j, 0, f], weights[k, j, 1, f])
                filters[k, j, 0, f], filters[k, j, 1, f] = gain.real, gain.imag
                sound &= abs(gain.real) + abs(gain.imag) < _LARGEST_GAIN
        for k in range(0 if sound else m):
            for j in range(m):
                weights[k, j, 0, f], filters[k, j, 0, f] = k == j, k == j == reference
                weights[k, j, 1, f] = filters[k, j, 1, f] = 0
