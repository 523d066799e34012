"""The score of the demo's blind scenes."""

import numpy as np

from natgrad_service.protocol.chunks import Array


def leakage_db(power: Array) -> float:
    """All else in an output over its strongest part, as a mean over outputs, for (outputs, parts) powers."""
    return float(10 * np.log10(np.mean(power.sum(axis=1) / power.max(axis=1) - 1)))
