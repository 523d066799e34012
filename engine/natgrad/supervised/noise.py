"""The size of the residuals, and how far to believe one."""

from natgrad.jit import inline
from natgrad.state import Record, record

# The variance follows this many rows.
_MEMORY = 100
# A residual beyond this many standard deviations is an outlier.
_OUTLIER = 3.5
# Outliers are no accident once their recent share is this high, which takes five in a row.
_RUN_PACE, _RUN = 0.25, 0.7
_LEAST_ROWS = 8


def new_noise() -> Record:
    return record(variance=0.0, rows=0, outlying=0.0, wild=0)


@inline
def believe(noise: Record, square: float) -> float:
    """Take in a squared residual, and give its weight: 1, or next to nothing for a wild target."""
    noise.rows += 1
    limit, weight = _OUTLIER**2 * noise.variance, 1.0
    outlier = square > limit and noise.rows > _LEAST_ROWS
    noise.outlying += _RUN_PACE * (outlier - noise.outlying)
    if outlier and noise.outlying < _RUN:
        weight, square = (limit / square) ** 2, limit
        noise.wild += weight < 0.25
    noise.variance += (square - noise.variance) / max(min(noise.rows, _MEMORY), 1)
    if outlier and noise.outlying >= _RUN:
        noise.variance = max(noise.variance, square / _OUTLIER**2)
    return float(weight)
