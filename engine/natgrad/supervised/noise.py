"""The size of the residuals, and how far to believe one."""

from natgrad.jit import inline
from natgrad.state import Record, record

# The variance follows this many rows.
_MEMORY = 40
# A residual beyond this many standard deviations is an outlier.
_OUTLIER = 3.5
# Outliers are no accident once their recent share is this high, which takes five in a row.
_RUN_PACE, _RUN = 0.25, 0.7
_LEAST_ROWS = 8
# When the last few rows' variance is this far below, the errors are falling fast and the variance follows.
_RECENT, _FALLEN = 8, 10.0
# Where outliers are followed by large residuals, they are news and not glitches. Chance gives this much.
_CHANCE_ECHO, _ECHO_GAIN = 0.12, 6.0


def new_noise() -> Record:
    return record(variance=0.0, recent=0.0, rows=0, outlying=0.0, outlier=0.0, echo=0.0, wild=0)


@inline
def believe(noise: Record, square: float) -> float:
    """Take in a squared residual, and give its weight: 1, or next to nothing for a wild target."""
    noise.rows += 1
    if noise.outlier > 0:
        noise.echo += (min(square / noise.outlier, 1.0) - noise.echo) / 32
    limit, weight = _OUTLIER**2 * noise.variance, 1.0
    outlier = square > limit and noise.rows > _LEAST_ROWS
    noise.outlier = square if outlier and noise.outlying < _RUN_PACE else 0.0
    noise.outlying += _RUN_PACE * (outlier - noise.outlying)
    if outlier and noise.outlying < _RUN:
        weight = max((limit / square) ** 3, min(_ECHO_GAIN * (noise.echo - _CHANCE_ECHO), 1.0))
        square = max(limit, square * weight * weight)
        noise.wild += weight < 0.25
    noise.recent += (square - noise.recent) / _RECENT
    memory = _RECENT if noise.recent * _FALLEN < noise.variance else _MEMORY
    noise.variance += (square - noise.variance) / max(min(noise.rows, memory), 1)
    if outlier and noise.outlying >= _RUN:
        noise.variance = max(noise.variance, square / _OUTLIER**2)
    return float(weight)
