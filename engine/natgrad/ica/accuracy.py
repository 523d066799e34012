"""How well the sources are separated, as far as the learner itself can tell."""

import numpy as np

from natgrad.result import Array

# A Gaussian component has a curvature of 1, and two of them could never be told apart.
_LEAST_CURVATURE = np.float64(1 + 1e-4)


def median_cross_talk(curvature: Array) -> float:
    """The median component's cross-talk × the rows learned, from the inverse of the Hessian blocks.

    Component i has Σⱼ kⱼ / (kᵢ kⱼ − 1) over j ≠ i. That falls as kᵢ rises, so only one sum is needed.
    """
    k = np.maximum(curvature, _LEAST_CURVATURE)
    k.sort()
    i = (len(k) - 1) // 2
    variances: list[float] = np.reciprocal(k[i] - np.reciprocal(k)).tolist()
    return sum(variances) - variances[i]
